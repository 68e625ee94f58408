"""Atomic writes and versioned JSON: what every stored format has in common."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fsvqa_tf.errors import UserError

PathLike = str | os.PathLike[str]
DIGEST_LENGTH = 20


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` once it is whole."""
    path = path.absolute()
    scratch = path.parent / f".{path.name}.partial"
    shutil.rmtree(scratch, ignore_errors=True)  # left by a killed run
    scratch.mkdir(parents=True)
    fresh, old = scratch / path.name, scratch / f"{path.name}.old"
    try:
        yield fresh
        for file in filter(Path.is_file, [fresh, *fresh.rglob("*")]):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        if fresh.is_dir() and path.is_dir():
            path.rename(old)
        fresh.replace(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def read_manifest(path: Path, version: int, kind: str, command: str) -> dict[str, Any]:
    """Read the JSON file that describes a stored folder, refusing a newer format."""
    if not path.is_file():
        raise UserError(
            f"{path.parent} is not a finished {kind} folder: it has no {path.name}. "
            f"Check the path, or run `fsvqa {command}`."
        )
    manifest = read_json(path)
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        raise UserError(f"{path} was not written by `fsvqa {command}`. Check the path.")
    if manifest["format_version"] > version:
        raise UserError(
            f"{path.parent} has {kind} format version {manifest['format_version']}, and this "
            f"release reads up to version {version}. Upgrade fsvqa-tf."
        )
    return manifest


def digest(value: Any) -> str:
    """A short, stable name for some bytes or a JSON value."""
    if not isinstance(value, bytes):
        value = json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(value).hexdigest()[:DIGEST_LENGTH]


def remembered(folder: Path, key: Any, compute: Callable[[], Any]) -> Any:
    """The JSON value stored in `folder` under `key`, computed if this is the first time."""
    path = folder / f"{digest(key)}.json"
    if not path.exists():
        write_json(path, compute())
    return read_json(path)
