"""Accuracy in noise, in rooms, by telephone and on volunteers' own microphones.

    conditions.py [SEEDS]   the default recipe, over five seeds unless told
    conditions.py models    the papers' models, with and without augmentation
    conditions.py mixes     speakers who are enrolled from calls alone, or from far more audio

The degraded tests are made by shared/degrade.py, from recorded sounds.
"""

import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, SHARED, call, print_header, print_row

from spkframe.data.corpus import read_corpus
from spkframe.data.utterance import Utterance
from spkframe.features.extraction import extract
from spkframe.training.recipe import Recipe

CONDITIONS = ("noise", "room", "phone")
MODELS = [
    "model=voiceprint",
    "model=gmm",
    "model=gmm algo=map",
    "model=sigma_pnn",
    "model=pmn",
    "model=poe frontend=poe_paper",
    "model=vq",
]
Corpus = list[Utterance]


def degraded(condition: str, name: str) -> Corpus:
    """A list of `chapters` under a condition. The audio is kept, so that its frames stay cached."""
    folder = Path(tempfile.gettempdir(), "spkframe-degraded", f"{name}-{condition}")
    if not (folder / "list.csv").exists():
        manifest = DATA / f"chapters/{name}.csv"
        call([sys.executable, SHARED / "degrade.py", condition, manifest, folder])
    return read_corpus(folder / "list.csv")


def listed(name: str) -> Corpus:
    return read_corpus(DATA / f"{name}.csv")


def accuracies(train: Corpus, tests: list[Corpus], **settings: Any) -> list[float]:
    """The percentage of each test that is named rightly. A refused recording counts as wrong."""
    with Recipe.named(false_accept=None, **settings).running() as recipe:
        recipe = recipe.fitted_to(train)
        own, *others = extract(
            [train, *tests], recipe.frontend, recipe.engine, augmenter=recipe.augment, augmented=1
        )
        assert own
        state, found = recipe.fit(own.frames).recogniser.state, []
        for test, speech in zip(tests, others, strict=True):
            assert speech
            evidence = state.evidence(speech.frames.encoded(state.background.encoder))
            named = np.array(state.speakers)[state.scores(evidence).argmax(1)]
            found.append(100 * (named == [u.speaker for u in speech.utterances]).sum() / len(test))
    return found


def chapters_tests() -> list[Corpus]:
    return [listed("chapters/test-other"), *(degraded(each, "test-other") for each in CONDITIONS)]


def default(seeds: int) -> None:
    figures = np.array(
        [
            accuracies(listed("chapters/train"), chapters_tests(), seed=seed)
            + accuracies(listed("volunteers/train"), [listed("volunteers/test")], seed=seed)
            for seed in range(seeds)
        ]
    )
    print_header("", "clean", *CONDITIONS, "`volunteers`")
    print_row(["mean", *(f"{each:.1f}" for each in figures.mean(0))])
    print_row(["first seed", *(f"{each:.1f}" for each in figures[0])])
    print_row(["range", *(f"{each.min():.1f} to {each.max():.1f}" for each in figures.T)])


def models() -> None:
    print_header("With `augment=none`, then `rooms`", "clean", *CONDITIONS)
    for choice in MODELS:
        settings = dict(each.split("=") for each in choice.split())
        figures = [
            accuracies(listed("chapters/train"), chapters_tests(), augment=augment, **settings)
            for augment in ("none", "rooms")
        ]
        print_row([f"`{choice}`", *(f"{a:.1f}, {b:.1f}" for a, b in zip(*figures, strict=True))])


def mixes() -> None:
    train, (clean, *_, calls) = listed("chapters/train"), chapters_tests()
    names = sorted({u.speaker for u in train})
    callers = names[::4]
    by_telephone = [u for u in degraded("phone", "train") if u.speaker in callers]
    mixed = [u for u in train if u.speaker not in callers] + by_telephone
    tests = [
        [u for u in test if (u.speaker in callers) == is_caller]
        for is_caller in (True, False)
        for test in (clean, calls)
    ]
    print_header("Model", "Callers, clean", "Callers, phone", "Others, clean", "Others, phone")
    for model in ("voiceprint", "gmm"):
        print_row(
            [f"`{model}`", *(f"{each:.1f}" for each in accuracies(mixed, tests, model=model))]
        )

    again = [replace(u, session=str(n)) for u in train if u.speaker == names[0] for n in range(99)]
    tests = [clean, [u for u in clean if u.speaker == names[0]]]
    print_header("One speaker's audio", "Everyone", "That speaker")
    for label, corpus in [("once", train), ("100 times", train + again)]:
        print_row([label, *(f"{each:.1f}" for each in accuracies(corpus, tests))])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    task = sys.argv[1] if sys.argv[1:] else "5"
    default(int(task)) if task.isdigit() else {"models": models, "mixes": mixes}[task]()
