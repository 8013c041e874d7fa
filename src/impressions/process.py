"""Settings of the process itself, made before any heavy library is imported."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def prepare() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if platform.libc_ver()[0] == "glibc":
        # By default every frame and activation is fresh memory from the kernel, and a fifth of the time goes there.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 1 << 30)
