"""CAM++ (Wang et al., Interspeech 2023), rebuilt from an export's weights to run faster.

Its convolutions work on bytes, its masks are computed once a segment and not once a frame, and
overlapping windows share its 2-D head. The inputs are `x`, 1 × frames × filters, and `windows`,
the numbers of each window's frames. The output is windows × dimensions.
"""

from collections import Counter, deque
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from spkframe_plugins.frontends.network.eight_bit import (
    MIDDLE,
    ONE,
    RUNTIME,
    BatchNorm,
    Bytes,
    Convolution,
    Graph,
    equalised,
    steps_for,
)
from spkframe_plugins.frontends.network.filter_banks import FILTERS

OPERATORS = {"Conv": 225, "BatchNormalization": 56, "Sigmoid": 52}
"""How many of each an export of CAM++ has."""
BLOCKS = 12, 24, 16
"""The layers in each densely connected block."""
SEGMENT = 100
"""The 20 ms frames that share a mask."""
HEAD_ROOM, TRUNK_ROOM = 2, 3
"""A channel's range, as a multiple of its largest sample. Clipping harms more than rounding."""


class _Segments(NamedTuple):
    """Tensors that depend only on the length of the windows."""

    owners: str
    """The segment of each frame."""
    contexts: str
    """Segments × frames: weights that add a segment's mean to the mean of all."""
    frames: str
    """Their number, as a float."""


def is_campplus(export: GraphProto) -> bool:
    counts = Counter(node.op_type for node in export.node)
    return all(counts[operator] == count for operator, count in OPERATORS.items())


def rebuild(export: GraphProto, samples: np.ndarray) -> ModelProto:
    """`samples` set the ranges: items × frames × filters, each of one segment at most."""
    builder = _Builder(export)
    tensor = builder.head(samples)
    tensor = builder.time_delay(tensor)
    segments = builder.segments(tensor)
    for block, layers in enumerate(BLOCKS, 1):
        for _ in range(layers):
            tensor = builder.dense_layer(tensor, segments)
        tensor = builder.transition(tensor, is_last=block == len(BLOCKS))
    inputs = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, "frames", FILTERS]),
        helper.make_tensor_value_info("windows", TensorProto.INT64, ["count", "length"]),
    ]
    return builder.model(inputs, builder.embedding(tensor, segments))


