"""A workload that is ready to be called, and what it shares with a model."""

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from ctypes import Array, byref, c_size_t
from typing import Any

from ._abi import WORKSPACE_ALIGNMENT, BadInputError, DLTensor, Handle, c_text, check, library
from ._forms import CPU, View, form_of, structs_of, view_of_struct
from ._rooms import ROOMS
from ._table import Table
from ._tensors import CODES, Tensor, current_stream, empty, view_of, view_of_copy
from ._values import Weight, value_of

FilePath = str | os.PathLike[str]


def in_order(names: Sequence[str], positional: Sequence[Tensor], named: Mapping[str, Tensor]) -> list[Tensor]:
    rest = names[len(positional) :]
    if len(positional) + len(named) != len(names) or not all(map(named.__contains__, rest)):
        given = [*(f"{len(positional)} by position" for _ in positional[:1]), *named]
        raise BadInputError(f"it takes {', '.join(names)}, but was given {', '.join(given) or 'nothing'}")
    return [*positional, *map(named.__getitem__, rest)]


def views_of(tensors: Sequence[Tensor], owners: list[object], is_written: bool = False) -> list[View]:
    return [view_of(tensor, owners, is_written) for tensor in tensors]


class Inputs:
    """A call's inputs, as the library takes them."""

    def __init__(self, views: list[View]) -> None:
        self.views = views
        self.arguments = structs_of(views), len(views)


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

    def _workspace_for(self, inputs: Inputs) -> int:
        size = c_size_t()
        check(library.temper_plan_workspace_for(self._handle, *inputs.arguments, byref(size)))
        return size.value + WORKSPACE_ALIGNMENT

    def _infer(self, inputs: Inputs) -> "Array[DLTensor]":
        found = (DLTensor * len(self.outputs))()
        check(library.temper_plan_infer(self._handle, *inputs.arguments, found, len(found)))
        return found

    def _run(
        self, inputs: Inputs, written: list[View], like: Tensor, workspace: Tensor, stream: int | None
    ) -> None:
        """`like` is an output, whose library gives a GPU's workspace and stream."""
        owners: list[object] = []
        device = written[0][1].device if written else (CPU, 0)
        if workspace is None and device[0] != CPU:
            workspace = empty(form_of(device, (CODES["u"], 8, 1), (self._workspace_for(inputs),)), like)
        if stream is None and (current := current_stream(like)) is not None:
            stream = current.cuda_stream
        self._latest.stream = stream
        memory = (None, 0) if workspace is None else aligned(view_of(workspace, owners, True), device[0])
        outputs = structs_of(written), len(written)
        check(library.temper_plan_call(self._handle, *inputs.arguments, *outputs, *memory, stream))


def aligned(workspace: View, device_type: int) -> tuple[int, int]:
    start, form = workspace
    if len(form.shape) != 1 or not form.is_contiguous or form.device[0] != device_type:
        raise BadInputError("the workspace must be contiguous, with one axis, and on the outputs' device")
    skipped = -start % WORKSPACE_ALIGNMENT
    return start + skipped, max(form.shape[0] * form.dtype[1] // 8 - skipped, 0)


def new_output(inferred: DLTensor, like: Tensor) -> Tensor:
    return empty(view_of_struct(inferred)[1], like)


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
        owners: list[object] = []
        tensors = in_order(self.inputs, inputs, named)
        results = [] if out is None else [out] if has_one else list(out)
        # The outputs come first, since a write moves a PyTorch tensor that shares its memory.
        written = views_of(results, owners, is_written=True)
        views = views_of(tensors, owners)
        for i, (address, form) in enumerate(views):
            if not form.is_contiguous and stream is None and address in ROOMS:
                views[i] = view_of_copy(tensors[i], owners)  # A model's present serves as any array does.
        read = Inputs(views)
        if out is None:
            results = [new_output(each, next(iter(tensors), None)) for each in self._infer(read)]
            written = views_of(results, owners, is_written=True)
        self._run(read, written, next(iter(results), None), workspace, stream)
        return results[0] if has_one else tuple(results)
