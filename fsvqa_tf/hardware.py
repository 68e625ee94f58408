"""How arithmetic is done on this machine: its device, its precision and its repeatability.

Nothing here changes the process for longer than a `with` block.
"""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from fsvqa_tf.errors import UserError
from fsvqa_tf.progress import say

POLICIES = {"float32": "float32", "float16": "mixed_float16", "bfloat16": "mixed_bfloat16"}
# Processors' bfloat16 instructions, and the width of layer from which they repay the casts.
BFLOAT16_WIDTHS = {"amx_bf16": 512, "avx512_bf16": 1024}
CPU_INFO = Path("/proc/cpuinfo")
GPU_DEVICES = Path("/dev")


def gpus() -> list[tf.config.PhysicalDevice]:
    """The GPUs that TensorFlow can use, less any that the program has hidden."""
    return tf.config.get_visible_devices("GPU")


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
    flags = CPU_INFO.read_text() if CPU_INFO.exists() else ""
    gains = any(flag in flags and width >= least for flag, least in BFLOAT16_WIDTHS.items())
    return "bfloat16" if gains else "float32"


def announce(work: str, precision: str, replicas: int = 1, xla: bool = False) -> None:
    """Say where long work will run, and if the machine has a GPU that it cannot use."""
    device = "the CPU"
    if gpus():
        device = tf.config.experimental.get_device_details(gpus()[0]).get("device_name", "a GPU")
    extras = f", in {replicas} replicas" * (replicas > 1) + ", with XLA" * xla
    say(f"{work} on {device} in {precision}{extras}.")
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    usable = tf.config.list_physical_devices("GPU")
    if any(GPU_DEVICES.glob("nvidia[0-9]*")) and not (usable or hidden):
        say(
            "This machine has an NVIDIA GPU that TensorFlow cannot use. Install CUDA's libraries "
            "with fsvqa-tf's `gpu` extra, and check the driver with `nvidia-smi`."
        )


@contextmanager
def on_host() -> Iterator[None]:
    """For text, files and indices, whose small ops would otherwise alternate with a GPU's."""
    with tf.device("/CPU:0"):
        yield


@contextmanager
def building_in(precision: str) -> Iterator[None]:
    """Layers made inside compute in this precision; their weights stay float32."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(POLICIES[precision])
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """A model made and trained inside gets the same weights each time: on a CPU, to the last bit.

    Keras draws its layers' seeds from Python's generator.
    """
    python, numpy = random.getstate(), np.random.get_state()
    # This graph pass orders sums by their layers' names, which depend on what was built before.
    option = "arithmetic_optimization"
    before = tf.config.optimizer.get_experimental_options().get(option)
    random.seed(seed)
    np.random.seed(seed)
    tf.config.optimizer.set_experimental_options({option: False})
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        tf.config.optimizer.set_experimental_options({option: before})