class _Builder(Graph):
    """Each method takes the layers that it needs, in the order of the export."""

    def __init__(self, export: GraphProto) -> None:
        super().__init__()
        self.layers, self.norms = deque[Convolution](), deque[BatchNorm]()
        arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in export.initializer}
        for node in export.node:
            facts = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            known = [arrays[name] for name in node.input if name in arrays]
            if node.op_type == "Constant":
                arrays[node.output[0]] = numpy_helper.to_array(facts["value"])
            elif node.op_type == "Identity" and known:
                arrays[node.output[0]] = known[0]
            elif node.op_type == "Conv":
                weights, bias, *_ = *known, np.zeros(len(known[0]), np.float32)
                # The export's axes are frequency then time, and ours the reverse.
                shape = facts["strides"][::-1], facts["dilations"][::-1]
                self.layers.append(Convolution(weights.swapaxes(2, -1), bias, *shape))
            elif node.op_type == "BatchNormalization":
                gains, offsets, means, variances = known
                deviations = np.sqrt(variances + facts["epsilon"])
                self.norms.append(BatchNorm(gains, offsets, means, deviations))

    def head(self, samples: np.ndarray) -> Bytes:
        """The 2-D residual network: 1 × frames × frequencies × channels."""
        # The first layer costs little and rounds badly, so it stays in floating point.
        layer = self.layers.popleft()
        samples = np.maximum(layer(samples[..., None]), 0)
        steps = steps_for(samples, 0, HEAD_ROOM)
        weights, bias = layer.weights / steps[:, None, None, None], layer.bias / steps
        name = self.node("Unsqueeze", "x", [1])
        name = self.node("Conv", name, weights, bias, pads=layer.pads * 2)
        name = self.node("Transpose", self.rounded(name, 0), perm=[0, 2, 3, 1])
        tensor = Bytes(name, samples, steps, 0)
        for _ in range(4):
            tensor = self._residual(tensor)
        return self._rectified(tensor, self.layers.popleft(), HEAD_ROOM)

    def time_delay(self, source: Bytes) -> Bytes:
        """The first layer of the trunk, on each window: windows × 20 ms frames × channels."""
        items, frames, frequencies, channels = source.samples.shape
        name = self.node("Reshape", source.name, [-1, frequencies * channels])
        samples, steps = (
            source.samples.reshape(items, frames, -1),
            np.tile(source.steps, frequencies),
        )
        source = Bytes(self.node("Gather", name, "windows"), samples, steps, 0)
        layer = self.layers.popleft()
        weights = layer.weights.reshape(len(layer.weights), channels, frequencies, -1)
        layer = layer._replace(weights=weights.swapaxes(1, 2).reshape(layer.weights.shape))
        rectified = self.convolve(source, layer, layer(samples), self.norms[0].input_steps, 0)
        return rectified._replace(name=self.rounded(self.in_steps(rectified), MIDDLE), zero=MIDDLE)

    def segments(self, source: Bytes) -> _Segments:
        frames = self.node("Gather", self.node("Shape", source.name), 1)
        owners = self.node("Div", self.node("Range", 0, frames, 1), SEGMENT)
        numbers = self.node("Div", self.node("Range", 0, frames, SEGMENT), SEGMENT)
        members = self.node("Equal", self.node("Unsqueeze", numbers, [1]), owners)
        members = self.node("Cast", members, to=TensorProto.FLOAT)
        frames = self.node("Cast", frames, to=TensorProto.FLOAT)
        means = self.node("Div", members, self.node("ReduceSum", members, [1]))
        return _Segments(owners, self.node("Add", means, self.node("Reciprocal", frames)), frames)

    def dense_layer(self, source: Bytes, segments: _Segments) -> Bytes:
        """The source with more channels: a convolution of its bottleneck, under a mask."""
        narrowing, widening = self.layers.popleft(), self.layers.popleft()
        normalised = self.normalise(source, self.norms.popleft(), narrowing)
        samples = narrowing(normalised.samples)
        steps = equalised(steps_for(np.maximum(samples, 0), 0, HEAD_ROOM), widening)
        bottleneck = self.convolve(normalised, narrowing, samples, steps, 0)
        samples = widening(bottleneck.samples)
        steps = steps_for(samples, MIDDLE, TRUNK_ROOM)
        local = self.convolve(bottleneck, widening, samples, steps, MIDDLE)

        mask, mask_samples = self._mask(bottleneck, segments)
        steps = self.norms[0].input_steps[len(source.steps) :]
        mask = self.node(
            "Gather", self.node("Mul", mask, local.steps / steps), segments.owners, axis=1
        )
        masked = self.rounded(self.node("Mul", self.in_steps(local), mask), MIDDLE)
        return Bytes(
            self.node("Concat", source.name, masked, axis=2),
            np.concatenate([source.samples, samples * mask_samples], axis=2),
            np.append(source.steps, steps),
            MIDDLE,
        )

    def transition(self, source: Bytes, is_last: bool) -> Bytes:
        layer = self.layers.popleft()
        normalised = self.normalise(source, self.norms.popleft(), layer)
        if is_last:
            return self._rectified(normalised, layer, TRUNK_ROOM)
        steps = self.norms[0].input_steps
        return self.convolve(normalised, layer, layer(normalised.samples), steps, MIDDLE)

    def embedding(self, source: Bytes, segments: _Segments) -> str:
        """A linear function of each channel's mean and standard deviation over time."""
        layer, norm, values = self.layers.popleft(), self.norms.popleft(), self.in_steps(source)
        means = self.node("ReduceMean", values, axes=[1])
        lengths = self.node("ReduceL2", self.node("Sub", values, means), axes=[1])
        deviations = self.node(
            "Div", lengths, self.node("Sqrt", self.node("Sub", segments.frames, ONE))
        )
        statistics = self.node("Flatten", self.node("Concat", means, deviations, axis=2))
        weights = np.tile(source.steps, 2)[:, None] * layer.matrix * norm.gains
        return self.node("Gemm", statistics, weights, norm(layer.bias))

    def _rectified(self, source: Bytes, layer: Convolution, headroom: float) -> Bytes:
        samples = np.maximum(layer(source.samples), 0)
        return self.convolve(source, layer, samples, steps_for(samples, 0, headroom), 0)

    def _residual(self, source: Bytes) -> Bytes:
        """ReLU of the sum of two layers' output and a shortcut, which is a layer if they stride."""
        first, second = self.layers.popleft(), self.layers.popleft()
        shortcut = self.layers.popleft() if max(first.strides) > 1 else None
        hidden = self._rectified(source, first, HEAD_ROOM)
        terms = second(hidden.samples), shortcut(source.samples) if shortcut else source.samples
        total = np.maximum(terms[0] + terms[1], 0)
        # An addition takes one scale for each term, so all three share their channels' proportions.
        proportions = steps_for(total, 0, HEAD_ROOM) if shortcut else source.steps

        def scale(samples: np.ndarray, zero: int) -> np.floating:
            return np.quantile(steps_for(samples, zero, HEAD_ROOM) / proportions, 0.9)

        def term(tensor: Bytes, layer: Convolution, samples: np.ndarray) -> tuple:
            own = scale(samples, MIDDLE)
            name = self.convolve(tensor, layer, samples, own * proportions, MIDDLE).name
            return name, own, np.uint8(MIDDLE)

        long = term(hidden, second, terms[0])
        short = term(source, shortcut, terms[1]) if shortcut else (source.name, ONE, np.uint8(0))
        name = self.node("QLinearAdd", *long, *short, scale(total, 0), np.uint8(0), domain=RUNTIME)
        return Bytes(name, total, scale(total, 0) * proportions, 0)

    def _mask(self, source: Bytes, segments: _Segments) -> tuple[str, np.ndarray]:
        """The context-aware mask, windows × segments × channels, and its exact samples."""
        first, second = self.layers.popleft(), self.layers.popleft()
        name = self.node("MatMul", segments.contexts, self.in_steps(source))
        name = self.node("MatMul", name, source.steps[:, None] * first.matrix)
        name = self.node("Relu", self.node("Add", name, first.bias))
        name = self.node("Add", self.node("MatMul", name, second.matrix), second.bias)
        logits = second(np.maximum(first(2 * source.samples.mean(1, keepdims=True)), 0))
        return self.node("Sigmoid", name), (1 + np.tanh(logits / 2)) / 2
