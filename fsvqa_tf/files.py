"""Atomic writes and versioned JSON: what every stored format has in common."""

import glob
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fsvqa_tf.errors import UserError
from fsvqa_tf.locks import locked

PathLike = str | os.PathLike[str]
DIGEST_LENGTH = 20
ANY_DIGEST = "[0-9a-f]" * DIGEST_LENGTH  # as a glob or a regular expression
SCRATCH = ".fsvqa-partial"


@contextmanager
def scratch_for(path: Path, sweep: bool = True) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder beside `path`, which is this writer's own.

    The folder is locked while in use, which tells it from one that a killed writer left.
    Sweeping those away lists the parent, so a writer of many files calls `sweep_scratch` once
    instead.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if sweep:
        sweep_scratch(path.parent, path.name)
    with ExitStack() as stack:
        while True:  # Another writer may sweep it away in the instant before it is locked.
            folder = Path(tempfile.mkdtemp(SCRATCH, _scratch_prefix(path.name), path.parent))
            with suppress(FileNotFoundError):
                stack.enter_context(locked(folder))
            if folder.exists():
                break
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder / path.name


def _scratch_prefix(name: str) -> str:
    return f".{name[:48]}." if name else "."


def sweep_scratch(folder: Path, name: str = "") -> None:
    """Remove what killed writers left in `folder`: of one name, or of any."""
    for left in folder.glob(f"{glob.escape(_scratch_prefix(name))}*{SCRATCH}"):
        with suppress(OSError), locked(left, wait=False):
            shutil.rmtree(left)


def flush(*paths: Path) -> None:
    """Put files' contents, or folders' lists of names, on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError:
            if not path.is_dir():  # Network drives may decline to flush a folder.
                raise
        finally:
            os.close(descriptor)


def put_in_place(fresh: Path, path: Path) -> None:
    """Give a finished file or folder its name, in an order that survives a power cut."""
    flush(fresh, *fresh.rglob("*"))
    fresh.replace(path)
    flush(path.parent)


@contextmanager
def atomic(path: Path, sweep: bool = True) -> Iterator[Path]:
    """Yield a scratch path for a file, which becomes `path`, or a link's target, once whole."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not an ordinary file. Name a file to write.")
    with scratch_for(path, sweep) as fresh:
        yield fresh
        put_in_place(fresh, path)


def discard(path: Path) -> None:
    """Delete a large file, emptied first: in Google Drive's Trash it would keep its quota."""
    with suppress(FileNotFoundError):
        if path.lstat().st_nlink == 1 and not path.is_symlink():
            os.truncate(path, 0)
        path.unlink()


def read_bytes(path: Path) -> bytes:
    """The contents of a file that the user named."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def storable(text: str) -> str:
    """The text with `?` for each lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def peek_json(path: Path) -> Any:
    """The value in a file that may be anyone's; None if it is absent or no JSON."""
    try:
        return read_json(path)
    except (UserError, OSError):
        return None


def has_fields(value: Any, fields: Collection[str]) -> bool:
    return isinstance(value, dict) and all(field in value for field in fields)


def read_manifest(
    path: Path, version: int, kind: str, command: str, fields: Collection[str]
) -> dict[str, Any]:
    """Read the JSON file that describes a stored folder, refusing a newer format."""
    if not path.is_file():
        raise UserError(
            f"{path.parent} is not a finished {kind} folder: it has no {path.name}. "
            f"Check the path, or run `fsvqa {command}`."
        )
    manifest = read_json(path)
    found = manifest.get("format_version") if isinstance(manifest, dict) else None
    if isinstance(found, int) and found > version:
        raise UserError(
            f"{path.parent} has {kind} format version {found}, and this "
            f"release reads up to version {version}. Upgrade fsvqa-tf."
        )
    if not (isinstance(found, int) and has_fields(manifest, fields)):
        raise UserError(
            f"{path} was not written by `fsvqa {command}`, so {path.parent} is not a {kind} "
            "folder. Check the path."
        )
    return manifest


def digest(value: Any) -> str:
    """A short, stable name for some bytes or a JSON value."""
    if not isinstance(value, bytes):
        value = json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(value).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    """The `digest` of a file's bytes, however many."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def remembered(folder: Path, key: Any, compute: Callable[[], Any]) -> Any:
    """The JSON value stored in `folder` under `key`, computed if this is the first time."""
    path = folder / f"{digest(key)}.json"
    if not path.exists():
        write_json(path, compute())
    return read_json(path)
