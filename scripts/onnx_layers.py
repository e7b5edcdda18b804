"""A workload as an ONNX model on the same made-up numbers, spelt as ONNX Runtime's quantisers would spell it.

It knows the ops of the suites int8, int4 and bf16. Images with the channels last stay so at the model's
edges, where a Transpose leads to ONNX's order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from racing import Tensors, runtime

Array = NDArray[Any]

TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]
# A usual step of an 8-bit activation, and the standard deviation of uniform bytes.
ACTIVATION_SCALE, BYTE_DEVIATION = 0.02, 74


class UnknownLayerError(ValueError):
    pass


@dataclass
class Operand:
    shape: tuple[int, ...]
    dtype: str


@dataclass
class Stage:
    op: str
    operands: list[Operand]
    attributes: dict[str, str]

    def integers(self, *names: str) -> dict[str, list[int]]:
        return {
            n: [int(item) for item in self.attributes[n].split(",")] for n in names if n in self.attributes
        }

    def take(self, *dtypes: str) -> Operand | None:
        """The next operand, if it has one of those dtypes."""
        return self.operands.pop(0) if self.operands and self.operands[0].dtype in dtypes else None


def read_stage(text: str) -> Stage:
    """Of a text that is spelt as in the built-in suites."""
    op, *words = text.split()
    stage = Stage(op, [], dict(word.split("=", 1) for word in words if "=" in word))
    for shape, _, dtype in (word.partition(":") for word in words if "=" not in word):
        sizes = () if shape == "scalar" else tuple(map(int, shape.split("x")))
        stage.operands.append(Operand(sizes, dtype.partition(":")[0] or "f32"))
    return stage


def numpy_dtype(name: str) -> Any:
    if name in {"bf16", "u4"}:
        return getattr(runtime("ml_dtypes"), {"bf16": "bfloat16", "u4": "uint4"}[name])
    return {"f32": np.float32, "f16": np.float16, "i32": np.int32, "u8": np.uint8, "i8": np.int8}[name]


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, as the tensors inside a runtime do."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def packed_rows(integers: Array) -> Array:
    """Two 4-bit elements in a byte, with each row starting a new one."""
    if integers.dtype == np.uint8:
        return integers
    padded = np.pad(integers.astype(np.uint8), [(0, 0), (0, integers.shape[1] % 2)])
    return np.asarray(padded[:, ::2] | padded[:, 1::2] << 4)


class Layer:
    """The model computes in f32 where the workload has 16-bit floats, which hold its numbers exactly."""

    def __init__(self, workload: str, zero_point: int) -> None:
        self.weights: Tensors = {}  # The inputs that temper packs, by name.
        self.arguments: list[Array] = []  # Its others, in order.
        self.inputs: Tensors = {}  # Those of them that are the model's too.
        self._zero_point = zero_point
        self._random = np.random.default_rng(0)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._transposed_later: set[str] = set()
        first, *rest = map(read_stage, workload.split(" then "))
        self.dtype = first.operands[0].dtype
        self.is_convolution = "conv" in first.op
        self.may_quantize_x = "accuracy_level" in first.attributes
        reads_nhwc = first.attributes.get("layout") == "NHWC"
        self._writes_nhwc = first.attributes.get("out_layout", first.attributes.get("layout")) == "NHWC"
        if {"transpose_a", "transpose_b", "weights", "alpha"} & first.attributes.keys():
            raise UnknownLayerError(f"{workload}: its attributes have no spelling here")
        value = self._input(first.operands.pop(0), reads_nhwc)
        for stage in [first, *rest]:
            spell = getattr(self, f"_spell_{stage.op.replace('conv', 'dense')}", None)
            if spell is None:
                raise UnknownLayerError(f"{workload}: {stage.op} has no spelling here")
            value = spell(value, stage)
        self._result = self._node("Transpose", value, perm=TO_NHWC) if self._writes_nhwc else value

    def model(self, output: Array) -> bytes:
        """`output` is like temper's result."""
        onnx = runtime("onnx")

        def port(name: str, array: Array) -> Any:
            dtype = onnx.helper.np_dtype_to_tensor_dtype(widened(array).dtype)
            return onnx.helper.make_tensor_value_info(name, dtype, array.shape)

        ports = [port(name, array) for name, array in self.inputs.items()]
        graph = onnx.helper.make_graph(
            self._nodes, "layer", ports, [port(self._result, output)], self._constants
        )
        opsets = [onnx.helper.make_opsetid("", 20), onnx.helper.make_opsetid("com.microsoft", 1)]
        return bytes(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())

    def _node(self, op: str, *inputs: str | Array, **attributes: Any) -> str:
        onnx = runtime("onnx")
        names = []
        for given in inputs:
            names.append(given if isinstance(given, str) else f"constant{len(self._constants)}")
            if not isinstance(given, str):
                self._constants.append(onnx.numpy_helper.from_array(widened(given), names[-1]))
        result = f"value{len(self._nodes)}"
        further = [f"{result}_scale", f"{result}_zero_point"] if op == "DynamicQuantizeLinear" else []
        self._nodes.append(onnx.helper.make_node(op, names, [result, *further], **attributes))
        return result

    def _numbers(self, operand: Operand, deviation: float = 1) -> Array:
        ranges = {"u4": (0, 16), "u8": (0, 256), "i8": (-127, 128), "i32": (-(1 << 14), 1 << 14)}
        if operand.dtype in ranges:
            values: Array = self._random.integers(*ranges[operand.dtype], operand.shape, np.int16)
        else:
            values = np.asarray(deviation * self._random.standard_normal(operand.shape, np.float32))
        return values.astype(numpy_dtype(operand.dtype))

    def _argument(self, array: Array) -> Array:
        self.arguments.append(array)
        return array

    def _input(self, operand: Operand, is_nhwc: bool) -> str:
        name = f"input{len(self.inputs)}"
        self.inputs[name] = self._argument(aligned(self._numbers(operand)))
        if is_nhwc and operand.dtype in {"u8", "i8"}:
            self._transposed_later.add(name)
            return name
        return self._node("Transpose", name, perm=TO_NCHW) if is_nhwc else name

    def _dequantized(self, x: str, scaling: tuple[Array, Array]) -> str:
        """OpenVINO would convolve in f32 if the integers were transposed."""
        floats = self._node("DequantizeLinear", x, *scaling)
        return self._node("Transpose", floats, perm=TO_NCHW) if x in self._transposed_later else floats

    def _scales(self, operand: Operand, usual: float) -> Array:
        return np.asarray(usual * self._random.uniform(1, 1.5, operand.shape), numpy_dtype(operand.dtype))

    def _scaling(self, stage: Stage, usual: float = ACTIVATION_SCALE) -> tuple[Array, Array]:
        """The next two operands. All activations share a zero point, so a quantize undoes a dequantize."""
        del stage.operands[0]
        dtype = stage.operands.pop(0).dtype
        zero_point = np.asarray(self._zero_point - (128 if dtype == "i8" else 0), numpy_dtype(dtype))
        return self._argument(np.asarray(usual, np.float32)), self._argument(zero_point)

    def _weights(self, stage: Stage) -> tuple[Array, float]:
        """With the factor that keeps a sum as large as its terms."""
        operand = stage.operands.pop(0)
        factor = float(np.prod(operand.shape[1:]) ** -0.5)
        self.weights["w"] = self._numbers(operand, factor)
        return self.weights["w"], factor

    def _weight_scaling(self, stage: Stage, factor: float) -> tuple[Array, Array]:
        scales = self._argument(self._scales(stage.operands.pop(0), factor / BYTE_DEVIATION / 2))
        dtype = self.weights["w"].dtype
        if operand := stage.take("u8", "i8"):
            middle = self._argument(np.full(operand.shape, 128 if operand.dtype == "u8" else 0, dtype))
            return scales, np.broadcast_to(middle, scales.shape)
        return scales, np.zeros(scales.shape, dtype)

    def _bias(self, stage: Stage) -> list[Array]:
        return [self._argument(self._numbers(operand)) for operand in stage.operands]

    def _product(self, stage: Stage, *inputs: str | Array) -> str:
        if "conv" not in stage.op:
            return self._node("Gemm", *inputs, transB=1)
        group = int(stage.attributes.get("group", 1))
        return self._node("Conv", *inputs, group=group, **stage.integers("pads", "strides", "dilations"))

    def _spell_dense(self, x: str, stage: Stage) -> str:
        return self._product(stage, x, self._weights(stage)[0], *self._bias(stage))

    def _spell_quantized_dense(self, x: str, stage: Stage) -> str:
        w, factor = self._weights(stage)
        x_scaling = self._scaling(stage)
        w_scaling = self._weight_scaling(stage, factor)
        y_scaling = self._scaling(stage) if len(stage.operands) > 1 else None
        inputs: list[str | Array] = [
            self._dequantized(x, x_scaling),
            self._node("DequantizeLinear", w, *w_scaling, axis=0),
        ]
        for bias in self._bias(stage):
            unit = np.asarray(x_scaling[0] * w_scaling[0])
            zeros = np.zeros(unit.shape, np.int32)
            is_integer = bias.dtype == np.int32
            inputs.append(self._node("DequantizeLinear", bias, unit, zeros, axis=0) if is_integer else bias)
        y = self._product(stage, *inputs)
        return self._node("QuantizeLinear", y, *y_scaling) if y_scaling else y

    def _spell_dynamic_dense(self, x: str, stage: Stage) -> str:
        w, factor = self._weights(stage)
        scales, zero_points = self._weight_scaling(stage, factor)
        integers = self._node("DynamicQuantizeLinear", x)
        sums = self._node("MatMulInteger", integers, w.T.copy(), f"{integers}_zero_point", zero_points)
        floats = self._node("Cast", sums, to=runtime("onnx").TensorProto.FLOAT)
        y = self._node("Mul", floats, self._node("Mul", f"{integers}_scale", scales))
        for bias in self._bias(stage):
            y = self._node("Add", y, bias)
        return y

    def _spell_nbits_dense(self, x: str, stage: Stage) -> str:
        w, factor = self._weights(stage)
        bits = 8 if w.dtype == np.uint8 else 4
        scales = self.weights["scales"] = self._scales(stage.operands.pop(0), factor / (1 << bits - 2))
        constants = [packed_rows(w).reshape(*scales.shape, -1), scales]
        if operand := stage.take("u4", "u8"):
            self.weights["zero_points"] = self._numbers(operand)
            constants.append(packed_rows(self.weights["zero_points"]))
        attributes = {"block_size": 32} | {
            n: v[0] for n, v in stage.integers("block_size", "accuracy_level").items()
        }
        sizes = {"N": w.shape[0], "K": w.shape[1], "bits": bits}
        y = self._node("MatMulNBits", x, *constants, domain="com.microsoft", **sizes, **attributes)
        for bias in self._bias(stage):
            y = self._node("Add", y, bias)
        return y

    def _spell_dequantize_linear(self, x: str, stage: Stage) -> str:
        return self._dequantized(x, self._scaling(stage))

    def _spell_quantize_linear(self, x: str, stage: Stage) -> str:
        return self._node("QuantizeLinear", x, *self._scaling(stage, 1.7 * ACTIVATION_SCALE))

    def _spell_add(self, x: str, stage: Stage) -> str:
        return self._node("Add", x, self._input(stage.operands.pop(0), self._writes_nhwc))

    def _spell_add_quantized(self, x: str, stage: Stage) -> str:
        residual = self._input(stage.operands.pop(0), self._writes_nhwc)
        return self._node("Add", x, self._spell_dequantize_linear(residual, stage))

    def _spell_relu(self, x: str, _stage: Stage) -> str:
        return self._node("Relu", x)

    def _spell_clip(self, x: str, stage: Stage) -> str:
        ends = stage.attributes.get("min", "-inf"), stage.attributes.get("max", "inf")
        return self._node("Clip", x, *(np.asarray(end, np.float32) for end in ends))


def widened(array: Array) -> Array:
    """temper gives bf16 as uint16."""
    if array.dtype == np.uint16:
        array = array.view(numpy_dtype("bf16"))
    return array.astype(np.float32) if array.itemsize == 2 else array
