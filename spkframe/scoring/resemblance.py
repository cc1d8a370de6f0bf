"""Whether a group's recordings resemble a background's, as thresholds that rest on it assume.

What a group shares and the background lacks, be it a room, a microphone or a phrase, a model takes
for their voices, and strangers who share it get in. Segments of speech are therefore described by
what varies little from voice to voice: which sounds occur, and how quickly one follows another.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe.base.stored import Stored
from spkframe.features.shard import Shard, traits_of
from spkframe.numerics.array_tiles import CheapestTiles
from spkframe.numerics.clustering import lloyd, nearest_bank, thinned
from spkframe.numerics.kernels import linear_terms

SEGMENT_SECONDS, MOST_SEGMENTS, MOST_SPEAKERS = 2.0, 30, 300
"""A speaker is described by segments of about this length. The others are limits, for speed."""
MOST_SOUNDS, FRAMES_A_SOUND = 128, 200
"""The sounds are the cells of a codebook of the background's frames."""
LAGS, SLOW_DIMENSIONS = (1, 3, 8, 20), 6
"""Pace is the change over these numbers of frames, in the first few dimensions."""
PACE_SHARE = 0.12
"""Of a squared distance. Pace varies more among voices than sounds do, but shows a room clearly."""
VOICE_DIRECTIONS = 4
"""The main ways in which the background's own speakers differ, which are left out."""
FOLDS = 5
COLOUR_DIMENSIONS, SPEAKERS_A_DIMENSION = 20, 3
"""Colour is the mean of the first dimensions: as many as the background's speakers can span."""


@dataclass(frozen=True)
class Positions(Stored):
    """Sums over each speaker's segments, as points in the space of a `Resemblance`."""

    counts: np.ndarray
    squares: np.ndarray
    """Σ|x|² of each speaker."""
    sums: np.ndarray
    """Speakers × coordinates."""

    @classmethod
    def of(cls, points: np.ndarray, speakers: np.ndarray, count: int) -> Self:
        sums = np.zeros((count, points.shape[1]))
        np.add.at(sums, speakers, points)
        squares = np.bincount(speakers, (points**2).sum(1), count)
        return cls(np.bincount(speakers, minlength=count), squares, sums)

    def __add__(self, other: Self) -> Self:
        """The other may have more speakers."""
        more = (0, len(other.counts) - len(self.counts))
        return type(self)(
            np.pad(self.counts, more) + other.counts,
            np.pad(self.squares, more) + other.squares,
            np.pad(self.sums, (more, (0, 0))) + other.sums,
        )

    def only(self, speakers: np.ndarray) -> Self:
        return type(self)(self.counts[speakers], self.squares[speakers], self.sums[speakers])

    @property
    def heard(self) -> Self:
        """The speakers who have any segments."""
        return self.only(self.counts > 0)

    @property
    def means(self) -> np.ndarray:
        return self.sums / self.counts[:, None]

    @property
    def distances(self) -> np.ndarray:
        """Squared, from the origin: the mean product of two segments, which their noise spares."""
        pairs = np.maximum(self.counts * (self.counts - 1), 1)
        return np.where(
            self.counts > 1, ((self.sums**2).sum(1) - self.squares) / pairs, self.squares
        )

    @property
    def noise(self) -> float:
        """What the finite number of segments adds to the squared distance of the group's centre."""
        return float(((self.means**2).sum(1) - self.distances).sum() / len(self.counts) ** 2)

    @property
    def mismatch(self) -> float:
        """The squared distance of the group's centre, less noise and what chance would give.

        It averages 0 for speakers drawn from the background, and is 1 for a common offset as large
        as the differences among those.
        """
        return float((self.means.mean(0) ** 2).sum() - self.noise - 1 / len(self.counts))


