"""The `fsvqa` program."""

import contextlib
import gc
import importlib
import io
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from fsvqa_tf.cli import commands
from fsvqa_tf.cli.own_layers import import_layers
from fsvqa_tf.cli.parser import parse
from fsvqa_tf.errors import UserError
from fsvqa_tf.progress import say

USER_ERROR, INTERRUPTED = 2, 130
TENSORFLOW_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # TensorFlow leaves it off without AVX-512, where it gains too.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # Otherwise the first process takes the whole card.
}


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """TensorFlow's objects last as long as the process. Searching them for garbage, as they are
    made, afterwards and at exit, would cost a short command about a second."""
    imported_before = "tensorflow" in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if not imported_before:
            gc.freeze()
        gc.enable()


@_without_collecting()
def _import_tensorflow_quietly() -> None:
    """Its first messages are written before it reads its own log level."""
    for name, value in TENSORFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    errors = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            importlib.import_module("tensorflow").get_logger().setLevel("ERROR")
    finally:
        os.dup2(errors, 2)
        os.close(errors)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Its encoding may lack λ, or a user's script.
            stream.reconfigure(errors="backslashreplace")
    # Pillow warns from 89 million pixels, which is below what phones take and below our own limit.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
    options = parse(sys.argv[1:] if arguments is None else arguments)
    command, as_json = getattr(commands, options.pop("command")), options.pop("json", False)
    if command is not commands.score:
        _import_tensorflow_quietly()
    if options.pop("repeatable", False):
        importlib.import_module("tensorflow").config.experimental.enable_op_determinism()
    try:
        with contextlib.redirect_stdout(sys.stderr):  # whatever a library prints is no result
            import_layers(options.pop("imports", []))
            value, text = command(**options)
    except (UserError, OSError) as error:
        say(f"fsvqa: {error}")
        return USER_ERROR
    except KeyboardInterrupt:
        say("fsvqa: stopped. Run the same command again to continue.")
        return INTERRUPTED
    try:
        print(json.dumps(value) if as_json else text, flush=True)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
