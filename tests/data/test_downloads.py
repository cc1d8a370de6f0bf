import hashlib
import io
import socket
import tarfile
import zipfile

import pytest

from spkframe.base.errors import SpkframeError
from spkframe.data import downloads
from spkframe.data.corpus import read_corpus
from spkframe.data.downloads import fetch, librispeech_corpus
from spkframe.runs.corpora import Data, read_corpora
from spkframe.runs.evaluation import evaluate
from spkframe.training.recipe import Recipe

CORPUS = ["Top/README.TXT", "Top/LICENSE", "Top/set/ann/a.wav", "Top/set/bob/b.wav"]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "cache"))


def publish(server, names, kind="tar"):
    path = server.folder / "corpus"
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, "")
    elif kind == "tar":
        with tarfile.open(path, "w:gz") as archive:
            for name in names:
                archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    else:
        path.write_text("<html>Sign in</html>")
    return f"{server.url}/corpus", hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_an_archive_is_fetched_once(server, kind):
    url, sha256 = publish(server, CORPUS, kind)
    folder = fetch(url, sha256)
    assert [u.speaker for u in read_corpus(folder)] == ["ann", "bob"]
    assert fetch(url, sha256.upper()) == folder
    assert len(server.connections) == 1


def test_a_kaldi_folder_is_not_mistaken_for_a_wrapper(server):
    assert fetch(*publish(server, ["set/wav.scp", "set/utt2spk", "set/wav/a.wav"])).name == "set"


def test_an_interrupted_unpacking_is_redone_without_a_download(server, monkeypatch):
    def interrupted(self, folder, **_):
        (folder / "half").mkdir()
        raise KeyboardInterrupt

    source = publish(server, CORPUS)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tarfile.TarFile, "extractall", interrupted)
        fetch(*source)
    assert fetch(*source).name == "set"
    assert len(server.connections) == 1


def test_failures_are_one_line_and_leave_nothing_in_the_way(server):
    url, sha256 = publish(server, CORPUS)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address, checksum, message in [
            (url, None, "only with its checksum"),
            (url, "0" * 64, "does not have the SHA-256"),
            (url + "x", sha256, r"cannot download .*\(404\)"),
            (f"http://127.0.0.1:{deaf.getsockname()[1]}/a", sha256, "cannot download"),
            ("file:///corpus", sha256, "https://"),
        ]:
            with pytest.raises(SpkframeError, match=message) as caught:
                fetch(address, checksum)
            assert "\n" not in str(caught.value)
    assert fetch(url, sha256).name == "set"


@pytest.mark.parametrize("kind", ["tar", "page"])
def test_unsafe_and_false_archives_are_refused(server, tmp_path, kind):
    with pytest.raises(SpkframeError, match="not a safe, whole tar or zip"):
        fetch(*publish(server, ["../../escaped"], kind))
    assert not list(tmp_path.rglob("escaped"))


def test_librispeech_gives_the_chapters_protocol(server, shared):
    def rows(manifest):
        return [
            (u.recording.path.parts[-3:], u.recording.start, u.recording.end, u.speaker, u.session)
            for u in read_corpus(manifest)
        ]

    audio = shared / "data/chapters/audio"
    names = [f"LibriSpeech/dev-clean/{file.relative_to(audio)}" for file in audio.rglob("*.flac")]
    manifests = librispeech_corpus(*publish(server, ["LibriSpeech/BOOKS.TXT", *names]))
    lists = {"train": "train", "other": "test-other", "same": "test-same", "strangers": "strangers"}
    assert list(manifests) == list(lists)
    for key, name in lists.items():
        assert rows(manifests[key]) == rows(audio.parent / f"{name}.csv")
        assert all(u.recording.path.is_file() for u in read_corpus(manifests[key]))


def test_a_run_on_librispeech_with_a_downloaded_background(server, shared, monkeypatch):
    def served(name, folder):
        with tarfile.open(server.folder / name, "w") as archive:
            archive.add(folder, f"LibriSpeech/{name}")
        checksum = hashlib.sha256((server.folder / name).read_bytes()).hexdigest()
        return f"{server.url}/{name}", checksum

    source = served("dev-clean", shared / "data/chapters/audio")
    monkeypatch.setattr(downloads, "librispeech_corpus", lambda: librispeech_corpus(*source))
    url, checksum = served("others", shared / "data/phrases/audio")
    data = Data("librispeech", background=url, background_sha256=checksum)
    with Recipe.named().running() as recipe:
        outcome = evaluate(recipe, data, read_corpora(data))
    trials = {name: test["trials"] for name, test in outcome.metrics["tests"].items()}
    assert list(trials.items()) == [("other", 626), ("same", 230)]
    assert outcome.metrics["accuracy"] > 0.85 and not outcome.metrics["synthetic"]
    assert outcome.recogniser.info()["background_voices"] == 30
