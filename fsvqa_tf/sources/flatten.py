"""Turns a row that holds other rows into flat ones, each with one photo's question."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from fsvqa_tf.sources.cells import unspelled
from fsvqa_tf.sources.columns import ANSWER_FIELDS, Columns, Named, find_columns, plain

Record = dict[str, Any]
Records = Iterable[tuple[str, Record | str]]
"""Each row after its place, "train.csv, row 7": as its file has it, or why it cannot be read."""

HOLDERS = re.compile("conversations?|messages|chat|dialog(?:ue)?|prompt|completion|qa(?:s|pairs)?")
"""The headings of cells that spell out a chat or other rows."""
_PHOTO_TAG = re.compile(r"(?:Picture [0-9]+: *)?<img>(.*?)</img>|<\|?image(?:[ _]?[0-9]+)?\|?>")


class Flat(NamedTuple):
    """A row that holds no other rows."""

    record: Record
    outer_id: Any = None
    """The id of the row that held this one, which other questions may share."""
    fault: str = ""


def flatten(record: Record, named: Named) -> list[Flat]:
    """What a row holds inherits its other cells. A row that holds no rows stands for itself."""
    columns = find_columns(tuple(record), named)
    if columns.has_answers and not columns.missing:
        heading = columns.fields["question"][0]
        if isinstance(record[heading], str) and plain(heading) != "questions":
            return [Flat(record)]
    if record.get("active") is False and "question" in columns.missing:
        return []  # RSVQA lists the other splits' rows as stubs.
    try:
        inner, holders = _inner_rows(record, columns, named)
    except ValueError as error:
        return [Flat(record, fault=str(error))]
    if not inner and any(
        cell == [] and _lists_questions(key, columns) for key, cell in record.items()
    ):
        return []  # a photo that nobody asked about
    if not inner:
        return [Flat(_lifted(record, columns))]
    ids = columns.fields.get("id", ())
    outer = {key: value for key, value in record.items() if key not in holders and key not in ids}
    outer_id = record[ids[0]] if ids and ids[0] not in holders else None
    merged = ((outer | row.record, row) for row in inner)
    return [
        Flat(_lifted(cells, find_columns(tuple(cells), named)), row.outer_id or outer_id, row.fault)
        for cells, row in merged
    ]


def _lists_questions(heading: str, columns: Columns) -> bool:
    if "question" in columns.fields:
        return heading in columns.fields["question"]
    return HOLDERS.fullmatch(plain(heading)) is not None


def _inner_rows(record: Record, columns: Columns, named: Named) -> tuple[list[Flat], set[str]]:
    """The rows inside a row, and the headings that held them."""
    headings = columns.fields.get("question", ())
    asked = record[headings[0]] if headings else None
    if headings and plain(headings[0]) == "questions":
        asked = unspelled(asked)
    simple = bool(headings) and not isinstance(asked, list | dict)
    if simple and columns.has_answers:
        return [], set()
    if isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list):
        return [Flat(row) for row in _label_studio(record, named)], set(record) - {"id"}
    chats = {key: unspelled(record[key]) for key in record if HOLDERS.fullmatch(plain(key))}
    if chats := {key: turns for key, turns in chats.items() if _is_chat(turns)}:
        return list(_exchanges(turn for turns in chats.values() for turn in turns)), set(chats)
    if simple:
        return [], set()
    if isinstance(asked, list) and asked and not any(isinstance(q, dict) for q in asked):
        return _side_by_side(record, columns, len(asked))

    held = {key: rows for key in record if (rows := _held_rows(record[key], named))}
    # A photo's captions or words may look like questions, but they have no answers.
    answered = {
        k: rows for k, rows in held.items() if any(_columns(r, named).has_answers for r in rows)
    }
    return [row for rows in (answered or held).values() for row in rows], set(held)


def _columns(row: Flat, named: Named) -> Columns:
    return find_columns(tuple(row.record), named)


def _objects(value: Any) -> list[Record]:
    return [
        item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)
    ]


def _held_rows(value: Any, named: Named) -> list[Flat]:
    if isinstance(value, str) and value.startswith("[{"):
        value = unspelled(value)
    rows = [row for item in _objects(value) for row in flatten(item, named)]
    return rows if any(r.fault or "question" in _columns(r, named).fields for r in rows) else []


def _lifted(record: Record, columns: Columns) -> Record:
    """A row that lacks its photo or its answer may keep it one object down."""
    if columns.has_answers and not columns.missing:
        return record
    lifted = dict(record)
    for key, value in record.items():
        wraps = key not in columns.used or plain(key) == "output"
        if isinstance(value, dict) and wraps and not plain(key).startswith("pred"):
            lifted = {name: cell for name, cell in value.items() if name != "id"} | lifted
    return lifted


def _side_by_side(record: Record, columns: Columns, count: int) -> tuple[list[Flat], set[str]]:
    """A list of questions, with lists of their answers and so on beside it."""
    lists = {}
    for field, headings in columns.fields.items():
        for heading in headings if field != "image" else ():
            cells = unspelled(record[heading])
            if field == "choices" and not (isinstance(cells, list) and list in map(type, cells)):
                continue
            if isinstance(cells, list) and len(cells) == count:
                lists["answer" if plain(heading) == "answers" else heading] = cells, heading
            elif field in ANSWER_FIELDS and cells and count > 1:
                raise ValueError(f"`{heading}` needs an entry for each of the {count} questions.")
    rows = [Flat({key: cells[i] for key, (cells, _) in lists.items()}) for i in range(count)]
    return rows, {heading for _, heading in lists.values()}


def _label_studio(task: Record, named: Named) -> Iterator[Record]:
    """A row for each annotation, as Label Studio's own flat exports have."""
    done = [a for a in _objects(task["annotations"]) if not a.get("was_cancelled")]
    for number, annotation in enumerate(done or [{}]):
        results = _objects(annotation.get("result"))
        values = {str(result.get("from_name")): result.get("value") for result in results}
        known = find_columns(tuple(task["data"] | values), named)
        if len(values) == 1 and not known.has_answers and known.used.isdisjoint(values):
            values = {"answer": values.popitem()[1]}  # whatever the project calls its one control
        yield task["data"] | values | {"annotator": number}


