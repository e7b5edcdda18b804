"""Builds small ONNX models, and reads what `temper import` makes of them."""

import json
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def node(text, **attributes):
    """`y, z = Op(a, b)`. The op may have a domain before it."""
    outputs, op, inputs = re.fullmatch(r"(.*) = ([\w.]+)\((.*)\)", text).groups()
    domain, _, op = op.rpartition(".")
    inputs = [name.strip() for name in inputs.split(",")] if inputs else []
    outputs = [name.strip() for name in outputs.split(",")]
    return helper.make_node(op, inputs, outputs, domain=domain, **attributes)


def nodes_of(items):
    return [node(item) if isinstance(item, str) else item for item in items]


def declared(name, shape=None, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def weights(*shape):
    return np.zeros(shape, np.float32)


def graph(nodes, inputs=(), constants=None, outputs=("y",)):
    """`inputs` are declarations, or shapes of floats by name."""
    return helper.make_graph(
        nodes_of(nodes),
        "graph",
        [declared(*item) for item in inputs.items()] if isinstance(inputs, dict) else inputs,
        [declared(output) if isinstance(output, str) else output for output in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )


def model(*parts, opset=17, functions=(), **named_parts):
    result = helper.make_model(graph(*parts, **named_parts), opset_imports=[helper.make_opsetid("", opset)])
    result.functions.extend(functions)
    return result


def function(name, inputs, outputs, nodes, opset=17):
    return helper.make_function(
        "local", name, inputs, outputs, nodes_of(nodes), [helper.make_opsetid("", opset)]
    )


@dataclass
class Imported:
    calls: Counter  # By workload.
    left_out: Counter  # By op.
    summary: str

    def calls_of(self, op):
        return sum(count for workload, count in self.calls.items() if workload.split()[0] == op)

    def nodes(self):
        """All the nodes, after a check that each went somewhere."""
        total, *parts = map(int, re.findall(r"\d+", re.search(r"\d+ nodes?:.*", self.summary)[0]))
        assert total == sum(parts) + self.left_out.total()
        return total


def run_import(temper, source, *dims, status=0):
    if isinstance(source, onnx.ModelProto):
        (temper.folder / "model.onnx").write_bytes(source.SerializeToString())
        source = "model.onnx"
    return temper("import", source, "--json", *[f"--dim={dim}" for dim in dims], status=status)


def imported(temper, source, *dims):
    result = run_import(temper, source, *dims)
    listed = json.loads(result.stdout)
    calls = Counter({item["workload"]: item["count"] for item in listed["workloads"]})
    left_out = sum((Counter({item["op"]: item["count"]}) for item in listed["left_out"]), Counter())
    found = Imported(calls, left_out, result.stderr)
    assert found.nodes() > 0
    return found


def refusal(temper, source, *dims):
    return run_import(temper, source, *dims, status=2).stderr


def run_model(temper, source, outputs=("y",), flags=(), **inputs):
    onnx.save(source, "model.onnx")
    for name, array in inputs.items():
        np.save(name, array)
    files = [f"--input={name}={name}.npy" for name in inputs]
    files += [f"--output={name}=out_{name}.npy" for name in outputs]
    temper("run", "model.onnx", *files, *flags)
    return [np.load(f"out_{name}.npy") for name in outputs]


def declared_like(name, array):
    return declared(name, array.shape, numpy_helper.from_array(array).data_type)
