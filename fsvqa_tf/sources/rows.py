"""A table's rows as drafts of questions, whichever kind of file the table came in."""

import json
import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import msgspec

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.cells import (
    Answers,
    Lost,
    answers_in,
    cell_text,
    id_in,
    items,
    several_in,
    unspelled,
)
from fsvqa_tf.sources.columns import KEY_FIELDS, Columns, Fields, find_columns, lacks, plain
from fsvqa_tf.sources.flatten import Flat, Record, Records, flatten
from fsvqa_tf.sources.photo_cells import read_photo_cell
from fsvqa_tf.sources.question import NO_ID
from fsvqa_tf.sources.reading import Reading

_HASH = re.compile(r"(?<=[^\s#])#(?=\w)")  # as in `plum#damson`, and not `C#` or `#1`


class Draft(msgspec.Struct, gc=False):
    """A question as its own row gives it. What some cells mean depends on the other rows."""

    where: str
    fields: Fields
    id: int | str = NO_ID
    shared_id: bool = False
    """The id is that of a row which may hold several questions."""
    image: str = ""
    photo: str = ""
    text: str = ""
    answers: Answers = Answers()
    literal: bool = False
    """The answer is the text under `answer`, which is meant to hold just one."""
    numbered: tuple[str, ...] = ()
    """The cells under answer_1, answer_2 and so on."""
    single: str = ""
    """The cell under `answer`, where `answers` is filled in too."""
    choices: tuple[str, ...] = ()
    """With any blanks, since an index or a letter counts them."""
    correct: Answers | None = None
    """The cell that tells which choice is right."""
    annotator: str = ""
    answer_type: str = ""
    question_type: str = ""
    fault: str = ""
    answer_fault: str = ""
    """A fault that matters only where the answers are needed."""

    @property
    def key(self) -> str:
        """`correct`, as one text."""
        return " | ".join(self.correct.texts) if self.correct else ""


def read_rows(records: Records, reading: Reading) -> list[Draft]:
    """A draft for each question. A table that lacks a required field throughout is refused."""
    drafts: list[Draft] = []
    unread: list[str] = []
    usable = False
    lacking = ""
    headings: tuple[str, ...] = ()
    columns = find_columns(headings)
    for place, record in records:
        if isinstance(record, str):  # It keeps its place, and so the later rows keep their ids.
            drafts.append(Draft(place, {}, fault=record))
            unread.append(f"{place}: {record}")
            continue
        rows = flatten(record, reading.named)
        for number, row in enumerate(rows, 1):
            where = f"{place}, question {number}" if len(rows) > 1 else place
            if (own := tuple(row.record)) != headings:
                headings, columns = own, find_columns(own, reading.named)
                reading.headings.update(dict.fromkeys(headings))
            if row.fault or not columns.missing or columns.answers_only:
                usable = True
                drafts += _drafts(where, row, columns, reading)
                continue
            lacking = lacking or f"{where}: {lacks(columns.missing[0], row.record)}"
            fault = f"there is no `{columns.missing[0]}`. Add it, or remove the row."
            drafts.append(Draft(where, {}, fault=fault))
    if lacking and not usable:
        reading.bad_rows += unread
        raise UserError(lacking)
    return drafts


def _drafts(where: str, row: Flat, columns: Columns, reading: Reading) -> Iterator[Draft]:
    record, wide = row.record, len(columns.questions) > 1
    filled = [fields for fields in columns.questions if _asks(record, fields)] if wide else ()
    for fields in filled or columns.questions[:1]:
        draft = Draft(where, fields, fault=row.fault)
        if wide:
            draft.where += ", " + (fields.get("question") or fields.get("answer") or ("",))[0]
        draft.shared_id = wide or "id" not in fields
        if columns.repeated:
            draft.fault = f"there are two values for {columns.repeated[0]!r}. Keep one."
        try:
            draft.id = id_in(_cell(record, fields, "id") if "id" in fields else row.outer_id)
            _read_question(draft, record, reading)
        except ValueError as error:
            draft.fault = draft.fault or str(error)
        try:
            _read_answers(draft, record, reading)
        except ValueError as error:
            draft.answer_fault = str(error)
        yield draft


def _asks(record: Record, fields: Fields) -> bool:
    cells = (record[h] for field in ("question", "answer") for h in fields.get(field, ()))
    return any(map(_filled, cells))


def _filled(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())


def _cell(record: Record, fields: Fields, field: str) -> Any:
    """A field's cell, or the list of its cells where it has several columns."""
    if not (headings := fields.get(field)):
        return None
    return record[headings[0]] if len(headings) == 1 else [record[h] for h in headings]


