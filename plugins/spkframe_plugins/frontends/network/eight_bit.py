"""Builds an ONNX graph of 8-bit convolutions, with channels last.

Each layer is also run here in floating point, on sample input, to find the range of every channel.
The ranges are then fixed, so an item's result does not depend on the items beside it.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

TOP_WEIGHT = 63
"""Without VNNI, x86 adds two products of bytes in 16 bits, which larger weights would overflow."""
MIDDLE = 128
"""The byte that stands for zero where values have either sign."""
DEVIATIONS = 8
"""The range of a channel whose statistics are known, in standard deviations from its mean."""
RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
ONE = np.float32(1)


class Convolution(NamedTuple):
    """A layer that pads its input with zeros, so that only strides change its length."""

    weights: np.ndarray
    """Outputs × inputs × taps on each axis."""
    bias: np.ndarray
    strides: list[int]
    dilations: list[int]

    @property
    def pads(self) -> list[int]:
        taps = self.weights.shape[2:]
        return [gap * (count // 2) for gap, count in zip(self.dilations, taps, strict=True)]

    @property
    def matrix(self) -> np.ndarray:
        """(Inputs × taps) × outputs."""
        return self.weights.reshape(len(self.weights), -1).T

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """From items × positions on each axis × inputs to the same with outputs."""
        padded = np.pad(values, [(0, 0), *((pad, pad) for pad in self.pads), (0, 0)])
        spans, axes = [2 * pad + 1 for pad in self.pads], tuple(range(1, values.ndim - 1))
        patches = np.lib.stride_tricks.sliding_window_view(padded, spans, axes)
        steps = 1, *self.strides, 1, *self.dilations
        patches = patches[tuple(slice(None, None, step) for step in steps)]
        outputs = patches.reshape(-1, len(self.matrix)) @ self.matrix + self.bias
        return outputs.reshape(*patches.shape[: values.ndim - 1], -1)


class BatchNorm(NamedTuple):
    """A layer that gives each channel a new mean and deviation."""

    new_deviations: np.ndarray
    new_means: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @property
    def gains(self) -> np.ndarray:
        return self.new_deviations / self.deviations

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.means) * self.gains + self.new_means

    @property
    def input_steps(self) -> np.ndarray:
        """For each channel, the step at which bytes of either sign cover what training met."""
        return (abs(self.means) + DEVIATIONS * self.deviations) / (255 - MIDDLE)


class Bytes(NamedTuple):
    """A tensor of the graph, in which a byte stands for `step × (byte - zero)`."""

    name: str
    samples: np.ndarray
    """Its exact values on the sample input, with channels last."""
    steps: np.ndarray
    """One for each channel."""
    zero: int


def steps_for(samples: np.ndarray, zero: int, headroom: float) -> np.ndarray:
    """For each channel, the step at which bytes cover `headroom` times its largest sample."""
    peaks = abs(samples).reshape(-1, samples.shape[-1]).max(0)
    # Real speech wakes channels that the samples hardly did.
    return headroom * np.maximum(peaks, np.median(peaks) + 1e-6) / (255 - zero)


def equalised(steps: np.ndarray, layer: Convolution) -> np.ndarray:
    """Coarser steps for the inputs that a layer weighs little, so that those weights round well."""
    sizes = np.sqrt((layer.matrix.reshape(len(steps), -1) ** 2).mean(1)) + 1e-9
    return np.maximum(steps, np.quantile(steps * sizes, 0.9) / sizes)


@dataclass
class Graph:
    """The nodes and constants that have been added so far."""

    nodes: list[NodeProto] = field(default_factory=list)
    constants: dict[tuple, TensorProto] = field(default_factory=dict)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds one, and names its output. An input is a tensor's name, or a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def model(self, inputs: list[ValueInfoProto], output: str) -> ModelProto:
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "8-bit", inputs, outputs, [*self.constants.values()])
        versions = [helper.make_opsetid("", 13), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=7)

    def in_steps(self, source: Bytes) -> str:
        """Floats, each the number of its channel's steps."""
        return self.node("DequantizeLinear", source.name, ONE, np.uint8(source.zero))

    def rounded(self, in_steps: str, zero: int) -> str:
        """The inverse of `in_steps`. What lies outside the bytes' range is clipped."""
        return self.node("QuantizeLinear", in_steps, ONE, np.uint8(zero))

    def convolve(
        self, source: Bytes, layer: Convolution, samples: np.ndarray, steps: np.ndarray, zero: int
    ) -> Bytes:
        """A layer's output, of which `samples` are exact. A `zero` of 0 rectifies it."""
        taps = len(layer.matrix) // len(source.steps)
        weights = layer.matrix.T * source.steps.repeat(taps)
        units = abs(weights).max(1) / TOP_WEIGHT + 1e-12
        levels = np.rint(weights / units[:, None])
        # Rounded weights shift the mean, which pooling over time would not average away.
        means = source.samples.reshape(-1, len(source.steps)).mean(0) / source.steps
        bias = layer.bias + (weights - units[:, None] * levels) @ means.repeat(taps)
        shape = {"strides": layer.strides, "pads": layer.pads * 2, "dilations": layer.dilations}
        levels = levels.reshape(layer.weights.shape)
        name = self._convolution(source, levels, bias / units, units / steps, zero, **shape)
        return Bytes(name, samples if zero else np.maximum(samples, 0), steps, zero)

    def normalise(self, source: Bytes, norm: BatchNorm, following: Convolution) -> Bytes:
        """Batch normalisation and ReLU in one pass, as a convolution of each channel alone."""
        deviations = abs(norm.new_deviations) + 1e-6
        peaks = np.maximum(norm.new_means + DEVIATIONS * deviations, deviations)
        steps = equalised(peaks / 255, following)
        levels = np.copysign(TOP_WEIGHT, norm.gains)[:, None, None]
        units = deviations / norm.deviations * source.steps / TOP_WEIGHT
        bias = norm(np.zeros(1)) / units
        name = self._convolution(source, levels, bias, units / steps, 0, group=len(steps))
        return Bytes(name, np.maximum(norm(source.samples), 0), steps, 0)

    def _convolution(
        self,
        source: Bytes,
        levels: np.ndarray,
        bias: np.ndarray,
        gains: np.ndarray,
        zero: int,
        **attributes: Any,
    ) -> str:
        """Bytes of `gains × (levels ∗ source + bias) + zero`."""
        return self.node(
            "QLinearConv",
            *(source.name, ONE, np.uint8(source.zero)),
            *(levels.astype(np.int8), gains.astype(np.float32), np.int8(0)),
            *(ONE, np.uint8(zero), np.rint(bias).clip(-(2**30), 2**30).astype(np.int32)),
            domain=RUNTIME,
            channels_last=1,
            **attributes,
        )

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == float else array
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"c{len(self.constants)}")
        return self.constants[key].name
