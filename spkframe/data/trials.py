"""Trial lists: pairs of an enrolment and a test, and perhaps whether they are of one speaker."""

import os
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import SpkframeError, listed, remedy_for, require
from spkframe.data.corpus import read_corpus
from spkframe.data.embeddings import is_embeddings, read_embeddings, with_vectors
from spkframe.data.kaldi import is_kaldi_folder, read_entries
from spkframe.data.lists import LineError, local_path, read_lines
from spkframe.data.overlap import refuse_overlap
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance

VOXCELEB, KALDI, UNLABELLED = "'1 a.wav b.wav'", "'a b target'", "'a b'"
KALDI_LABELS = {"target": True, "nontarget": False}


class Side(NamedTuple):
    """The enrolments of a list, or its tests."""

    names: list[str]
    """As the list spells them, each once."""
    members: list[list[int]]
    """The recordings of each, as rows of `TrialList.utterances`. A test has one."""
    of_trial: np.ndarray
    """Each trial's index into `names`."""

    @property
    def first_members(self) -> np.ndarray:
        return np.array([rows[0] for rows in self.members])


@dataclass(frozen=True)
class TrialList:
    """Trials in the order of their list."""

    utterances: list[Utterance]
    """Every recording that they use, once. Speakers are blank unless the root names them."""
    enrolments: Side
    tests: Side
    is_target: np.ndarray | None
    """None for a list without labels."""
    named: frozenset[str]
    """The speakers' names, as far as the list, its root or its enrolment file gives them."""

    def __len__(self) -> int:
        return len(self.tests.of_trial)

    def speakers(self) -> np.ndarray:
        """Trials × 2: numbers for the groups of recordings that target trials connect."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        pairs = _pairs(self.enrolments, self.tests)
        pooled = [(rows[0], row) for rows in self.enrolments.members for row in rows[1:]]
        links = np.vstack([pairs[self.is_target], np.array(pooled, int).reshape(-1, 2)])
        graph = coo_array((np.ones(len(links)), links.T), (len(self.utterances),) * 2)
        return connected_components(graph, directed=False)[1][pairs]

    def refuse_speakers(self, learnt: Sequence[str]) -> None:
        """Raises if the trials have any of these speakers, whom the model learns from."""
        both = sorted(self.named.intersection(learnt))
        require(
            not both,
            f"the trials have speakers that the model learns from: {listed(both)}; "
            "leave them out of one, or rename them if they are other people",
        )

    def refuse_overlap(self, learnt: Sequence[Utterance]) -> None:
        """Raises if the trials share audio, a vector or a named speaker with these utterances."""
        refuse_overlap(learnt, self.utterances)
        vectors = {u.recording.array.tobytes() for u in learnt if u.recording.array is not None}
        for utterance in self.utterances if vectors else ():
            if (vector := utterance.recording.array) is not None and vector.tobytes() in vectors:
                raise SpkframeError(
                    f"the trials' vector {utterance.recording.name} is also a training item; "
                    "keep it in only one of the two sets"
                )
        self.refuse_speakers([utterance.speaker for utterance in learnt])


def is_trial_list(path: Path) -> bool:
    """Whether a path is to be read as trials: a file that is no table with a `speaker` column."""
    if not path.is_file() or is_embeddings(path) or path.suffix.lower() == ".csv":
        return False
    first = next((text for text in read_lines(path) if text.strip()), "")
    return "speaker" not in (cell.strip('" ') for cell in re.split(r"[,;\t\n]", first.lower()))


def read_trials(
    path: str | os.PathLike,
    root: str | os.PathLike | None = None,
    enrol: str | os.PathLike | None = None,
    *,
    features: bool = False,
) -> TrialList:
    """A list in VoxCeleb's form, in Kaldi's, or without labels. Every file must exist.

    `root` is the folder that its paths start from, or the Kaldi folder or file of embeddings that
    its ids name. `enrol` is a `spk2utt` file, whose keys may stand on the enrolment side.
    `features` says that the front-end reads vectors, and not audio.
    """
    path = Path(path).expanduser()
    pooling = Path(enrol).expanduser() if enrol else None
    try:
        lines, left, right, labels = _columns(path)
        found = _Recordings(Path(root).expanduser() if root else path.parent, features)
        pooled = read_entries(pooling) if pooling else {}
    except OSError as error:
        raise SpkframeError(f"cannot read {error.filename}: {remedy_for(error)}") from None

    def members(name: str, line: int) -> list[int]:
        if not pooling or name not in pooled:
            return [found.row(name, path, line)]
        line, names = pooled[name]
        return list(dict.fromkeys(found.row(each, pooling, line) for each in names.split()))

    enrolled, tested = dict[str, list[int]](), dict[str, list[int]]()
    for line, enrolment, test in zip(lines, left, right, strict=True):
        if enrolment not in enrolled:
            enrolled[enrolment] = members(enrolment, line)
        if test not in tested:
            tested[test] = [found.row(test, path, line)]
    enrolments, tests = _side(enrolled, left), _side(tested, right)
    is_target = None if labels[0] is None else np.array(labels)
    named = {utterance.speaker for utterance in found.utterances} | (pooled.keys() & enrolled)
    named |= _speaker_folders(found.names, _pairs(enrolments, tests), is_target)
    speakers = frozenset(unicodedata.normalize("NFC", name) for name in named if name)
    return TrialList(found.utterances, enrolments, tests, is_target, speakers)


def _columns(path: Path) -> tuple[Sequence[Any], ...]:
    """The trials' line numbers, enrolments, tests and labels."""
    texts = {line: text for line, text in enumerate(read_lines(path), 1) if not text.isspace()}
    require(texts, f"{path} holds no trials; give lines like {VOXCELEB}")
    forms, *columns = zip(*(_parsed(text.split()) for text in texts.values()), strict=True)
    # Most lines say what the form is, so a slip in the first is not blamed on the second.
    form = max((VOXCELEB, KALDI, UNLABELLED), key=forms.count)
    for (line, text), own in zip(texts.items(), forms, strict=True):
        if own != form:
            expected = form if form in forms else f"{VOXCELEB}, {KALDI} or {UNLABELLED}"
            problem = f"expected a trial like {expected}, with no spaces in its names"
            raise LineError(path, line, f"{problem}, and found {text.strip()[:80]!r}")
    return list(texts), *columns


