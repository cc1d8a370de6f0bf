"""The `data` group: which corpora a run reads, and the checks on them before any audio is."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from spkframe.base.errors import listed, require
from spkframe.base.text import counted, printable
from spkframe.data.corpus import Utterance, read_corpus, refuse_mixed_dimensions
from spkframe.data.names import loosely
from spkframe.data.overlap import apart_from, refuse_overlap

Corpus = list[Utterance]
PATHS = ("train", "test", "strangers", "background", "trials", "trials_root", "trials_enrol")
"""The keys that name files or folders."""
STRANGERS = "strangers"


@dataclass
class Data:
    source: str = "demo"
    """The built-in corpus that is used when `train` is not given."""
    train: str | None = None
    test: Any = None
    folds: Any = None
    strangers: str | None = None
    conditions: list[str] = field(default_factory=list)
    """The first test is repeated under each of these, such as `noise`, `room` and `phone`."""
    trials: str | None = None
    """A list of pairs of recordings, of speakers who are not in `train`."""
    trials_root: str | None = None
    trials_enrol: str | None = None
    target_prior: float = 0.01
    """Of a target trial, in the detection cost of `trials`."""
    background: str | None = None
    background_sha256: str | None = None
    pattern: str | None = None
    max_speakers: int | None = None
    min_speakers: int = 1
    min_sessions: int = 0
    same_session_test: bool = False
    skip_unreadable: bool = False
    cache: bool = True

    def __post_init__(self) -> None:
        require(self.source in ("demo", "librispeech"), "data.source must be demo or librispeech")
        require(
            self.max_speakers is None or self.max_speakers >= 1,
            "data.max_speakers must be 1 or more",
        )
        require(
            self.folds is None
            or isinstance(self.folds, str)
            or (type(self.folds) is int and self.folds >= 2),
            "data.folds must be a number from 2 up, or the name of a manifest column",
        )
        require(
            not (self.test and self.folds),
            "data.test and data.folds are two ways to test; set one of them to null",
        )
        for key in PATHS:
            require(getattr(self, key) != "", f"data.{key} is empty; give a path, or null")
        require(not isinstance(self.test, list), "name several tests as data.test.NAME=PATH")
        require(0 < self.target_prior < 1, "data.target_prior must be above 0 and below 1")
        names = [STRANGERS, *self.tests, *self.conditions]
        for name in names:
            require(names.count(name) == 1, f"{name} names two tests or conditions; rename one")
        self._check_trials()

    def _check_trials(self) -> None:
        if self.trials is None:
            for key in ("trials_root", "trials_enrol"):
                require(getattr(self, key) is None, f"data.{key} needs a list in data.trials")
            return
        require(self.train, "data.trials needs other speakers to learn from; give data.train")
        for key in ("test", "folds", "strangers", "conditions"):
            require(
                not getattr(self, key),
                f"data.trials is tested as it stands, and does not go with data.{key}; drop one",
            )

    @property
    def is_synthetic(self) -> bool:
        return self.train is None and self.source == "demo"

    @property
    def tests(self) -> dict[str, str]:
        """The path of each test list, by its name."""
        named = self.test if isinstance(self.test, Mapping) else {"test": self.test}
        return {str(name): str(path) for name, path in named.items() if path is not None}

    def located(self) -> "Data":
        """With the built-in corpus's paths wherever none is given."""
        if self.train is not None:
            return self
        from spkframe.data.demo import demo_corpus
        from spkframe.data.downloads import librispeech_corpus

        paths = demo_corpus() if self.is_synthetic else librispeech_corpus()
        tests = {name: str(path) for name, path in paths.items()}
        train, strangers = tests.pop("train"), tests.pop("strangers")
        test = self.test or (None if self.folds else tests)
        return replace(self, train=train, test=test, strangers=self.strangers or strangers)


def with_paths(keys: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Some of `Data`'s keys and their values, with every path changed, but no URL."""

    def changed(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: changed(path) for name, path in value.items()}
        return change(value) if isinstance(value, str) and value and "://" not in value else value

    return {key: changed(value) if key in PATHS else value for key, value in keys.items()}


class Corpora(NamedTuple):
    train: Corpus
    tests: dict[str, Corpus]
    strangers: Corpus
    background: Corpus

    @property
    def speakers(self) -> list[str]:
        return speakers_of(self.train)


def speakers_of(corpus: Corpus) -> list[str]:
    return sorted({utterance.speaker for utterance in corpus})


def read_corpora(data: Data, features: bool = False) -> Corpora:
    data = data.located()

    def read(path: Any) -> Corpus:
        return [] if path is None else read_corpus(str(path), data.pattern, features=features)

    train, strangers = read(data.train), read(data.strangers)
    tests = {name: read(path) for name, path in data.tests.items()}
    background = read_corpus(_background(data), features=features) if data.background else []

    enrolled = set(speakers_of(train))
    for name, test in tests.items():
        absent = set(speakers_of(test)) - enrolled
        require(
            not absent,
            f"the {name} list has speakers who are not in data.train: {listed(sorted(absent))}; "
            "enrol them, or move them to data.strangers",
        )
    known = enrolled.intersection(speakers_of(strangers))
    require(
        not known, f"data.strangers has enrolled speakers: {listed(sorted(known))}; remove them"
    )

    kept = set(sorted(enrolled)[: data.max_speakers])
    train = [utterance for utterance in train if utterance.speaker in kept]
    tests = {name: [u for u in test if u.speaker in kept] for name, test in tests.items()}
    require(all(tests.values()), "a test list has none of the speakers; raise data.max_speakers")
    background = _without_strangers(apart_from(train, background), strangers)
    _check_size(data, train, bool(tests))
    tested = [utterance for test in (*tests.values(), strangers) for utterance in test]
    refuse_mixed_dimensions([*train, *tested, *background])
    if tested:
        refuse_overlap([*train, *background], tested)
    return Corpora(train, tests, strangers, background)


def _without_strangers(background: Corpus, strangers: Corpus) -> Corpus:
    """A stranger whom the model has learnt as a background voice is too easy to reject."""
    tested = set(map(loosely, speakers_of(strangers)))
    both = {name for name in speakers_of(background) if loosely(name) in tested}
    kept = [utterance for utterance in background if utterance.speaker not in both]
    if both:
        require(kept, "data.background has only the speakers of data.strangers; give other voices")
        logging.getLogger("spkframe").warning(
            "Left out of the background, as they are in data.strangers: %s",
            printable(listed(sorted(both))),
        )
    return kept


def _background(data: Data) -> str | Path:
    assert data.background
    if not data.background.startswith(("http://", "https://")):
        return data.background
    from spkframe.data.downloads import fetch

    require(data.background_sha256, "a download needs its checksum; give data.background_sha256")
    return fetch(data.background, data.background_sha256)


def _check_size(data: Data, train: Corpus, has_tests: bool) -> None:
    sessions: dict[str, set] = {}
    for utterance in train:
        sessions.setdefault(utterance.speaker, set()).add(utterance.session)
    require(
        len(sessions) >= data.min_speakers,
        f"this run needs {counted(data.min_speakers, 'speaker')}, "
        f"and data.train has {len(sessions)}",
    )
    short = [name for name, own in sessions.items() if len(own) < data.min_sessions]
    require(
        has_tests or not short,
        f"this run needs {data.min_sessions} sessions a speaker, and these have fewer: "
        f"{listed(short)}; add a session column, or give data.test",
    )
