"""Corpora fetched once, checked against their SHA-256, and kept in the cache."""

import csv
import logging
import re
import shutil
import sys
import tarfile
import zipfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from spkframe.base.errors import SpkframeError
from spkframe.base.files import cache_folder
from spkframe.data.folders import may_be_recording, visible_entries
from spkframe.data.kaldi import is_kaldi_folder
from spkframe.data.prepared import made_once, write_manifest

DEV_CLEAN_URL = "https://www.openslr.org/resources/12/dev-clean.tar.gz"
DEV_CLEAN_SHA256 = "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3"
# Each utterance's list, and how many windows it gives from its start; 0 means the whole file.
CHAPTERS = Path(__file__).with_name("chapters.csv")
WINDOW_SECONDS = 2
TIMEOUT_SECONDS = 10, 60
"""How long to wait for a connection, and then for each part of a download."""


def librispeech_corpus(url: str = DEV_CLEAN_URL, sha256: str = DEV_CLEAN_SHA256) -> dict[str, Path]:
    """The manifests `train`, `other`, `same` and `strangers` of the chapters protocol."""
    audio = fetch(url, sha256)
    folder = cache_folder("downloads") / f"{sha256.lower()}-chapters"
    lists: dict[str, list[tuple]] = defaultdict(list)
    for name, utterance, windows in csv.reader(CHAPTERS.read_text("utf-8").splitlines()[1:]):
        speaker, chapter, _ = utterance.split("-")
        file = Path("..", audio.relative_to(folder.parent), speaker, chapter, f"{utterance}.flac")
        edges = range(0, int(windows) * WINDOW_SECONDS + 1, WINDOW_SECONDS)
        spans: list[tuple] = list(pairwise(edges)) or [("", "")]
        lists[name] += [(file.as_posix(), speaker, chapter, *span) for span in spans]

    def write_lists(draft: Path) -> None:
        for name, rows in lists.items():
            columns = "path", "speaker", "session", "start", "end"
            write_manifest(draft / f"{name}.csv", columns, rows)

    made_once(folder, write_lists)
    return {name: folder / f"{name}.csv" for name in lists}


def fetch(url: str, sha256: str | None) -> Path:
    """The corpus folder inside a tar or zip archive, which is downloaded on first use."""
    if not re.fullmatch("[0-9a-fA-F]{64}", sha256 or ""):
        raise SpkframeError(f"{url} is fetched only with its checksum; give its 64-digit SHA-256")
    if not url.startswith(("https://", "http://")):
        raise SpkframeError(f"{url} cannot be fetched; give an https:// address or a local folder")
    digest = str(sha256).lower()
    # Beside the draft, not in it, so that an interrupted unpacking does not download again.
    archive = cache_folder("downloads") / f"{digest}.download" / "archive"

    def fill(draft: Path) -> None:
        logging.getLogger("spkframe").warning("Downloading %s, this time only.", url)
        download(url, digest, archive, "check the address and checksum, or give a local folder")
        _unpack(url, archive, draft)
        shutil.rmtree(archive.parent)

    return _corpus_inside(made_once(cache_folder("downloads") / digest, fill))


def download(url: str, sha256: str, path: Path, remedy: str) -> None:
    """Make `path` the file at `url`, unless it is already. Errors end in `remedy`."""
    import pooch
    from requests import RequestException

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
    try:
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, downloader=downloader)
    except RequestException as error:
        cause = type(error).__name__ if error.response is None else error.response.status_code
        raise SpkframeError(f"cannot download {url} ({cause}); {remedy}") from None
    except ValueError:
        raise SpkframeError(
            f"the download of {url} does not have the SHA-256 {sha256} and was deleted; {remedy}"
        ) from None


def _unpack(url: str, archive: Path, folder: Path) -> None:
    """Neither way writes outside `folder`, or makes links that lead out of it."""
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise SpkframeError(
            f"{url} is not a safe, whole tar or zip archive ({error}); give a local folder"
        ) from None


def _corpus_inside(folder: Path) -> Path:
    """Archives wrap a corpus in lone folders, beside notes and licences."""
    entries = [path for path in visible_entries(folder) if path.is_dir() or may_be_recording(path)]
    is_wrapper = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    return _corpus_inside(entries[0]) if is_wrapper and not is_kaldi_folder(folder) else folder
