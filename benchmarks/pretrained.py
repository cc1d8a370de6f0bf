"""The pretrained recogniser's accuracy and strangers; with `pretrained.py crowd`, its speed among
100,000 speakers. Each list is embedded once, which takes about two minutes of CPU in all."""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DATA, SHARED, call, print_header, print_row

import spkframe
from spkframe import Recogniser, Shard, TimedFrames
from spkframe.data.corpus import read_corpus
from spkframe.data.utterance import Utterance
from spkframe.recognition.state import State

RATE, SIZES, GROUPS = 0.05, (1, 2, 4, 8), 300
CONDITIONS = ("noise", "room", "phone")


class Heard(NamedTuple):
    """The utterances of a list that have speech, and the speakers of those that have none."""

    shard: Shard
    speakers: np.ndarray
    refused: np.ndarray


def heard(empty: State, utterances: Sequence[Utterance]) -> Heard:
    found = list(empty.reading([each.recording for each in utterances]))
    spoken = [each for each in found if isinstance(each, TimedFrames)]
    speakers = np.array([each.speaker for each in utterances])
    has_speech = np.array([isinstance(each, TimedFrames) for each in found])
    return Heard(empty.shard(spoken), speakers[has_speech], speakers[~has_speech])


def enrolled(empty: State, lists: Sequence[Heard]) -> State:
    for shard, speakers, _ in lists:
        names, numbers = np.unique(speakers, return_inverse=True)
        labelled = Shard(shard.values, shard.lengths, numbers, traits=shard.traits)
        empty = empty.enrolled(names.tolist(), labelled)
    return empty


def figures(everyone: State, tests: Heard, strangers: Heard | None) -> np.ndarray:
    """Accuracy, and then for each size of group the strangers let in and the members named.

    Without a list of strangers, they are the tests of the speakers outside a group. A member's
    test that is refused as no speech counts as an error; a stranger's is left out.
    """
    names, others, rng = np.array(everyone.speakers), strangers or tests, np.random.default_rng(0)
    evidence = [everyone.evidence(each.shard) for each in (tests, others)]
    scores = [everyone.scores(each) for each in evidence]
    is_right = names[scores[0].argmax(1)] == tests.speakers
    found = [is_right.sum() / (len(is_right) + len(tests.refused))]
    for size in SIZES:
        let_in, named, members = [], 0, 0
        for _ in range(GROUPS):
            group = rng.choice(len(names), size, replace=False)
            rule = everyone.open_set_thresholds().after_keeping(
                everyone.gallery.only(group), everyone.background.scorer, group
            )
            passed = [
                own[:, group].max(1) > rule.to_identify(size, RATE, each)
                for own, each in zip(scores, evidence, strict=True)
            ]
            let_in.append(passed[1][~np.isin(others.speakers, names[group])].mean())
            is_right = names[group][scores[0][:, group].argmax(1)] == tests.speakers
            named += (passed[0] & is_right).sum()
            members += np.isin([*tests.speakers, *tests.refused], names[group]).sum()
        found += [np.mean(let_in), named / members]
    return 100 * np.array(found)


def table(folder: Path) -> None:
    empty = spkframe.new().state

    def listed(manifest: str, condition: str | None = None) -> Heard:
        if condition is None:
            return heard(empty, read_corpus(DATA / manifest))
        call([sys.executable, SHARED / "degrade.py", condition, DATA / manifest, folder])
        return heard(empty, read_corpus(folder / "list.csv"))

    def report(name: str, row: np.ndarray) -> float:
        groups = (" / ".join(f"{each:.1f}" for each in row[first::2]) for first in (1, 2))
        print_row([name, f"{row[0]:.1f}", *groups])
        return 100 - row[0]

    sizes = " / ".join(map(str, SIZES))
    print_header("Test", "Accuracy", f"Strangers let in, {sizes}", f"Members named, {sizes}")
    readers, errors = enrolled(empty, [listed("chapters/train.csv")]), []
    for condition in (None, *CONDITIONS):
        lists = (listed(f"chapters/{name}.csv", condition) for name in ("test-other", "strangers"))
        errors.append(report(condition or "chapters", figures(readers, *lists)))
    volunteers = enrolled(empty, [listed("volunteers/train.csv")])
    lists = (listed(f"volunteers/{name}.csv") for name in ("test", "strangers"))
    errors.append(report("volunteers", figures(volunteers, *lists)))
    report("an4", figures(enrolled(empty, [listed("an4/train.csv")]), listed("an4/test.csv"), None))
    phrases = read_corpus(DATA / "phrases/all.csv")
    takes = [heard(empty, [each for each in phrases if each.session == n]) for n in "12345"]
    folds = [figures(enrolled(empty, takes[:n] + takes[n + 1 :]), takes[n], None) for n in range(5)]
    report("phrases", np.mean(folds, 0))
    print(f"\nMean error of the first five: {np.mean(errors):.1f}%")

    sounds = [
        file for kind in ("noise", "music", "events") for file in DATA.glob(f"sounds/{kind}/*")
    ]
    for name, state in [("chapters", readers), ("volunteers", volunteers)]:
        decisions = list(Recogniser(state).identify_all(sounds))
        judged = sum(each.score is not None for each in decisions)
        named = sum(map(bool, decisions))
        print(f"Of {len(sounds)} sounds, {judged} taken for speech, {named} named in {name}")


def crowd() -> None:
    """The enrolments are random vectors, which cost what real ones do."""
    empty, models = spkframe.new().state, []
    for count in (10, 100_000):
        vectors = np.random.default_rng(0).standard_normal((count, empty.background.dims), "f4")
        shard = Shard(vectors, np.ones(count, int), np.arange(count))
        models.append(Recogniser(empty.enrolled([f"speaker {n}" for n in range(count)], shard)))
    files = [each.recording for each in read_corpus(DATA / "volunteers/test.csv")][::10]
    times = np.empty((5, len(models)))
    for turn, side in np.ndindex(times.shape):
        began = time.perf_counter()
        for file in files:
            models[side].identify(file)
        times[turn, side] = 1000 * (time.perf_counter() - began) / len(files)
    few, many = times.min(0)
    print_header("identify among 10", "among 100,000", "Ratio")
    print_row([f"{few:.1f} ms", f"{many:.1f} ms", f"{many / few:.2f}×"])


if __name__ == "__main__":
    if sys.argv[1:] == ["crowd"]:
        crowd()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            table(Path(scratch))
