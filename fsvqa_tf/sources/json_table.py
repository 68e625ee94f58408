"""JSON and JSON Lines, cut into rows that are decoded one at a time, and a user's table in them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.question import Question
from fsvqa_tf.sources.rows import Columns, find_columns, read_rows

T = TypeVar("T")
Rows = Iterable[tuple[str, Raw | str]]
"""Undecoded rows, each after its place: "train.jsonl, line 7"."""

Document = dict[str, Raw] | list[Raw]

ROW = msgspec.json.Decoder(dict[str, Any], float_hook=str)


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
    except (ValueError, RecursionError) as error:
        reason = str(error)
    raise UserError(
        f"{path} is not a JSON list or object ({reason}). Mend it there, or fetch it again if it "
        "is cut short."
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


def lines(path: Path, text: str) -> Rows:
    numbered = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    return ((f"{path.name}, line {number}", line) for number, line in numbered if line.strip())


def entries(path: Path, items: list[Raw]) -> Rows:
    name = path.name
    return ((f"{name}, entry {number}", item) for number, item in enumerate(items, 1))


def decode_rows(
    rows: Rows, decoder: msgspec.json.Decoder[T], problems: list[str]
) -> Iterator[tuple[str, T]]:
    for where, row in rows:
        try:
            yield where, decoder.decode(row)
        except msgspec.DecodeError as error:
            problems.append(f"{where}: {error}. Mend or remove it.")


def read_json_table(rows: Rows, problems: list[str]) -> list[Question]:
    def cells() -> Iterator[tuple[str, Columns, Sequence[Any]]]:
        for where, row in decode_rows(rows, ROW, problems):
            columns = find_columns(tuple(row))
            if columns.missing:
                problems.append(
                    f"{where}: there is no `{columns.missing[0]}` among the keys "
                    f"({', '.join(row):.80}). Add it."
                )
            else:
                yield where, columns, list(row.values())

    return read_rows(cells(), problems)
