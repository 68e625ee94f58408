"""One row of a user's table as a question, whichever kind of file the table came in."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from fsvqa_tf.answers.normalise import fold
from fsvqa_tf.sources.question import Question
from fsvqa_tf.sources.text_file import tidy

NO_ID = ""

# Each field's headings, without case, spaces or punctuation. The earliest that is present wins.
HEADINGS = {
    "image": "image imagepath imagefile imagefilename imagename img imgpath imgname photo picture "
    "filename file imageid imgid",
    "question": "question questiontext query",
    "answers": "answers",
    "answer": "answer answertext label",
    "id": "questionid qid id",
    "answer_type": "answertype",
    "question_type": "questiontype",
    "choices": "choices multiplechoices options",
}

_LIST_ITEM = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?[0-9][0-9.]*+)"""
_LIST = re.compile(rf"\[(?:\s*+{_LIST_ITEM}\s*+,?)*+\s*\]")


@dataclass(frozen=True)
class Columns:
    """Where a table keeps each field."""

    fields: dict[str, int]
    annotators: list[int]
    """The columns answer_1, answer_2 and so on."""
    repeated: list[str]
    """Headings that are in use and appear twice."""

    @property
    def missing(self) -> list[str]:
        return [field for field in ("image", "question") if field not in self.fields]

    @property
    def has_answers(self) -> bool:
        return bool(self.annotators) or "answer" in self.fields or "answers" in self.fields


@lru_cache(maxsize=256)
def find_columns(headings: tuple[str, ...]) -> Columns:
    names = [re.sub(r"[\W_]", "", fold(heading)) for heading in headings]
    fields = {}
    for field, synonyms in HEADINGS.items():
        if present := [names.index(name) for name in synonyms.split() if name in names]:
            fields[field] = present[0]
    annotators = [i for i, name in enumerate(names) if re.fullmatch(r"answer[0-9]+", name)]
    repeated = [headings[i] for i in fields.values() if names.count(names[i]) > 1]
    return Columns(fields, annotators, repeated)


def read_rows(
    rows: Iterable[tuple[str, Columns, Sequence[Any]]], problems: list[str]
) -> list[Question]:
    """Questions from (where, columns, cells). A row that cannot be read adds a problem."""
    questions = []
    for where, columns, cells in rows:
        try:
            questions.append(_question(where, columns, cells))
        except ValueError as error:
            problems.append(f"{where}: {error}")
    return _unify_types(questions)


def cell_text(value: Any) -> str:
    """A single value as text. Readers keep decimals as they were typed, so "1.0" is not "1"."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int):
        return sys.intern(tidy(str(value)))
    if isinstance(value, list | dict):
        raise ValueError(f"{value!r:.60} is not one text or number. Several go under `answers`.")
    raise ValueError(
        f"a cell holds the date or time {value}, so the text that was typed is lost. "
        "Format the column as text and type it again."
    )


def _unify_types(questions: list[Question]) -> list[Question]:
    """A stray "Other" among "other" would be filtered out and scored apart, so respell it."""
    for field in ("answer_type", "question_type"):
        usual: dict[str, str] = {}
        types = Counter(getattr(question, field) for question in questions).most_common()
        spelling = {kind: usual.setdefault(fold(kind), kind) for kind, _ in types}
        if len(usual) < len(spelling):
            questions = [replace(q, **{field: spelling[getattr(q, field)]}) for q in questions]
    return questions


def _question(where: str, columns: Columns, cells: Sequence[Any]) -> Question:
    if columns.repeated:
        raise ValueError(f"there are two values for {columns.repeated[0]!r}. Keep one.")
    row = {field: cells[index] for field, index in columns.fields.items()}
    single = row.get("answer")
    answers = (
        _items(row.get("answers"))
        or _items([cells[index] for index in columns.annotators])
        or _items(single if isinstance(single, list) else [single])
    )
    name = cell_text(row.get("id"))
    # 12 in a CSV file, 12 in JSON and pandas's 12.0 are the same id, but 012 is another.
    number = re.fullmatch(r"(0|[1-9][0-9]{0,17})(?:\.0)?", name)
    return Question(
        id=int(number[1]) if number else name,
        image=cell_text(row.get("image")),
        text=cell_text(row.get("question")),
        answers=answers,
        answer_type=cell_text(row.get("answer_type")),
        question_type=cell_text(row.get("question_type")),
        choices=_items(row.get("choices")),
        where=where,
    )


def _items(value: Any) -> tuple[str, ...]:
    """The entries of a list, or of a cell that spells one. A blank is no entry."""
    if not isinstance(value, list):
        value = _split(cell_text(value))
    entries = (item.get("answer", item) if isinstance(item, dict) else item for item in value)
    return tuple(filter(None, map(cell_text, entries)))


def _split(cell: str) -> list[str]:
    """Read `a | b`, `a; b`, or a list as JSON, pandas or NumPy writes it into a cell."""
    if not cell.startswith("["):
        return re.split(r"[|;]", cell)
    mend = f'{cell:.60} is not a list of texts. Write ["a", "b"] or a | b.'
    if not _LIST.fullmatch(cell):
        raise ValueError(mend)
    try:
        items = [ast.literal_eval(i) if i[0] in "'\"" else i for i in re.findall(_LIST_ITEM, cell)]
        # JSON escapes an emoji as two halves, which Python's literals leave apart.
        return [item.encode("utf-16", "surrogatepass").decode("utf-16") for item in items]
    except (SyntaxError, ValueError) as error:
        raise ValueError(mend) from error
