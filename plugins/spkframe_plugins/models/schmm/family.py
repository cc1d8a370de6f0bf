"""The PMN report's semi-continuous HMM: left-to-right states over the shared kernels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkframe import (
    Bank,
    Diagnostics,
    Frames,
    Mixture,
    Model,
    Shard,
    Statistics,
    Task,
    floored_weights,
    require,
)
from spkframe_plugins.models.mixtures import Pmn

TRANSITION_FLOOR = 1e-4
SCORED_AT_ONCE = 1 << 21
"""Frames × states whose emissions are held together."""


@dataclass(frozen=True)
class ChainStatistics:
    emissions: Statistics
    transitions: np.ndarray
    """Speakers × states × 2: expected stays and moves."""
    objective: float

    def __add__(self, other: "ChainStatistics") -> "ChainStatistics":
        return ChainStatistics(
            self.emissions + other.emissions,
            self.transitions + other.transitions,
            self.objective + other.objective,
        )


@dataclass(frozen=True)
class Chains(Model):
    """An utterance starts in the first state and may end in any, so the density is normalised."""

    emissions: Mixture
    """A row of weights for each state of each speaker."""
    stay: np.ndarray
    """Speakers × states: the chance of staying. The last state's is 1."""

    @property
    def states(self) -> int:
        return self.stay.shape[1]

    @property
    def places(self) -> int:
        return self.emissions.places

    @property
    def size(self) -> int:
        return self.emissions.size + self.stay[:, :-1].size

    def kernel_use(self) -> np.ndarray:
        return self.emissions.weights.reshape(*self.stay.shape, -1).mean(1)

    def scores(self, shard: Shard) -> np.ndarray:
        from spkframe_plugins.models.schmm.trellis import forward

        sums, step = (
            np.zeros((len(shard.lengths), len(self.stay))),
            SCORED_AT_ONCE // self.stay.size + 1,
        )
        for row, (start, length) in enumerate(zip(shard.starts, shard.lengths, strict=True)):
            beliefs = np.eye(1, self.states).repeat(len(self.stay), 0)
            for first in range(start, start + length, step):
                frames = shard.values[first : min(first + step, start + length)]
                logs = _emissions(shard, frames, self.emissions.bank).reshape(-1, *self.stay.shape)
                sums[row] += forward(logs, self.stay, beliefs)
        return sums

    def marginal(self, view: np.ndarray) -> Model | None:
        emissions = self.emissions.marginal(view)
        return emissions and replace(self, emissions=emissions)

    def accumulate(self, shard: Shard) -> ChainStatistics:
        from spkframe_plugins.models.schmm.trellis import forward_backward

        bank, objective = self.emissions.bank, 0.0
        occupancy = np.empty((len(shard.values), self.states))
        transitions = np.zeros((*self.stay.shape, 2))
        for start, stop, speaker, _ in shard.runs[1]:
            own = replace(bank, log_weights=bank.log_weights[self._rows(speaker)])
            lengths = shard.lengths[(shard.starts >= start) & (shard.starts < stop)]
            logs = _emissions(shard, shard.values[start:stop], own)
            objective += forward_backward(
                logs, lengths, self.stay[speaker], occupancy[start:stop], transitions[speaker]
            )
        return ChainStatistics(self._statistics(shard, occupancy), transitions, objective)

    def flat_statistics(self, shard: Shard) -> Statistics:
        """As if each utterance spent equal times in the states."""
        states = np.concatenate([np.arange(n) * self.states // n for n in shard.lengths])
        return self._statistics(shard, np.eye(self.states)[states])

    def _statistics(self, shard: Shard, occupancy: np.ndarray) -> Statistics:
        present, runs = shard.runs
        by_state = [
            runs * [1, 1, self.states, self.states] + [0, 0, state, state]
            for state in range(self.states)
        ]
        _, *sums = shard.tiles.accumulate(
            shard.values, np.vstack(by_state), self.emissions.bank, occupancy.T.ravel()
        )
        return Statistics(0.0, self._rows(present), *sums)

    def _rows(self, speakers: np.ndarray) -> np.ndarray:
        return np.add.outer(speakers * self.states, np.arange(self.states)).ravel()

    def block_statistics(self, frames: Frames) -> Callable[[Self, range], ChainStatistics]:
        """A changed kernel moves every state's occupancy, so each step is a whole E-step."""
        return lambda model, _: frames.total(model.accumulate)

    def reestimate(
        self, stats: ChainStatistics, block: range | None = None
    ) -> tuple[Self, Diagnostics]:
        within = stats.emissions.within(block) if block else stats.emissions
        emissions, diagnostics = self.emissions.reestimate(within, block)
        counts, old = stats.transitions[:, :-1], np.stack([self.stay, 1 - self.stay], -1)[:, :-1]
        new = floored_weights(counts, TRANSITION_FLOOR)
        diagnostics["delta_q"] += (counts * np.log(new / old)).sum() / within.counts.sum()
        return type(self)(emissions, np.column_stack([new[..., 0], self.stay[:, -1]])), diagnostics

    def only(self, speakers: np.ndarray) -> Self:
        return type(self)(self.emissions.only(self._rows(speakers)), self.stay[speakers])


def _emissions(shard: Shard, frames: np.ndarray, bank: Bank) -> np.ndarray:
    return shard.tiles.score(frames, np.ones(len(frames), int), bank)


@dataclass
class Schmm(Pmn):
    """For pass phrases: each speaker has `states` sets of weights, taken in order."""

    states: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.states <= 256, "model.states must be from 1 to 256")

    @property
    def capabilities(self) -> set[str]:
        return super().capabilities & {"statistics", "blocks"}

    def start(self, task: Task) -> Chains:
        speakers = np.arange(len(task.frames.names))
        stay = np.ones((len(speakers), self.states))
        stay[:, :-1] = np.clip(
            1 - self.states / task.frames.lengths.mean(), 0.5, 1 - TRANSITION_FLOOR
        )
        model = Chains(self.laid_out(task, *self.layout).only(speakers.repeat(self.states)), stay)
        if self.states == 1:
            return model
        counts = task.frames.total(model.flat_statistics).counts
        return replace(model, emissions=model.emissions.with_counts(counts))
