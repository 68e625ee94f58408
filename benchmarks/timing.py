"""Runs each measurement in a process of its own, and makes a row of the table from it."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any

from fsvqa_tf.cli.main import TENSORFLOW_DEFAULTS

Row = tuple[str, str, str, float, str]  # the path, ours, the peer, the ratio, peak memory
CALL = """
import json, benchmarks.{0}
from pathlib import PosixPath
print(json.dumps(benchmarks.{0}.{1}(*{2!r})))
"""


def spawn(*command: Any, limit: float | None = None) -> dict[str, Any]:
    """The JSON that a command prints last, its seconds and its peak memory.

    With a `limit`, a command that runs past it or fails gives {}.
    """
    start, env = time.perf_counter(), {**TENSORFLOW_DEFAULTS, **os.environ}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=errors, env=env)
        timer = threading.Timer(limit or 3600, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if limit and status:
            print(f"Stopped or unsupported here: {command}", file=sys.stderr)
            return {}
        if status:
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        last = out.read().strip().rpartition("\n")[2]
    result = json.loads(last) if last.startswith("{") else {}
    print(result, f"{seconds:.0f} s", file=sys.stderr)
    peak = usage.ru_maxrss / 1e6
    return {**result, "seconds": seconds, "peak": peak, "memory": f"{peak:.1f} GB"}


def call(name: str, *arguments: Any) -> dict[str, Any]:
    return spawn(sys.executable, "-c", CALL.format(*name.split("."), arguments))


def both_modes(key: str, *command: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A peer in float32, and in its faster mode. Bfloat16 is stopped once it has lost."""
    full = spawn(*command)
    half = spawn(*command, "--bf16", limit=full["seconds"] + 5)
    return full, half if half.get(key, 0) > full[key] else full


def rates(path: str, ours: dict[str, Any], key: str, peer: float) -> Row:
    return path, f"{ours[key]:.4g}/s", f"{peer:.4g}/s", ours[key] / peer, ours["memory"]


def times(path: str, result: dict[str, Any], ours: str, peer: str) -> Row:
    ratio = result[ours] / result[peer]
    return path, f"{result[ours]:.3g} s", f"{result[peer]:.3g} s", ratio, result["memory"]


def quickest(*commands: tuple[Any, ...]) -> list[dict[str, Any]]:
    """Each command's quickest of three runs, which are taken in turn."""
    rounds = [[spawn(*command) for command in commands] for _ in range(3)]
    return [min(runs, key=lambda run: run["seconds"]) for runs in zip(*rounds, strict=True)]
