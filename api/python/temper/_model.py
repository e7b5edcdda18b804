"""An ONNX model that is ready to be called."""

from collections.abc import Mapping, Sequence
from ctypes import Array, byref

from ._abi import BadInputError, DLTensor, TemperError, c_text, check, library
from ._caches import Caches
from ._forms import View
from ._plans import FilePath, Inputs, Prepared, in_order, new_output, views_of
from ._rooms import Lease, Room
from ._tensors import Tensor, is_torch, struct_of, view_of, view_of_copy


class Model(Prepared):
    """An ONNX model, for every size that it allows.

    Each of `dims` narrows a dimension to a size, or to a list or a range of them. A cache that is fed back
    grows in place, unless `in_place` is false: then every output is an ordinary, new tensor.
    """

    def __init__(
        self,
        path: FilePath,
        table: FilePath | None = None,
        *,
        dims: Mapping[str, int | str | Sequence[int]] | None = None,
        in_place: bool = True,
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
            keep_past=in_place,
            executor=executor,
            target=target,
            threads=threads,
            no_extern=no_extern,
            cache=cache,
            log_misses=log_misses,
        )
        self._caches = Caches(self.description)
        self._makes_room = in_place and bool(self._caches.pasts)
        self._pasts, self._presents = set(self._caches.pasts), set(self._caches.presents)

    def __call__(
        self,
        inputs: Mapping[str, Tensor],
        out: Mapping[str, Tensor] | None = None,
        *,
        workspace: Tensor = None,
        stream: int | None = None,
    ) -> dict[str, Tensor]:
        """Gives every output by its name."""
        owners: list[object] = []
        given = self._in_order(inputs)
        if out is None:
            results = self._call(given, owners, workspace, stream)
        else:
            results = in_order(self.outputs, (), out)
            self._call_into(given, results, owners, workspace, stream)
        return dict(zip(self.outputs, results, strict=True))

    def workspace_bytes_for(self, inputs: Mapping[str, Tensor]) -> int:
        """What a `workspace` must hold for a call with inputs of these sizes."""
        owners: list[object] = []
        return self._workspace_for(self._read(self._in_order(inputs), owners, None)[0])

    def set_weight(self, name: str, weight: Tensor) -> None:
        """Copies it, and packs it again. No call may be running."""
        owners: list[object] = []
        check(library.temper_plan_set_weight(self._handle, c_text(name), byref(struct_of(weight, owners))))

    def _in_order(self, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        if not isinstance(inputs, Mapping):
            raise BadInputError(f"give a dict of the inputs, which are {', '.join(self.inputs)}")
        return in_order(self.inputs, (), inputs)

    def _read(
        self, given: list[Tensor], owners: list[object], stream: int | None
    ) -> tuple[Inputs, Room | None, int]:
        """Copies the inputs whose strides the library would refuse. Also gives the pasts' room and length."""
        views = views_of(given, owners)
        room, length = self._caches.room_of(views)
        strided = {i for i, (_, form) in enumerate(views) if not form.is_contiguous}
        if strided and (room or self._caches.have_one_capacity(views)):
            strided -= self._pasts
        if stream is None:  # PyTorch would copy in its own stream, for which another doesn't wait.
            for i in strided:
                views[i] = view_of_copy(given[i], owners)
        return Inputs(views), room, length

    def _call(
        self, given: list[Tensor], owners: list[object], workspace: Tensor, stream: int | None
    ) -> list[Tensor]:
        inputs, room, start = self._read(given, owners, stream)
        inferred, like = self._infer(inputs), next(iter(given), None)

        def run(lease: Lease | None) -> list[Tensor]:
            results, written = self._new_outputs(inferred, lease, like, owners)
            self._run(inputs, written, next(iter(results), None), workspace, stream)
            return results

        length = self._caches.grown_length(inputs.views, inferred) if self._makes_room else None
        if length is None:
            return run(None)
        if room and (lease := self._caches.extend(room, start, length, like)):
            try:
                return run(lease)
            except TemperError:
                pass  # It would have changed the past, or another input. Any other failure comes again.
        return run(self._caches.new_room(inputs.views, length, like))

    def _new_outputs(
        self, inferred: "Array[DLTensor]", lease: Lease | None, like: Tensor, owners: list[object]
    ) -> tuple[list[Tensor], list[View]]:
        tensors: dict[int, Tensor] = {}
        views: dict[int, View] = {}
        if lease:
            tensors.update(zip(self._caches.presents, lease.room.tensors(lease), strict=True))
            views.update(zip(self._caches.presents, lease.room.views(lease.length), strict=True))
        every = range(len(inferred))
        for i in every:
            if i not in tensors:
                tensors[i] = new_output(inferred[i], like)
                views[i] = view_of(tensors[i], owners, is_written=True)
        return [tensors[i] for i in every], [views[i] for i in every]

    def _call_into(
        self,
        given: list[Tensor],
        out: list[Tensor],
        owners: list[object],
        workspace: Tensor,
        stream: int | None,
    ) -> None:
        # The outputs come first, since a write moves a PyTorch tensor that shares its memory.
        written = [
            view_of(tensor, owners, is_written=i not in self._presents or is_torch(tensor))
            for i, tensor in enumerate(out)
        ]
        inputs, room, start = self._read(given, owners, stream)
        presents = [written[i] for i in self._caches.presents]
        if not self._caches.may_overwrite(presents, room, start):
            views_of(
                [out[i] for i in self._caches.presents], owners, is_written=True
            )  # Refuses read-only ones.
        self._run(inputs, written, next(iter(out), None), workspace, stream)