def _is_chat(turns: Any) -> bool:
    first = turns[0] if isinstance(turns, list) and turns else None
    return isinstance(first, dict) and ("role" in first or "from" in first)


def _exchanges(turns: Iterable[Any]) -> Iterator[Flat]:
    """Each thing that the user said, with the reply, about the photo that was last shown."""
    rows: list[Record] = []
    photos: list[Any] = []
    for turn in turns:
        if not isinstance(turn, dict):
            raise ValueError(f"{turn!r:.60} is not a turn of a chat. Mend or remove it.")
        role = plain(str(turn.get("role") or turn.get("from")))
        if role in ("system", "developer"):
            continue
        text, shown = _said(turn.get("content", turn.get("value", turn.get("text"))))
        if role in ("user", "human"):
            photos = shown or photos
            if text or not shown:
                rows.append({"question": text} | ({"image": photos} if photos else {}))
        elif rows and "verbatim_answer" not in rows[-1]:
            rows[-1]["verbatim_answer"] = text
        elif rows:
            raise ValueError("the chat has two replies to one question. Keep one.")
    return map(Flat, rows)


def _said(content: Any) -> tuple[Any, list[Any]]:
    """A turn's text and photos. Its content is a text, or a list of parts."""
    texts, photos = [], []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            keys = ("image", "image_url", "url", "path")
            photos += [part[key] for key in keys if part.get(key)][:1]
            part = part.get("text")
        if part is not None:
            photos += filter(None, _PHOTO_TAG.findall(str(part)))
            texts.append(_PHOTO_TAG.sub("", str(part)).strip())
    return "\n".join(filter(None, texts)), photos
