"""A thin way to write an ONNX graph as expressions."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ulimi.units import Floats

_CONTRIB = {"DynamicQuantizeMatMul", "BiasGelu", "FusedMatMul"}

# Without VNNI a CPU adds pairs of 8-bit products in 16 bits, which full-range weights overflow.
# Seven bits on every CPU also means that a model trained on one machine fits the next.
_WEIGHT_RANGE = 63


class Builder:
    """Values are named by strings. An operand that is not a string becomes a constant."""

    def __init__(self, quantised: bool) -> None:
        self._quantised = quantised
        self._model = helper.make_model(
            helper.make_graph([], "whisper", [], []),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
            ir_version=9,
        )
        self._graph = self._model.graph

    def input(self, name: str, dtype: type, shape: list[int | str]) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> str:
        inputs = [self._operand(operand) for operand in operands]
        name = f"{op}{len(self._graph.node)}"
        domain = "com.microsoft" if op in _CONTRIB else ""
        self._graph.node.append(helper.make_node(op, inputs, [name], domain=domain, **attributes))
        return name

    def half(self, values: Floats) -> str:
        """A float constant that is stored in half precision, as Whisper's weights were trained."""
        return self("Cast", values.astype(np.float16), to=onnx.TensorProto.FLOAT)

    def linear(self, x: str, weight: Floats, bias: Floats | None = None) -> str:
        """x · weightᵀ + bias, in integers with a scale for each output if quantised."""
        if not self._quantised:
            product = self("MatMul", x, self.half(weight.T))
            return product if bias is None else self("Add", product, bias)
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _WEIGHT_RANGE
        integers = np.rint(weight.T / scale).astype(np.int8)
        return self("DynamicQuantizeMatMul", x, integers, scale, "", "" if bias is None else bias)

    def finish(self) -> bytes:
        return bytes(self._model.SerializeToString())

    def _operand(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(
            numpy_helper.from_array(np.ascontiguousarray(array).reshape(array.shape), name)
        )
        return name
