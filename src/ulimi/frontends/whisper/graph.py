"""Whisper's encoder and the first step of its decoder as one ONNX graph.

Radford et al., "Robust speech recognition via large-scale weak supervision" (2022).
"""

import numpy as np
import onnx

from ulimi.frontends.whisper.builder import Builder
from ulimi.frontends.whisper.padding import MergedRows, Padding
from ulimi.frontends.whisper.spectrum import PEAK, POSITIONS, mel_filters
from ulimi.frontends.whisper.weights import Weights
from ulimi.units import Floats

_HEAD = 64  # the width of an attention head in every size of Whisper


def priming_graph(weights: Weights, quantised: bool) -> bytes:
    """The plain encoder. It gives its `frames`, and each layer's `keys{i}` and `values{i}`."""
    network = _Network(weights, quantised)
    x = network.stem()
    for layer in range(weights.encoder_layers):
        x, keys, values = network.self_attention(x, layer, None)
        x = network.feed_forward(x, f"encoder.layers.{layer}")
        network.op.output(f"keys{layer}", keys)
        network.op.output(f"values{layer}", values)
    network.op.output("frames", network.norm(x, "encoder.layer_norm"))
    return network.op.finish()


def identifying_graph(weights: Weights, padding: Padding | None, quantised: bool) -> bytes:
    """The encoder with cached padding, and the decoder's step from the start token.

    Inputs: `power` [2·T, 201], and `pooling` [1, T], the weight of each frame in the averages.
    Outputs: `frames` [T, width]; `logits` [1, languages]; the `means` over time of each encoder
    layer's normalised states; and each decoder layer's normalised state, `decoder`.
    With no `padding`, T is fixed at 30 s.
    """
    network = _Network(weights, quantised, "mel frames" if padding else 2 * POSITIONS)
    op = network.op
    pooling = op.input("pooling", np.float32, [1, "frames"])
    pooled: dict[str, list[str]] = {"means": [], "decoder": []}

    x = network.stem()
    for layer in range(weights.encoder_layers):
        x, _, _ = network.self_attention(x, layer, padding.layers[layer] if padding else None)
        x = network.feed_forward(x, f"encoder.layers.{layer}")
        pooled["means"].append(op("MatMul", pooling, network.standardise(x)))
    frames = network.norm(x, "encoder.layer_norm")
    op.output("frames", frames)

    memory = frames
    if padding:
        rest = op("Slice", op.half(padding.states), network.length, [POSITIONS], [0])
        memory = op("Concat", frames, rest, axis=0)
    tokens = weights["decoder.embed_tokens.weight"]
    first = tokens[weights.start_token] + weights["decoder.embed_positions.weight"][:1]
    x = op("Identity", first)
    for layer in range(weights.decoder_layers):
        x = network.decoder_layer(x, memory, f"decoder.layers.{layer}")
        pooled["decoder"].append(network.standardise(x))
    languages = tokens[list(weights.language_tokens.values())]
    op.output("logits", op("MatMul", network.norm(x, "decoder.layer_norm"), languages.T))

    for name, values in pooled.items():
        op.output(name, op("Concat", *values, axis=0))
    return op.finish()


