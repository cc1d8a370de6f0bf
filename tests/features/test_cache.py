import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from helpers import QUICK, spkframe, write_voice, write_voices
from spkframe import Engine, Frontend
from spkframe.data.corpus import read_corpus
from spkframe.features.extraction import extract


def test_the_cache_is_used_and_notices_changes(tmp_path):
    write_voices(tmp_path / "voices", ["a", "b"])

    def likelihood(*more):
        spkframe(
            "data.train=voices",
            "tracking=none",
            "hydra.run.dir=run",
            *QUICK,
            *more,
            cwd=tmp_path,
            env={"SPKFRAME_CACHE": "cache"},
        )
        files = {(file, file.stat().st_ino) for file in tmp_path.glob("cache/features/*.frames")}
        return json.loads((tmp_path / "run/metrics.json").read_text())["log_likelihood"], files

    first = likelihood()
    assert likelihood() == likelihood("data.cache=false") == first
    assert likelihood("frontend.cepstra=19")[0] != first[0]
    write_voice(tmp_path / "voices/a/0.wav", 7, 0)  # of the same size
    changed = likelihood()[0]
    assert first[0] != changed == likelihood("data.cache=false")[0]


@dataclass
class Weighted(Frontend):
    """Each tenth of a second's loudness, times the number in a file."""

    weights: str
    calls: ClassVar = []

    def frames(self, recording):
        self.calls.append(recording)
        samples = np.concatenate(list(recording.blocks(16_000)))
        return samples.reshape(-1, 1600).std(1, keepdims=True) * np.load(self.weights)


@pytest.fixture
def extracted(tmp_path, monkeypatch):
    """Gives the frames of a small corpus, and whether the front-end had to be run."""
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "cache"))
    corpus = read_corpus(write_voices(tmp_path / "voices", ["a", "b"], takes=1))
    np.save(tmp_path / "weights.npy", [1.0])

    def extracted():
        Weighted.calls.clear()
        (speech,) = extract([corpus], Weighted(str(tmp_path / "weights.npy")), Engine())
        return speech.frames.gather().values.tolist(), bool(Weighted.calls)

    return extracted


def test_new_weights_in_the_same_file_make_new_features(extracted, tmp_path):
    before, _ = extracted()
    assert extracted() == (before, False)
    np.save(tmp_path / "weights.npy", [2.0])
    assert extracted() == ((2 * np.array(before)).tolist(), True)


@pytest.mark.parametrize("suffix", ["frames", "json"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
        lambda content: content[:-4],
        lambda content: content.replace(b"30", b"29") if b"30" in content else content[::-1],
    ],
    ids=["zeroed", "cut", "altered"],
)
def test_damaged_features_are_made_again(extracted, suffix, damage, tmp_path):
    before, _ = extracted()
    (file,) = tmp_path.glob(f"cache/features/*.{suffix}")
    assert file.stat().st_mode & 0o077 == 0
    file.write_bytes(damage(file.read_bytes()))
    assert extracted() == (before, True)
    assert extracted() == (before, False)
