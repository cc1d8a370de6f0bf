"""Learn the background that ships with the default network.

    python scripts/make_background.py DATA/background/all.csv DATA/volunteers/background.csv

It writes two files beside the network's front-end: the corpora as nameless embeddings, and the
model of no speakers that `spkframe new` starts from, which is learnt from those alone. With no
lists it only learns the model again, as a change to the back-end or the thresholds calls for.
"""

import sys
from itertools import chain

import numpy as np

from spkframe import Recogniser, TimedFrames
from spkframe.data.corpus import read_corpus
from spkframe.data.utterance import Utterance
from spkframe.features.reading import Reading
from spkframe.features.shard import traits_of
from spkframe.training.pretrained import emptied, pretrained_frontend, pretrained_recipe
from spkframe.training.recipe import Recipe
from spkframe.training.voices import Voices


def embedded(recipe: Recipe, corpus: list[Utterance]) -> Voices:
    """Every utterance, its call, and in turn a copy in noise or in a room, which keeps it small."""
    names = np.random.default_rng(0).permutation(sorted({each.speaker for each in corpus}))
    numbers = {name: number for number, name in enumerate(names)}
    corpus = sorted(corpus, key=lambda each: numbers[each.speaker])
    heard = list(Reading(recipe.frontend, [each.recording for each in corpus]))
    corpus = [each for each, found in zip(corpus, heard, strict=True) if _has_speech(found)]
    spoken, originals, conditions = list(filter(_has_speech, heard)), [], [0] * len(corpus)

    versions = recipe.augment.copies([each.recording for each in corpus])
    for condition, (name, version) in enumerate(
        zip(recipe.augment.conditions(), versions, strict=True), 1
    ):
        rows = range(len(corpus))[slice(None) if name == "phone" else slice(condition % 2, None, 2)]
        for row, found in zip(
            rows, Reading(recipe.frontend, [version[n] for n in rows]), strict=True
        ):
            if _has_speech(found):
                spoken.append(found)
                originals.append(row)
                conditions.append(condition)

    values, _, seconds, narrow = zip(*spoken, strict=True)
    return Voices(
        np.stack([each.mean(0) for each in values]),
        traits_of(np.round(seconds, 1), conditions, narrow),
        np.array(originals),
        np.unique([numbers[each.speaker] for each in corpus], return_inverse=True)[1],
        np.array([each.columns.get("language", "") for each in corpus]),
    )


def _has_speech(found: object) -> bool:
    return isinstance(found, TimedFrames)


def main(lists: list[str]) -> None:
    recipe = pretrained_recipe(pretrained_frontend())
    path = recipe.frontend.background()
    assert path
    if lists:
        embedded(recipe, list(chain(*map(read_corpus, lists)))).save_beside(path)
    voices = Voices.beside(path)
    state = recipe.fit_background(voices.frames(), voices.utterances()).recogniser.state
    Recogniser(emptied(state)).save(path)
    path.chmod(0o644)


if __name__ == "__main__":
    main(sys.argv[1:])
