"""What this process may compute on."""

import os
from contextlib import suppress
from math import ceil
from pathlib import Path

GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


def cores() -> int:
    """Those that it is bound to, or its container's quota if that is less."""
    bound = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no quota is written "max"
        quota, period = map(int, QUOTA_FILE.read_text(encoding="ascii").split())
        return min(bound, ceil(quota / period))
    return bound


def gpu() -> str | None:
    """ONNX Runtime's provider for one, if it was installed with any."""
    import onnxruntime

    return next((name for name in GPU_PROVIDERS if name in onnxruntime.get_available_providers()), None)
