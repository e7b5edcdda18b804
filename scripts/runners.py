"""Each runtime's quickest way to run a model whose sizes are open, and to keep a decoder's cache."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from racing import Tensors, onnxruntime_session, openvino_request, runtime

PAST = "past_key_values"


def present_of(past: str) -> str:
    return past.replace(PAST, "present")


class Runner(ABC):
    """Each call continues from the last one's cache, if the model has one."""

    def __init__(self) -> None:
        self.pasts: Tensors = {}

    def start(self, pasts: Tensors) -> None:
        self.pasts = pasts

    def __call__(self, inputs: Tensors) -> Any:
        """Gives the first output."""
        first, outputs = self.run(inputs | self.pasts)
        self.pasts = {name: outputs[present_of(name)] for name in self.pasts}
        return first

    @abstractmethod
    def run(self, inputs: Tensors) -> tuple[Any, Any]:
        """The first output, and all of them by name."""


class Temper(Runner):
    def __init__(self, file: Path, threads: int, table: Path | None) -> None:
        super().__init__()
        self.model = runtime("temper").Model(file, table, threads=threads, no_extern=True)

    def run(self, inputs: Tensors) -> tuple[Any, Any]:
        outputs = self.model(inputs)
        return outputs[self.model.outputs[0]], outputs


class OnnxRuntime(Runner):
    """Its outputs lie in its arena, and it reads arrays where they lie, so feeding back adds no copy."""

    def __init__(self, file: Path, threads: int) -> None:
        super().__init__()
        self.session = onnxruntime_session(file, threads)
        self.names = [port.name for port in self.session.get_outputs()]

    def run(self, inputs: Tensors) -> tuple[Any, Any]:
        outputs = self.session.run(self.names, inputs)
        return outputs[0], dict(zip(self.names, outputs, strict=True))


class OpenVino(Runner):
    """Two requests take turns, so that each reads the other's presents where they lie."""

    def __init__(self, file: Path, threads: int, only_inputs: Tensors | None = None) -> None:
        super().__init__()
        graph = runtime("openvino").Core().read_model(file)
        if only_inputs:
            graph.reshape({name: list(array.shape) for name, array in only_inputs.items()})
        self.requests = [openvino_request(graph, threads)]
        if not only_inputs:
            self.requests.append(self.requests[0].get_compiled_model().create_infer_request())
        self.names = [port.get_names() for port in graph.outputs]

    def run(self, inputs: Tensors) -> tuple[Any, Any]:
        self.requests.reverse()
        outputs = self.requests[0].infer(inputs, share_inputs=True, share_outputs=True).to_tuple()
        pairs = zip(self.names, outputs, strict=True)
        return outputs[0], {name: output for names, output in pairs for name in names}


class StatefulOpenVino(Runner):
    """The cache is a state of the request, as in Optimum's exports. It stays in f32, like the others'."""

    def __init__(self, file: Path, threads: int, empty_pasts: Tensors) -> None:
        super().__init__()
        ops = runtime("openvino.opset13")
        graph = runtime("openvino").Core().read_model(file)
        # Its attention appends in place only to a cache that is gathered by beam.
        beams = ops.parameter([-1], np.int32, name="beam_idx")
        beams.output(0).get_tensor().set_names({"beam_idx"})
        graph.add_parameters([beams])
        for name in empty_pasts:
            readers = graph.input(name).get_target_inputs()
            gathered = ops.gather(graph.input(name), beams, ops.constant(0))
            for reader in readers:
                reader.replace_source_output(gathered.output(0))
        graph.validate_nodes_and_infer_types()
        self.past_of_state = {name + present_of(name): name for name in empty_pasts}
        make_stateful = runtime("openvino._offline_transformations").apply_make_stateful_transformation
        make_stateful(graph, {name: present_of(name) for name in empty_pasts})
        batch = ops.gather(ops.shape_of(graph.input("input_ids")), ops.constant([0]), ops.constant(0))
        for op in graph.get_ops():
            if op.get_type_name() == "ReadValue":
                empty = empty_pasts[self.past_of_state[op.get_variable_id()]]
                shape = ops.concat([batch, ops.constant(np.array(empty.shape[1:]))], 0)
                op.set_arguments([ops.broadcast(ops.constant(np.zeros((), empty.dtype)), shape)])
        graph.validate_nodes_and_infer_types()
        self.request = openvino_request(graph, threads, KV_CACHE_PRECISION="f32")

    def start(self, pasts: Tensors) -> None:
        self.request.reset_state()
        for state in self.request.query_state():
            if (past := pasts[self.past_of_state[state.name]]).size:
                state.state = runtime("openvino").Tensor(past)

    def run(self, inputs: Tensors) -> tuple[Any, Any]:
        inputs = inputs | {"beam_idx": np.zeros(1, np.int32)}
        return self.request.infer(inputs, share_inputs=True, share_outputs=True)[0], {}
