"""Strangers let in and members named, at the stored threshold, by groups of each corpus.

    python benchmarks/open_set.py [GROUPS [CORPUS[:SIZES]...]]

Each group is trained with the defaults. Its strangers are the corpus's other speakers.
"""

import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from common import DATA, SHARED, print_header, print_row

from spkframe import Recording, Transform
from spkframe.data.corpus import Utterance, read_corpus
from spkframe.features.extraction import Speech, extract
from spkframe.training.recipe import Recipe

sys.path.append(str(SHARED))
BACKGROUND = DATA / "background/all.csv"
ROWS = [(1, True), (2, True), (4, True), (8, True), (20, True), (12, False), (20, False)]
"""The size of the groups, and whether they have the background."""
ROOMS = (11, 16, 23)


@dataclass
class OneRoom(Transform):
    """One of the measured rooms, the same for every recording."""

    number: int

    def __call__(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        import degrade

        response = degrade.audio(sorted((DATA / "sounds/rooms").iterdir())[self.number])
        return degrade.in_room(samples, response).astype(np.float32)


def lists(corpus: str) -> tuple[list[Utterance], list[Utterance]]:
    """What is enrolled, and what is tested."""
    if corpus == "phrases":
        takes = read_corpus(DATA / "phrases/all.csv")
        last = max(str(each.session) for each in takes)
        return [u for u in takes if u.session != last], [u for u in takes if u.session == last]
    if corpus.startswith("room"):
        train, test = lists("chapters")
        return in_room(train, int(corpus[4:])), in_room(test[::2], int(corpus[4:]))
    names = {"chapters": ["test-other", "strangers"], "volunteers": ["test", "strangers"]}
    tests = [read_corpus(DATA / f"{corpus}/{name}.csv") for name in names.get(corpus, ["test"])]
    return read_corpus(DATA / f"{corpus}/train.csv"), [each for own in tests for each in own]


def in_room(corpus: list[Utterance], number: int) -> list[Utterance]:
    def heard(recording: Recording) -> Recording:
        blocks = replace(recording, transform=OneRoom(number)).blocks(OneRoom.rate)
        return Recording(array=np.concatenate(list(blocks)), rate=OneRoom.rate)

    return [replace(each, recording=heard(each.recording)) for each in corpus]


def speech_of(recipe: Recipe, corpus: list[Utterance], augmented: bool) -> Speech:
    (speech,) = extract(
        [corpus],
        recipe.frontend,
        recipe.engine,
        augmenter=recipe.augment,
        augmented=augmented,
        trains=False,
    )
    assert speech
    return speech


@cache
def prepared(corpus: str) -> tuple[Recipe, Speech, Speech, Speech]:
    train, test = lists(corpus)
    recipe = Recipe.named().fitted_to(train)
    corpora = [(train, True), (test, False), (read_corpus(BACKGROUND), True)]
    enrolled, tested, background = (speech_of(recipe, *each) for each in corpora)
    return recipe, enrolled, tested, background


def outcomes(corpus: str, size: int, background: bool, groups: int) -> Iterator[tuple]:
    """For each group that states a rate: the shares of strangers let in and of members named."""
    recipe, enrolled, tested, others = prepared(corpus)
    rng, count = np.random.default_rng(size), len(enrolled.frames.names)
    drawn = np.concatenate([rng.permutation(count)[: count // size * size] for _ in range(groups)])
    for group in drawn.reshape(-1, size)[:groups]:
        with recipe.running() as running:
            frames = enrolled.frames.of_speakers(np.sort(group))
            model = running.fit(frames, others.frames if background else None).recogniser
            if model.closed_set_reason:
                continue
            scores = model.scores(model.evidence(tested.frames.encoded(model.encoder)))
        truth = np.array([each.speaker for each in tested.utterances])
        is_member = np.isin(truth, model.speakers)
        accepted = scores.max(1) > model.info()["identify_threshold"]
        right = np.array(model.speakers)[scores.argmax(1)] == truth
        yield accepted[~is_member].mean(), (accepted & right)[is_member].sum(), is_member.sum()


def main(groups: int, corpora: list[str]) -> None:
    logging.disable(logging.WARNING)
    print_header(
        "Corpus", "Speakers", "Background", "State a rate", "Strangers let in, %", "Named, %"
    )
    for corpus, _, sizes in (each.partition(":") for each in corpora):
        for size, background in (
            row for row in ROWS if not sizes or str(row[0]) in sizes.split(",")
        ):
            count = groups if size > 2 else 2 * groups
            found = np.array(list(outcomes(corpus, size, background, count))).reshape(-1, 3)
            let_in, named, trials = found.T
            shares = [let_in.mean(), named.sum() / trials.sum()] if len(found) else []
            figures = [f"{100 * share:.1f}" for share in shares] or ["", ""]
            given = "yes" if background else "no"
            print_row([corpus, size, given, f"{len(found)} of {count}", *figures])
        prepared.cache_clear()


if __name__ == "__main__":
    everything = ["chapters", "an4", "phrases", "volunteers", *(f"room{n}" for n in ROOMS)]
    main(int(sys.argv[1]) if sys.argv[1:] else 8, sys.argv[2:] or everything)
