"""How arithmetic is done on this machine: its precision, its memory and its repeatability."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import tensorflow as tf

from fsvqa_tf.errors import UserError

POLICIES = {"float32": "float32", "float16": "mixed_float16", "bfloat16": "mixed_bfloat16"}
WIDE = 512  # from this width on, a layer's time goes into its matrix products
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # glibc's malloc.h


def gpus() -> list[tf.config.PhysicalDevice]:
    return tf.config.list_physical_devices("GPU")


def choose_precision(precision: str, width: int) -> str:
    """Resolve "auto" for layers of this width. Half precision is slow where it is emulated."""
    if precision in POLICIES:
        return precision
    if precision != "auto":
        raise UserError(f"Unknown precision {precision!r}. Choose auto, {', '.join(POLICIES)}.")
    if gpus():
        details = map(tf.config.experimental.get_device_details, gpus())
        capability = min(detail.get("compute_capability", (0, 0)) for detail in details)
        return (
            "bfloat16" if capability >= (8, 0) else "float16" if capability >= (7, 0) else "float32"
        )
    cpu = Path("/proc/cpuinfo")
    matrix_units = cpu.exists() and "amx_bf16" in cpu.read_text()
    return "bfloat16" if matrix_units and width >= WIDE else "float32"


@contextmanager
def building_in(precision: str) -> Iterator[None]:
    """Layers made inside compute in this precision; their weights stay float32."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(POLICIES[precision])
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def keep_freed_memory(width: int) -> None:
    """oneDNN allocates buffers for every wide product, which glibc would return to the system and
    fault in again each time. Keeping them costs about 0.3 GB, for the rest of the process."""
    if width >= WIDE and platform.libc_ver()[0] == "glibc":
        megabytes = {M_MMAP_THRESHOLD: 32, M_TOP_PAD: 64, M_TRIM_THRESHOLD: 256}
        for option, size in megabytes.items():
            ctypes.CDLL(None).mallopt(option, size << 20)


def make_repeatable() -> None:
    """For the rest of the process, the same seed gives the same weights to the last bit."""
    # This graph pass orders sums by their layers' names, which depend on what was built before.
    tf.config.optimizer.set_experimental_options({"arithmetic_optimization": False})
    if gpus():
        tf.config.experimental.enable_op_determinism()