@dataclass(frozen=True)
class Resemblance(Stored):
    """A space in which the background's speakers lie about the origin, at a mean square of 1."""

    codebook: np.ndarray | None
    """Sounds × dimensions; None where utterances are a few vectors, which describe themselves."""
    centres: tuple[np.ndarray, ...]
    scales: tuple[np.ndarray, ...]
    voice_directions: tuple[np.ndarray, ...]
    """These three have an item for each kind of description."""

    @classmethod
    def fit(cls, background: Shard) -> Self:
        segments, codebook, shares = segments_of(background), None, [1.0]
        if np.median(segments.lengths) > 2 * max(LAGS):
            frames = thinned(_normalised(segments), 2 * MOST_SOUNDS * FRAMES_A_SOUND)
            count = int(np.clip(len(frames) // FRAMES_A_SOUND, 2, MOST_SOUNDS))
            codebook = lloyd(frames, thinned(frames, count).astype(float), 0.01)
            shares = [1 - PACE_SHARE, PACE_SHARE]
        speakers = np.unique(segments.speakers, return_inverse=True)[1]
        kinds = zip(_descriptions(segments, codebook), shares, strict=True)
        return cls(codebook, *zip(*(_scaled(d, speakers, s) for d, s in kinds), strict=True))

    @property
    def nobody(self) -> Positions:
        return Positions.of(np.empty((0, sum(map(len, self.centres)))), np.empty(0, int), 0)

    def positions(self, segments: Shard, speakers: int) -> Positions:
        """Of this many speakers, from what `segments_of` gave."""
        kinds = _descriptions(segments, self.codebook)
        points = map(_projected, kinds, self.centres, self.scales, self.voice_directions)
        return Positions.of(np.hstack(list(points)), segments.speakers, speakers)


@dataclass(frozen=True)
class Colouring(Stored):
    """A space like `Resemblance`'s, of the long-term spectrum, which even a dry room changes.

    Voices and microphones move it a good deal too, so it shows little by itself.
    """

    centre: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, background: Shard) -> Self:
        segments = segments_of(background)
        colours = _means(segments.values, segments)
        means = Positions.of(colours, segments.speakers, segments.speakers.max() + 1).heard.means
        means = means[:, : min(COLOUR_DIMENSIONS, len(means) // SPEAKERS_A_DIMENSION)]
        count, dims = means.shape
        covariance = np.atleast_2d(np.cov(means.T)) + 1e-6 * np.eye(dims)
        # A speaker who was not among these lies further out than they do, by a known factor.
        scale = np.sqrt(max(count - dims - 2, 1) / count / dims)
        return cls(means.mean(0), scale * np.linalg.inv(np.linalg.cholesky(covariance)).T)

    @property
    def nobody(self) -> Positions:
        return Positions.of(np.empty((0, len(self.centre))), np.empty(0, int), 0)

    def positions(self, segments: Shard, speakers: int) -> Positions:
        """Of this many speakers, from what `segments_of` gave."""
        colours = _means(segments.values[:, : len(self.centre)], segments)
        return Positions.of((colours - self.centre) @ self.whitening, segments.speakers, speakers)


def segments_of(shard: Shard) -> Shard:
    """Each speaker's speech as it was recorded, in two segments or more."""
    found = []
    for speaker in thinned(np.unique(shard.speakers), MOST_SPEAKERS):
        rows = np.flatnonzero((shard.speakers == speaker) & (shard.conditions == 0))
        frames = np.concatenate([shard.rows(slice(row, row + 1)).values for row in rows])
        seconds, is_narrow = shard.seconds[rows].sum(), shard.narrow[rows].mean() > 0.5
        count = len(rows) if len(frames) == len(rows) else round(seconds / SEGMENT_SECONDS)
        parts = np.array_split(frames, min(max(2, count), len(frames)))
        for index in thinned(np.arange(len(parts)), MOST_SEGMENTS):
            found.append((parts[index], speaker, seconds / len(parts), is_narrow))
    values, speakers, durations, narrow = zip(*found, strict=True)
    lengths, traits = np.array([*map(len, values)]), traits_of(durations, 0, narrow)
    return Shard(np.concatenate(values), lengths, np.array(speakers), CheapestTiles(), traits)


def _scaled(descriptions: np.ndarray, speakers: np.ndarray, share: float) -> tuple[np.ndarray, ...]:
    """`_space`, scaled so that speakers lie at a mean squared distance of `share`.

    Speakers lie nearer the origin of a space that they shaped, so each is measured in another.
    """
    distances = []
    for fold in range(FOLDS):
        is_out = speakers % FOLDS == fold
        points = _projected(descriptions[is_out], *_space(descriptions[~is_out], speakers[~is_out]))
        distances.append(Positions.of(points, speakers[is_out], speakers.max() + 1).heard.distances)
    centre, scale, directions = _space(descriptions, speakers)
    spread = max(np.concatenate(distances).mean(), 0.01 * len(centre))
    return centre, scale * np.sqrt(share / spread), directions


def _space(descriptions: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, ...]:
    """The centre and scale of segments × descriptions, and the voice directions once scaled."""
    means = Positions.of(descriptions, speakers, speakers.max() + 1).heard.means
    centre, scale = means.mean(0), 1 / (means.std(0) + 0.1 * descriptions.std(0).mean() + 1e-9)
    count = min(VOICE_DIRECTIONS, len(centre) // 16)
    return centre, scale, np.linalg.svd((means - centre) * scale, full_matrices=False).Vh[:count]


def _projected(
    descriptions: np.ndarray, centre: np.ndarray, scale: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    points = (descriptions - centre) * scale
    return points - points @ directions.T @ directions


def _descriptions(segments: Shard, codebook: np.ndarray | None) -> list[np.ndarray]:
    """Segments × numbers for each kind of description: the sounds that occur, and the pace."""
    if codebook is None:
        return [_means(segments.values, segments)]
    frames, slots = _normalised(segments), np.arange(len(segments.lengths))
    runs = np.column_stack([segments.starts, segments.starts + segments.lengths, 0 * slots, slots])
    bank = replace(nearest_bank(codebook[None], linear_terms(frames.shape[1])), hard=False)
    shares = segments.tiles.accumulate(frames, runs, bank).counts / segments.lengths[:, None]
    slow, owners = frames[:, :SLOW_DIMENSIONS], slots.repeat(segments.lengths)[:, None]
    changes = [(slow - np.roll(slow, n, 0)) ** 2 * (owners == np.roll(owners, n)) for n in LAGS]
    return [np.sqrt(shares), np.log(_means(np.hstack(changes), segments) + 0.01)]


def _normalised(segments: Shard) -> np.ndarray:
    """The frames, with each segment's own mean and deviation taken out."""
    centred = segments.values - _means(segments.values, segments).repeat(segments.lengths, 0)
    return centred / np.sqrt(_means(centred**2, segments) + 1e-9).repeat(segments.lengths, 0)


def _means(values: np.ndarray, segments: Shard) -> np.ndarray:
    return np.add.reduceat(values, segments.starts) / segments.lengths[:, None].astype(values.dtype)
