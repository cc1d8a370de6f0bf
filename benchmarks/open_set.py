"""Both error rates at the stored threshold on `chapters`, as the number of speakers changes."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from common import DATA, print_header, print_row

import spkframe
from spkframe import Recogniser, Recording
from spkframe.data.corpus import read_corpus
from spkframe.training import impostors

SEEDS = 5
BACKGROUND = DATA / "background/all.csv"


@cache
def by_speaker(manifest: str) -> dict[str, list[Recording]]:
    found: dict[str, list[Recording]] = {}
    for utterance in read_corpus(DATA / "chapters" / manifest):
        found.setdefault(utterance.speaker, []).append(utterance.recording)
    return found


def errors(recogniser: Recogniser) -> tuple[float, float]:
    """The shares of strangers' items let in, and of genuine ones called unknown."""
    genuine = [by_speaker("test-other.csv")[name] for name in recogniser.speakers]
    strangers = by_speaker("strangers.csv").values()
    let_in, named = (
        np.mean([*map(bool, recogniser.identify_all(items))]) for items in (strangers, genuine)
    )
    return float(let_in), float(1 - named)


def trials(trained: int, final: int, background: bool) -> Iterator[tuple[float, float]]:
    """Random groups that train a model, and are then grown or cut to `final` speakers."""
    enrolment = by_speaker("train.csv")
    for seed in range(SEEDS):
        names, size = np.random.default_rng(seed).permutation(list(enrolment)), max(trained, final)
        for group in np.reshape(names[: len(names) // size * size], (-1, size)):
            corpus = {name: enrolment[name] for name in group[:trained]}
            recogniser = spkframe.train(
                corpus, background=BACKGROUND if background else None, seed=seed
            )
            for name in group[trained:]:
                recogniser.enrol(name, enrolment[name])
            for name in group[final:]:
                recogniser.remove(name)
            yield errors(recogniser)


def main() -> None:
    impostors.FEWEST_VOICES = 4  # to measure below the limit too
    print_header(
        "Trained on",
        "Then",
        "Background",
        "Groups",
        "Strangers let in, %",
        "Worst group",
        "Called unknown, %",
    )
    for trained, final, background in [
        *((size, size, False) for size in (31, 20, 15, 12, 10, 6, 4)),
        (15, 31, False), (31, 15, False), (31, 31, True), (3, 3, True), (3, 31, True), (1, 1, True),
    ]:  # fmt: skip
        rates = 100 * np.array(list(trials(trained, final, background)))
        figures = (
            f"{value:.1f}" for value in (rates[:, 0].mean(), rates[:, 0].max(), rates[:, 1].mean())
        )
        print_row([trained, final, "yes" if background else "no", len(rates), *figures])


if __name__ == "__main__":
    main()