class _Network:
    """Whisper's layers, written into a graph. States are [time, width]."""

    def __init__(self, weights: Weights, quantised: bool, time: int | str = "mel frames") -> None:
        self.op = Builder(quantised)
        self._weights = weights
        power = self.op.input("power", np.float32, [time, 201])
        self.length = self.op("Div", self.op("Shape", power, end=1), [2])

    def stem(self) -> str:
        op, weights = self.op, self._weights
        mel = op("Max", op("MatMul", "power", mel_filters(weights.mels)), 1e-20)
        relative = op("Max", op("Div", mel, op("ReduceMax", mel)), 1e-8)
        x = op("Add", op("Mul", op("Log", relative), 0.25 / np.log(10)), (PEAK + 4) / 4)
        x = op("Unsqueeze", op("Transpose", x), [0])
        for stride, name in enumerate(("encoder.conv1", "encoder.conv2"), start=1):
            kernel, bias = op.half(weights[f"{name}.weight"]), weights[f"{name}.bias"]
            x = op("Gelu", op("Conv", x, kernel, bias, pads=[1, 1], strides=[stride]))
        positions = op.half(weights["encoder.embed_positions.weight"])
        x = op("Transpose", op("Squeeze", x, [0]))
        return op("Add", x, op("Slice", positions, [0], self.length, [0]))

    def self_attention(self, x: str, layer: int, rows: MergedRows | None) -> tuple[str, str, str]:
        """The new states, and the keys and values as [heads, time, head width]."""
        op, name = self.op, f"encoder.layers.{layer}.self_attn"
        normed = self.norm(x, f"{name}_layer_norm")
        queries, keys, values = (
            self._heads(self._linear(normed, f"{name}.{part}_proj", bias=part != "k"))
            for part in "qkv"
        )
        if rows is not None:
            keys = op("Concat", keys, op.half(rows.keys), axis=1)
            values = op("Concat", values, op.half(rows.values), axis=1)
        scores = op("FusedMatMul", queries, keys, transB=1, alpha=_HEAD**-0.5)
        if rows is not None:
            counts = op("Gather", rows.counts(), op("Squeeze", self.length))
            weight = op("Log", op("Max", op("Cast", counts, to=onnx.TensorProto.FLOAT), 1e-12))
            widths = op("Concat", self.length, [0], axis=0)
            scores = op("Add", scores, op("Pad", weight, widths, "", [2]))
        mixed = op("Transpose", op("MatMul", op("Softmax", scores), values), perm=[1, 0, 2])
        mixed = op("Reshape", mixed, [-1, self._weights.width])
        return op("Add", x, self._linear(mixed, f"{name}.out_proj")), keys, values

    def feed_forward(self, x: str, name: str) -> str:
        op, weights = self.op, self._weights
        hidden = self._linear(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1", bias=False)
        units = op("BiasGelu", hidden, weights[f"{name}.fc1.bias"])
        return op("Add", x, self._linear(units, f"{name}.fc2"))

    def decoder_layer(self, x: str, memory: str, name: str) -> str:
        """One token's step.

        A lone token attends only to itself, so self-attention is its own value. In
        cross-attention the key and value projections move to the query's side, which spares
        projecting 1,500 states M:  softmax(q (M W_k)ᵀ) M W_v = (softmax((q W_kᵀ) Mᵀ) M) W_v.
        """
        op, weights = self.op, self._weights
        own = self._linear(self.norm(x, f"{name}.self_attn_layer_norm"), f"{name}.self_attn.v_proj")
        x = op("Add", x, self._linear(own, f"{name}.self_attn.out_proj"))

        cross = f"{name}.encoder_attn"
        query = self._heads(self._linear(self.norm(x, f"{cross}_layer_norm"), f"{cross}.q_proj"))
        key, value = (self._by_head(f"{cross}.{part}_proj.weight") for part in "kv")
        query = op("Squeeze", op("MatMul", query, op.half(key)), [1])
        scores = op("FusedMatMul", query, memory, transB=1, alpha=_HEAD**-0.5)
        mixed = op("Unsqueeze", op("MatMul", op("Softmax", scores), memory), [1])
        mixed = op("Reshape", op("MatMul", mixed, op.half(value.mT)), [1, -1])
        mixed = op("Add", mixed, weights[f"{cross}.v_proj.bias"])
        x = op("Add", x, self._linear(mixed, f"{cross}.out_proj"))
        return self.feed_forward(x, name)

    def norm(self, x: str, name: str) -> str:
        scale, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, scale, shift)

    def standardise(self, x: str) -> str:
        return self.op("LayerNormalization", x, np.ones(self._weights.width))

    def _linear(self, x: str, name: str, bias: bool = True) -> str:
        weights = self._weights
        return self.op.linear(
            x, weights[f"{name}.weight"], weights[f"{name}.bias"] if bias else None
        )

    def _heads(self, x: str) -> str:
        split = self.op("Reshape", x, [-1, self._weights.heads, _HEAD])
        return self.op("Transpose", split, perm=[1, 0, 2])

    def _by_head(self, name: str) -> Floats:
        return self._weights[name].reshape(self._weights.heads, _HEAD, -1)
