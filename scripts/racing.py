"""What the scripts that race other runtimes share: the peers' settings, and the race."""

import ctypes
import importlib
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
Call = Callable[[], Any]  # Its result gives each output by its name.

# Caches and sleeping threads hardly change a call as long as this, so one makes a turn.
LONG_CALL_SECONDS = 0.1

# Linux lets a process use AMX only once it has asked, and refuses one whose stack for signals could not hold
# the tiles' 8 KiB. See Documentation/arch/x86/xstate.rst.
SIGNAL_STACK = ctypes.create_string_buffer(8192)
ARCH_PRCTL, GET_PERMITTED_STATE, TILE_DATA = 158, 0x1022, 1 << 18


def turn_off_amx() -> None:
    """Call it before any runtime is imported. ONNX Runtime has no setting for this."""
    os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_FP16")  # OpenVINO reads it too.
    stack = (ctypes.c_size_t * 3)(ctypes.addressof(SIGNAL_STACK), 0, len(SIGNAL_STACK))
    ctypes.CDLL(None).sigaltstack(stack, None)


def may_use_amx() -> bool:
    """If not, no instruction of AMX has run in this process."""
    permitted = ctypes.c_uint64()
    if platform.machine() == "x86_64":
        ctypes.CDLL(None).syscall(ARCH_PRCTL, GET_PERMITTED_STATE, ctypes.byref(permitted))
    return bool(permitted.value & TILE_DATA)


def report_amx(should_be_off: bool) -> None:
    if should_be_off and may_use_amx():
        sys.exit("AMX could not be turned off, so the peers may have used it")
    print(f"\nThe peers {'could' if may_use_amx() else 'could not'} use AMX.")


def runtime(name: str) -> Any:
    """Imports it only now, so that a process that measures one runtime's memory holds no other."""
    # These keep both from sending usage data.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module(name)


def onnxruntime_session(
    model: Path | bytes, threads: int, profile: Path | None = None, is_exact: bool = False
) -> Any:
    """All of its optimisations are on by default, the blocked layout for convolutions among them.

    Without VNNI its sums of bytes saturate, unless it `is_exact`, which is slower."""
    options = runtime("onnxruntime").SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.x64quantprecision", str(int(is_exact)))
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    return runtime("onnxruntime").InferenceSession(model, options, ["CPUExecutionProvider"])


def openvino_request(graph: Any, threads: int, **more_options: object) -> Any:
    options = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_HYPER_THREADING": True,  # Without it, it may take fewer threads than the others have.
        "ENABLE_CPU_PINNING": False,  # That would bind the thread that all three share.
    }
    compiled = runtime("openvino").Core().compile_model(graph, "CPU", options | more_options)
    return compiled.create_infer_request()


def wait_until_idle() -> None:
    """ONNX Runtime's threads spin for tens of milliseconds after a run."""
    while True:
        used = time.process_time()
        time.sleep(0.005)
        if time.process_time() - used < 0.001:
            return


def seconds_of(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(calls: dict[str, Call], rounds: int, threads: int, calls_a_turn: int = 3) -> dict[str, list[float]]:
    """Each one's time in each round. A turn of short calls begins with one that refills the caches."""
    are_long = all(seconds_of(call) > LONG_CALL_SECONDS for call in calls.values())
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    random = np.random.default_rng(0)
    for _ in range(rounds):
        for name in random.permutation(list(calls)):
            if threads > 1:
                wait_until_idle()
            turn = [seconds_of(calls[name]) for _ in range(1 if are_long else 1 + calls_a_turn)]
            seconds[name].append(statistics.median(turn[-calls_a_turn:]))
    return seconds


def speed_up(theirs: list[float], ours: list[float]) -> tuple[float, str]:
    """The median of the rounds' ratios, and its text with the sign test's 95% interval."""
    ratios = sorted(a / b for a, b in zip(theirs, ours, strict=True))
    outside = max(int((len(ratios) - 1.96 * len(ratios) ** 0.5) / 2) - 1, 0)
    middle = statistics.median(ratios)
    return middle, f"{middle:.2f} ({ratios[outside]:.2f} to {ratios[-1 - outside]:.2f})"


def difference(outputs: Any, expected: Tensors) -> float:
    """The largest error, as a share of its output's largest value. Anything but a number is infinite."""
    shares = []
    for name, want in expected.items():
        if outputs[name].shape != want.shape:
            return np.inf
        error = np.abs(outputs[name].astype(float) - want).max(initial=0)
        shares.append(error / (np.abs(want).max(initial=0) or 1))
    return float(np.nan_to_num(shares, nan=np.inf, posinf=np.inf).max())


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
