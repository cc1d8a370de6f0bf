"""Learn the speech classifier's coefficients, and write them beside it.

    python scripts/speech_classifier/learn.py

It needs PyTorch, the shared data and 5 GB of memory, and takes about ten minutes on one core. It
reads the two background lists and every other file of each folder of sounds. docs/speech.md has
their credit.
"""

from typing import NamedTuple

import numpy as np
import torch
from examples import Pools, example, make_pools
from safetensors.numpy import save_file
from synthetic import Random
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from tqdm import trange

from spkframe_plugins.frontends.ragged import Ragged
from spkframe_plugins.frontends.speech_bands import BANDS, features
from spkframe_plugins.frontends.speech_classifier import COEFFICIENTS, DILATIONS, neighbours

WIDE, CHANNELS = 64, 24
BATCHES, UPDATES = 8_000, 40_000
STEPS = Ragged(np.array([5, 7, 9, 12, 18, 25, 25, 25, 50, 50, 50, 50, 75, 100, 125] * 3))
"""The examples of every batch, from a clipped word to five seconds."""
NEIGHBOURS = [torch.from_numpy(neighbours(STEPS, reach).ravel()) for reach in DILATIONS]
OWNERS, LENGTHS = torch.from_numpy(STEPS.owners), torch.from_numpy(STEPS.lengths)


class Batch(NamedTuple):
    inputs: torch.Tensor
    """Steps × features."""
    spoken: torch.Tensor
    """For each step, 1 if it is speech and else 0."""


class Classifier(nn.Module):
    """What `speech_odds` computes, in PyTorch."""

    def __init__(self, sample: torch.Tensor) -> None:
        super().__init__()
        self.deviations, self.means = torch.std_mean(sample.float(), dim=0)
        self.wide, self.narrow = nn.Linear(sample.shape[1], WIDE), nn.Linear(WIDE, CHANNELS)
        self.convolutions = nn.ModuleList(nn.Linear(3 * CHANNELS, CHANNELS) for _ in DILATIONS)
        self.last = nn.Linear(CHANNELS, 2)

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The log odds of speech at each step, and in each example."""
        hidden = self.narrow(self.wide((inputs - self.means) / self.deviations).relu())
        for layer, around in zip(self.convolutions, NEIGHBOURS, strict=True):
            hidden = hidden + layer(hidden.index_select(0, around).view(len(hidden), -1)).relu()
        speaking, evidence = self.last(hidden).T
        return speaking, (_sums(evidence.clamp(-30, 30).exp()) / LENGTHS).log()

    def loss(self, batch: Batch) -> torch.Tensor:
        """Cross-entropy of both answers. An example with a mere trace of speech is neither kind."""
        (at_step, in_example), spoken = self(batch.inputs), _sums(batch.spoken)
        clear = (spoken == 0) | (spoken >= 4)
        whole = cross_entropy(in_example, (spoken > 0).float(), clear.float())
        return cross_entropy(at_step, batch.spoken) + whole / 2

    def coefficients(self) -> dict[str, np.ndarray]:
        """For each layer, its weights and then its biases. The first takes raw features."""
        layers = [self.wide, self.narrow, *self.convolutions, self.last]
        matrices = [torch.vstack([layer.weight.T, layer.bias]).detach() for layer in layers]
        matrices[0][:-1] /= self.deviations[:, None]
        matrices[0][-1] -= self.means @ matrices[0][:-1]
        return {str(index): each.half().contiguous().numpy() for index, each in enumerate(matrices)}


def make_batch(pools: Pools, rng: Random) -> Batch:
    clips = [example(pools, 2 * length, rng) for length in STEPS.lengths]
    powers = np.vstack([clip.powers for clip in clips], dtype=np.float32).reshape(-1, 2 * BANDS)
    spoken = np.concatenate([clip.spoken[::2] for clip in clips], dtype=np.float32)
    return Batch(torch.from_numpy(features(powers, STEPS)).half(), torch.from_numpy(spoken))


def learn(batches: list[Batch]) -> Classifier:
    classifier = Classifier(torch.vstack([batch.inputs for batch in batches[:20]]))
    optimiser = torch.optim.AdamW(classifier.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, UPDATES, pct_start=0.05)
    for update in trange(UPDATES, disable=None):
        optimiser.zero_grad()
        classifier.loss(batches[update % len(batches)]).backward()
        nn.utils.clip_grad_norm_(classifier.parameters(), 1)
        optimiser.step()
        schedule.step()
    return classifier


def _sums(values: torch.Tensor) -> torch.Tensor:
    """From a value for each step to their sum in each example."""
    return torch.zeros(len(LENGTHS)).index_add(0, OWNERS, values)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pools, rng = make_pools(np.random.default_rng(0)), np.random.default_rng(1)
    batches = [make_batch(pools, rng) for _ in trange(BATCHES, disable=None)]
    save_file(learn(batches).coefficients(), COEFFICIENTS)


if __name__ == "__main__":
    main()
