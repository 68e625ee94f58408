"""How arithmetic is done on this machine: its precision, and its repeatability."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import tensorflow as tf

from fsvqa_tf.errors import UserError

POLICIES = {"float32": "float32", "float16": "mixed_float16", "bfloat16": "mixed_bfloat16"}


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
    return "bfloat16" if matrix_units and width >= 512 else "float32"


@contextmanager
def building_in(precision: str) -> Iterator[None]:
    """Layers made inside compute in this precision; their weights stay float32."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(POLICIES[precision])
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def make_repeatable() -> None:
    """For the rest of the process, the same seed gives the same weights to the last bit."""
    # This graph pass orders sums by their layers' names, which depend on what was built before.
    tf.config.optimizer.set_experimental_options({"arithmetic_optimization": False})
    if gpus():
        tf.config.experimental.enable_op_determinism()
