"""Where a JSON file keeps its rows: in a list, under one key, or keyed by id or by photo."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.columns import find_columns
from fsvqa_tf.sources.flatten import Record, Records, flatten
from fsvqa_tf.sources.image_names import has_photo_extension
from fsvqa_tf.sources.json_table import (
    ROW,
    Document,
    Lists,
    Rows,
    as_list,
    decoded,
    entries,
    peek,
    top_lists,
)
from fsvqa_tf.sources.reading import Reading

_ANY = msgspec.json.Decoder(float_hook=str)
_VALUE = msgspec.json.Decoder(dict[str, Any] | list[Any], float_hook=str)


def json_records(rows: Rows) -> Records:
    """The rows that are objects. Any other is a bad row."""
    return decoded(rows, ROW)


def document_records(path: Path, document: Document, lists: Lists, reading: Reading) -> Records:
    """The rows of a JSON file in no public data set's own format, given its `top_lists`."""
    if isinstance(document, list):
        return json_records(entries(path, document))
    if columnar := _columnar(document, reading):
        return ((f"{path.name}, entry {number}", row) for number, row in enumerate(columnar, 1))
    lists = {key: rows for key, rows in lists.items() if peek(rows[0])}
    asking = {key: row for key, rows in lists.items() if (row := _first_question(rows, reading))}
    pictured = any(_has("image", row, reading) for row in asking.values())
    if not pictured and _is_one_row(document, reading):  # JSON Lines with a single line
        return json_records([(f"{path.name}, line 1", msgspec.json.encode(document).decode())])
    if asking and not pictured and (len(asking) > 1 or has_photo_extension(next(iter(asking)))):
        return _keyed(path, document, reading)
    if len(asking) == 1:
        keys = [key for key in lists if key in asking or key == "answers"]
        listed = (row for key in keys for row in entries(path, lists[key]))
        photos = [] if "images" in asking else lists.get("images", [])
        return with_file_names(json_records(listed), photos)

    objects = [key for key, value in document.items() if memoryview(value)[:1] == b"{"]
    if not asking:
        holders = [key for key in objects if _first_question([document[key]], reading)]
        if len(holders) == 1 and not has_photo_extension(holders[0]):
            inner = msgspec.json.decode(document[holders[0]], type=dict[str, Raw])
            if not _is_one_row(inner, reading):
                return document_records(path, inner, top_lists(inner), reading)
        if holders or (len(objects) == len(document)):
            return _keyed(path, {key: document[key] for key in objects}, reading)
        if lists:  # Its headings are unknown, or it answers another file's questions.
            return json_records(entries(path, max(lists.values(), key=len)))
    raise UserError(
        f"{path} must hold one list of questions, and has {len(asking)} under its keys "
        f"({', '.join(document):.80}). Write a list of objects with `image`, `question` "
        "and `answer`."
    )


def _columnar(document: dict[str, Raw], reading: Reading) -> list[Record]:
    """The rows of a table that pandas wrote column by column, or with its headings apart."""
    if document.keys() - {"index"} == {"columns", "data"}:
        headings, rows = (_ANY.decode(document[key]) for key in ("columns", "data"))
        if not all(isinstance(cells, list) for cells in (headings, rows)):
            return []
        whole = all(isinstance(row, list) and len(row) == len(headings) for row in rows)
        return [dict(zip(map(str, headings), row, strict=True)) for row in rows] if whole else []
    found = find_columns(tuple(document), reading.named)
    if found.missing:
        return []
    values = {heading: _ANY.decode(value) for heading, value in document.items()}
    columns = {h: dict(enumerate(v)) if isinstance(v, list) else v for h, v in values.items()}
    asked = columns[found.fields["question"][0]]
    if not all(
        isinstance(c, dict) and c.keys() == asked.keys() for c in (asked, *columns.values())
    ):
        return []
    if any(isinstance(cell, dict) for cell in asked.values()):
        return []
    return [{heading: cells[key] for heading, cells in columns.items()} for key in asked]


def with_file_names(records: Records, photos: list[Raw]) -> Records:
    """As in COCO, a list of photos beside the questions may give each `image_id` its file."""
    files = {}
    for photo in map(peek, photos):
        fields = find_columns(tuple(photo)).fields
        if "image" in fields:
            files[str(photo.get("id", photo.get("image_id")))] = photo[fields["image"][0]]
    for where, record in records:
        if not isinstance(record, str) and (file := files.get(str(record.get("image_id", "")))):
            yield where, record | {"image_id": file}
        else:
            yield where, record


def _has(field: str, row: Record | dict[str, Raw], reading: Reading) -> bool:
    return field in find_columns(tuple(row), reading.named).fields


def _is_one_row(document: dict[str, Raw], reading: Reading) -> bool:
    """Whether an object names its own photo or question, and so is no mere holder of rows."""
    fields = find_columns(tuple(document), reading.named).fields
    own = [heading for field in ("image", "question") for heading in fields.get(field, ())]
    holds = any(peek(row) for key in own for row in (document[key], *as_list(document[key])[:1]))
    return (bool(own) and not holds) or not {"messages", "conversations"}.isdisjoint(document)


def _first_question(rows: list[Raw], reading: Reading) -> Record | None:
    flat = (row.record for raw in rows for row in flatten(peek(raw), reading.named))
    return next((row for row in flat if _has("question", row, reading)), None)


def _keyed(path: Path, document: dict[str, Raw], reading: Reading) -> Records:
    """A key is a photo's name if it looks like one or has a list under it, and otherwise an id."""
    for key, raw in document.items():
        for where, value in decoded([(f"{path.name}, key {key}", raw)], _VALUE):
            if isinstance(value, str):
                yield where, value
            elif isinstance(value, list):
                yield where, {"image": key, "rows": value}
            elif has_photo_extension(key) and not _has("image", value, reading):
                yield where, {"image": key, **value}
            elif value.get("image") == "image.png" and "choices" in value and len(document) > 1:
                yield where, {"id": key, **value, "image": f"{key}/image.png"}  # ScienceQA
            else:
                yield where, value if _has("id", value, reading) else {"id": key, **value}