def _parsed(words: list[str]) -> tuple[str | None, str, str, bool | None]:
    """A line's form, enrolment, test and label. If it is no trial, the form is None."""
    match words:
        case [enrolment, test, label] if label.lower() in KALDI_LABELS:
            return KALDI, enrolment, test, KALDI_LABELS[label.lower()]
        case ["0" | "1" as label, enrolment, test]:
            return VOXCELEB, enrolment, test, label == "1"
        case [enrolment, test]:
            return UNLABELLED, enrolment, test, None
    return None, "", "", None


class _Recordings:
    """Finds what a list's names stand for, and numbers each recording as it is first met."""

    def __init__(self, root: Path, features: bool) -> None:
        self.root, self.names, self.utterances = root, list[str](), list[Utterance]()
        self._rows: dict[str | Path, int] = {}
        self._by_id: dict[str, Utterance] | None = None
        self._prefix = ""
        if is_embeddings(root):
            require(features, f"{root} holds vectors, and not audio; use frontend=precomputed")
            identified = read_embeddings(root)
        elif is_kaldi_folder(root):
            identified = with_vectors(read_corpus(root.absolute(), features=features))
        else:
            require(root.is_dir(), f"the trials' root {root} is no folder, .npz or .ark; check it")
            return
        self._by_id = {utterance.columns["utterance"]: utterance for utterance in identified}

    def row(self, name: str, source: Path, line: int) -> int:
        """Raises if there is no such recording, naming this line of `source`."""
        key: str | Path
        if self._by_id is None:
            key = self.root / local_path(name, source, line)
        else:
            key = self._id(unicodedata.normalize("NFC", name), self._by_id)
        if key not in self._rows:
            self.utterances.append(self._found(key, source, line))
            self._rows[key] = len(self.names)
            self.names.append(name)
        return self._rows[key]

    def _id(self, name: str, ids: Collection[str]) -> str:
        """`embed`'s ids are paths, and may all start with a folder that the list leaves out."""
        if not self.names and name not in ids:
            longer = [each for each in ids if each.endswith(f"/{name}")]
            self._prefix = longer[0].removesuffix(name) if len(longer) == 1 else ""
        return self._prefix + name

    def _found(self, key: str | Path, source: Path, line: int) -> Utterance:
        if isinstance(key, Path):
            utterance = Utterance(Recording(key), "")
        elif self._by_id and key in self._by_id:
            utterance = self._by_id[key]
        else:
            raise LineError(source, line, f"{self.root} has no utterance {key!r}; check the id")
        recording = utterance.recording
        if recording.array is None and not os.path.isfile(str(recording.path)):  # noqa: PTH113 (never raises)
            problem = f"there is no file {recording.path}; check it, and the trials' root"
            raise LineError(source, line, problem)
        return utterance


def _side(members: dict[str, list[int]], names: Sequence[str]) -> Side:
    numbers = {name: number for number, name in enumerate(members)}
    return Side(list(members), list(members.values()), np.array([numbers[n] for n in names]))


def _pairs(*sides: Side) -> np.ndarray:
    """Trials × 2: the first recording of each side."""
    return np.column_stack([side.first_members[side.of_trial] for side in sides])


def _speaker_folders(names: list[str], pairs: np.ndarray, is_target: np.ndarray | None) -> set[str]:
    """The folders that stand for speakers, as `id10270` does in `id10270/x6uYqmx31kE/1.wav`.

    They lie at a depth where just the target trials share a folder. Without labels, they are
    the highest folders that differ.
    """
    found = set[str]()
    for level in zip(*(name.replace("\\", "/").split("/")[:-1] for name in names), strict=False):
        folders, numbers = np.unique(level, return_inverse=True)
        if is_target is None and len(folders) > 1:
            return set(level)
        if np.array_equal(np.equal(*numbers[pairs.T]), is_target):  # type: ignore[arg-type]
            found.update(level)
    return found
