"""JSON and JSON Lines, cut into rows that are decoded one at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from fsvqa_tf.errors import UserError

T = TypeVar("T")
Rows = Iterable[tuple[str, Raw | str]]
"""Undecoded rows, each after its place: "train.jsonl, line 7"."""

Document = dict[str, Raw] | list[Raw]
Lists = dict[str, list[Raw]]

ROW = msgspec.json.Decoder(dict[str, Any], float_hook=str)
_NAN = re.compile(r"""("(?:[^"\\]++|\\.)*+"?)|\bNaN\b""")


def without_nan(text: str) -> str:
    """Python writes pandas's blank cells as NaN, which JSON lacks."""
    return (
        _NAN.sub(lambda found: found[1] or "null", text)
        if " NaN" in text or ":NaN" in text
        else text
    )


def parse_document(path: Path, text: str) -> Document | None:
    """The top level of a JSON file, with its values left undecoded; None for JSON Lines."""
    try:
        return msgspec.json.decode(text, type=Document)
    except msgspec.DecodeError as error:
        reason = str(error)
    if path.suffix.lower() in (".jsonl", ".ndjson") or peek(text.lstrip().partition("\n")[0]):
        return None
    try:
        json.loads(text)  # Unlike msgspec, it knows the line.
    except ValueError as error:
        reason = str(error)
    raise UserError(
        f"{path} is not a JSON list or object ({reason}). Mend it there, or fetch it again if it "
        "is cut short."
    )


def too_deep(path: Path) -> str:
    """The message for JSON that exhausts the stack."""
    return (
        f"{path} has lists or objects nested too deeply to read. Check that it is the right file."
    )


def peek(row: Raw | str) -> dict[str, Any]:
    """A row's fields, to tell the format by; empty if it is no object."""
    try:
        return ROW.decode(row)
    except msgspec.DecodeError:
        return {}


def as_list(value: Raw) -> list[Raw]:
    """The undecoded items of a value; empty if it is no list."""
    try:
        return msgspec.json.decode(value, type=list[Raw])
    except msgspec.DecodeError:
        return []


def top_lists(document: Document) -> Lists:
    """The items of each list that a top-level object has under a key."""
    if isinstance(document, list):
        return {}
    return {key: items for key, value in document.items() if (items := as_list(value))}


def lines(path: Path, text: str) -> Rows:
    """The rows of JSON Lines."""
    numbered = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    return ((f"{path.name}, line {number}", line) for number, line in numbered if line.strip())


def entries(path: Path, items: list[Raw]) -> Rows:
    """The rows of a JSON list."""
    name = path.name
    return ((f"{name}, entry {number}", item) for number, item in enumerate(items, 1))


def decoded(rows: Rows, decoder: msgspec.json.Decoder[T]) -> Iterator[tuple[str, T | str]]:
    """Each row, or why the decoder refuses it."""
    for where, row in rows:
        try:
            yield where, decoder.decode(row)
        except msgspec.DecodeError as error:
            yield where, f"{error}. Mend or remove it."


def decode_rows(
    rows: Rows, decoder: msgspec.json.Decoder[T], problems: list[str]
) -> Iterator[tuple[str, T]]:
    """The good rows of a format whose rows have ids. Each of the others adds a problem."""
    for where, row in decoded(rows, decoder):
        if isinstance(row, str):
            problems.append(f"{where}: {row}")
        else:
            yield where, row