def _read_question(draft: Draft, record: Record, reading: Reading) -> None:
    fields = draft.fields
    draft.image, draft.photo = read_photo_cell(_cell(record, fields, "image"), reading)
    text = _cell(record, fields, "question")
    if isinstance(text, dict) and len(typed := answers_in(text).texts) == 1:
        text = typed[0]  # The annotator typed it, and the tool wrapped it.
    draft.text = cell_text(text)
    if isinstance(record.get("input"), str) and fields.get("question") == ("instruction",):
        draft.text = cell_text(f"{draft.text}\n{record['input']}")  # Alpaca's two halves
    for kind in ("answer_type", "question_type"):
        if kind in fields:
            setattr(draft, kind, _kind(_cell(record, fields, kind)))
    if "annotator" in fields:
        draft.annotator = str(_cell(record, fields, "annotator"))
    if "choices" in fields:
        draft.choices = _choices(_cell(record, fields, "choices"))


def _kind(cell: Any) -> str:
    return ", ".join(map(cell_text, cell)) if isinstance(cell, list) else cell_text(cell)


def _choices(cell: Any) -> tuple[str, ...]:
    """A list, a dict from letter to choice, or a dict with the list under `text`."""
    entries = items(cell)
    if isinstance(cell, str) and entries == [cell_text(cell)]:
        entries = _run_together(entries[0])
    if len(entries) == 1 and isinstance(only := entries[0], dict):
        listed = only.get("text")
        entries = listed if isinstance(listed, list) else [only[key] for key in sorted(only)]
    texts = [cell_text(e.get("text", e) if isinstance(e, dict) else e) for e in entries]
    while texts and not texts[-1]:
        texts.pop()
    return tuple(texts)


def _run_together(cell: str) -> list[str]:
    """One choice is no choice: they are lettered, on lines of their own, or between commas."""
    start, *pieces = re.split(r"(?:^|[\s,]+)\(?([A-Ja-j])[.):]\s+", cell)
    letters = "".join(pieces[::2]).lower()
    if not start and len(letters) > 1 and "abcdefghij".startswith(letters):
        return pieces[1::2]
    return cell.split("\n" if "\n" in cell else ",")


def _read_answers(draft: Draft, record: Record, reading: Reading) -> None:
    fields = draft.fields

    def cell(field: str) -> Any:
        return _cell(record, fields, field)

    if key := next(filter(fields.__contains__, KEY_FIELDS), None):
        correct = answers_in(cell(key))
        draft.correct = correct if correct.texts else None
    if "numbered" in fields:
        cells = (answers_in(unspelled(record[heading])).texts for heading in fields["numbered"])
        draft.numbered = tuple(text for texts in cells for text in texts or ("",))
    if "verbatim" in fields:
        typed = cell("verbatim")
        draft.answers = answers_in(str(typed) if isinstance(typed, Lost) else cell_text(typed))
    elif "votes" in fields:
        draft.answers = Answers(several_in(cell("votes")).texts)
    elif "answers" in fields:
        draft.answers = several_in(cell("answers"))
    if "answer" in fields and not draft.answers.texts:
        draft.answers = answers_in(unspelled(cell("answer")))
        draft.literal = draft.answers.texts == (str(cell("answer")).strip(),)
    elif "answer" in fields and isinstance(single := cell("answer"), str | int):
        draft.single = cell_text(single)
    if "weights" in fields and any(map(_filled, weights := items(cell("weights")))):
        _weigh(draft, weights)
    if "accepted" in fields and (more := _accepted(cell("accepted"), reading)):
        own = draft.answers
        credits = dict(zip(own.texts, own.credits or repeat(1.0), strict=False))
        credits |= dict.fromkeys(more, 1.0)
        draft.answers = Answers(tuple(credits), tuple(credits.values()))


def _weigh(draft: Draft, weights: list[Any]) -> None:
    """Weights go with a list of answers or with numbered ones. A lone `answer` has none."""
    texts, fields = draft.answers.texts, draft.fields
    if any(draft.numbered) and not draft.key and not (texts and "answers" in fields):
        numbered = tuple(filter(None, draft.numbered))
        texts = numbered if len(numbered) == len(weights) else texts + numbered
        draft.numbered, draft.literal = (), False
    elif not (draft.answers.listed or "answers" in fields) or draft.answers.credits or not texts:
        return
    if len(weights) != len(texts):
        heading = ",".join(fields.get("answers") or fields.get("numbered") or fields["answer"])
        raise ValueError(
            f"`{fields['weights'][0]}` has {len(weights)} weights for {len(texts)} answers. Give "
            f"each answer one, or leave the weights out with --columns votes={heading}."
        )
    draft.answers = answers_in({"answers": texts, "weights": weights})


def _accepted(cell: Any, reading: Reading) -> tuple[str, ...]:
    """A `#` between two words separates spellings, in a cell where nothing else does."""
    entries = items(cell)
    if isinstance(cell, str) and entries == [cell_text(cell)]:
        entries = _HASH.split(entries[0])
        if any(e[0].isdigit() for e in entries[1:]) and "accepted" not in dict(reading.named):
            raise ValueError(
                f"{cell!r:.60} may be one spelling or several. Write {json.dumps([cell]):.60} "
                "for one, or put | between several."
            )
    return answers_in(entries).texts


def heading_of(draft: Draft, *fields: str) -> str:
    """The heading of the first of these fields that a row has, without case or punctuation."""
    return next((plain(draft.fields[field][0]) for field in fields if field in draft.fields), "")
