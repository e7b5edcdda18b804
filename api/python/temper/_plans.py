"""Workloads and models that are ready to be called."""

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from ctypes import Array, byref, c_int64
from typing import Any

from ._abi import WORKSPACE_ALIGNMENT, BadInputError, DLTensor, Handle, c_text, check, library
from ._table import Table
from ._tensors import CPU, Tensor, current_stream, empty, view_of
from ._values import Weight, value_of

FilePath = str | os.PathLike[str]


def in_order(names: Sequence[str], positional: Sequence[Tensor], named: Mapping[str, Tensor]) -> list[Tensor]:
    rest = names[len(positional) :]
    if len(positional) > len(names) or set(named) != set(rest):
        given = [*(f"{len(positional)} by position" for _ in positional[:1]), *named]
        raise BadInputError(f"it takes {', '.join(names)}, but was given {', '.join(given) or 'nothing'}")
    return [*positional, *(named[name] for name in rest)]


def views_of(tensors: Sequence[Tensor], owners: list[object], is_written: bool = False) -> "Array[DLTensor]":
    return (DLTensor * len(tensors))(*(view_of(tensor, owners, is_written) for tensor in tensors))


class Prepared:
    """Several threads may call it at once, and it releases the interpreter's lock meanwhile."""

    def __init__(
        self, create: Callable[..., int], source: FilePath, table: FilePath | None, **options: object
    ) -> None:
        loaded = table if table is None or isinstance(table, Table) else Table(table)
        owners: list[object] = []
        given = value_of({name: value for name, value in options.items() if value is not None}, owners)
        self._handle = Handle(library.temper_plan_free)
        check(create(loaded, c_text(source), byref(given), self._handle.place))
        self.description: dict[str, Any] = json.loads(library.temper_plan_describe(self._handle))
        self.inputs: list[str] = [port["name"] for port in self.description["inputs"]]
        self.outputs: list[str] = [port["name"] for port in self.description["outputs"]]
        # With room to align it.
        self.workspace_bytes: int = library.temper_plan_workspace_bytes(self._handle) + WORKSPACE_ALIGNMENT
        self._latest = threading.local()

    def synchronize(self, stream: int | None = None) -> None:
        """On a GPU, waits for the calls in a stream: by default, that of this thread's latest call.

        Raises BadInputError if a call met an index out of range, which the next call would do otherwise.
        """
        if stream is None:
            stream = getattr(self._latest, "stream", None)
        check(library.temper_plan_synchronize(self._handle, stream))

    def _call(
        self, inputs: list[Tensor], outputs: list[Tensor] | None, workspace: Tensor, stream: int | None
    ) -> list[Tensor]:
        owners: list[object] = []
        read = views_of(inputs, owners)
        like = inputs[0] if inputs else None
        if outputs is None:
            forms = (DLTensor * len(self.outputs))()
            check(library.temper_plan_infer(self._handle, read, len(read), forms, len(forms)))
            outputs = [empty(form, like) for form in forms]
        written = views_of(outputs, owners, is_written=True)
        if workspace is None and (device := written[0].device_type) != CPU:
            size = (c_int64 * 1)(self.workspace_bytes)
            workspace = empty(DLTensor(device_type=device, ndim=1, code=1, bits=8, shape=size), outputs[0])
        if stream is None and (current := current_stream(outputs[0])) is not None:
            stream = current.cuda_stream
        self._latest.stream = stream
        memory = (
            (None, 0)
            if workspace is None
            else aligned(view_of(workspace, owners, is_written=True), written[0])
        )
        check(library.temper_plan_call(self._handle, read, len(read), written, len(written), *memory, stream))
        return outputs


def aligned(workspace: DLTensor, output: DLTensor) -> tuple[int, int]:
    is_flat = workspace.ndim == 1 and (not workspace.strides or workspace.strides[0] == 1)
    if not is_flat or workspace.device_type != output.device_type:
        raise BadInputError("the workspace must be contiguous, with one axis, and on the outputs' device")
    start = (workspace.data or 0) + workspace.byte_offset
    skipped = -start % WORKSPACE_ALIGNMENT
    return start + skipped, max(workspace.shape[0] * workspace.bits // 8 - skipped, 0)


class Plan(Prepared):
    """One op or a chain, such as "dense {1..512}x768 3072x768 3072 then gelu".

    `weights` are copied and packed, and calls leave them out. Without a table, plevels decide.
    """

    def __init__(
        self,
        workload: str,
        table: FilePath | None = None,
        *,
        weights: Mapping[str, Tensor] | None = None,
        attributes: Mapping[str, object] | Sequence[Mapping[str, object]] | None = None,
        target: str | None = None,
        threads: int | None = None,
        no_extern: bool = False,
        cache: str | None = None,
        log_misses: FilePath | None = None,
    ) -> None:
        super().__init__(
            library.temper_plan_create,
            workload,
            table,
            weights={name: Weight(tensor) for name, tensor in (weights or {}).items()},
            attributes=attributes,
            target=target,
            threads=threads,
            no_extern=no_extern,
            cache=cache,
            log_misses=log_misses,
        )

    def __call__(
        self,
        /,
        *inputs: Tensor,
        out: Tensor = None,
        workspace: Tensor = None,
        stream: int | None = None,
        **named: Tensor,
    ) -> Tensor:
        """Gives `out`, or else a new tensor of the first input's library.

        For a workload with several outputs, both are tuples in the order of `outputs`.
        """
        has_one = len(self.outputs) == 1
        if out is not None and not has_one and not isinstance(out, tuple | list):
            raise BadInputError(f"out must be a tuple with a tensor for each of {', '.join(self.outputs)}")
        given = None if out is None else [out] if has_one else list(out)
        results = self._call(in_order(self.inputs, inputs, named), given, workspace, stream)
        return results[0] if has_one else tuple(results)


class Model(Prepared):
    """An ONNX model. Each of `dims` is a size, or for a dynamic dimension a list or a range of them."""

    def __init__(
        self,
        path: FilePath,
        table: FilePath | None = None,
        *,
        dims: Mapping[str, int | str | Sequence[int]] | None = None,
        executor: str | None = None,
        target: str | None = None,
        threads: int | None = None,
        no_extern: bool = False,
        cache: str | None = None,
        log_misses: FilePath | None = None,
    ) -> None:
        super().__init__(
            library.temper_model_load,
            path,
            table,
            dims=dims,
            executor=executor,
            target=target,
            threads=threads,
            no_extern=no_extern,
            cache=cache,
            log_misses=log_misses,
        )

    def __call__(
        self,
        inputs: Mapping[str, Tensor],
        out: Mapping[str, Tensor] | None = None,
        *,
        workspace: Tensor = None,
        stream: int | None = None,
    ) -> dict[str, Tensor]:
        """Gives every output by its name."""
        if not isinstance(inputs, Mapping):
            raise BadInputError(f"give a dict of the inputs, which are {', '.join(self.inputs)}")
        outputs = None if out is None else in_order(self.outputs, (), out)
        results = self._call(in_order(self.inputs, (), inputs), outputs, workspace, stream)
        return dict(zip(self.outputs, results, strict=True))

    def set_weight(self, name: str, weight: Tensor) -> None:
        """Copies it, and packs it again. No call may be running."""
        owners: list[object] = []
        check(library.temper_plan_set_weight(self._handle, c_text(name), byref(view_of(weight, owners))))
