"""Writes the results of `predict`: JSON as an evaluation server wants it, or a table."""

import json
import zlib
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from fsvqa_tf.destinations import check_file
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike, atomic
from fsvqa_tf.progress import say
from fsvqa_tf.sources.question import Question, QuestionSet
from fsvqa_tf.sources.spreadsheets import SUFFIXES, check_table_path, write_table

HEADINGS = ("file", "question", "answer", "score")
OPTIONAL_HEADINGS = ("question_id", "lessons")
MISTAKE_HEADINGS = ("file", "question", "answer", "predicted", "question_id")
VQA_TEST_DEV = {107_394: 447_793, 60_864: 244_302}  # test-dev2015 to test2015, in v2 and in v1
_SEAL_LENGTH = 34


class Result(Protocol):
    """One question's answer. It may also have `lessons`, the ids of those that decided it."""

    @property
    def answer(self) -> str:
        """Empty where the model does not know."""

    @property
    def score(self) -> float:
        """The confidence, from 0 to 1."""


class Layout(NamedTuple):
    """The two keys of each result, as a data set's evaluation server wants them."""

    question: str
    answer: str

    def key(self, question: Question) -> int | str:
        """What stands for a question in the results."""
        if self.question == "image":
            return question.image
        return str(question.id) if self.question == "questionId" else question.id

    def tells_apart(self, questions: Sequence[Question]) -> bool:
        """False where the key is the photo, and a photo has several questions."""
        return self.question != "image" or len({q.image for q in questions}) == len(questions)


LAYOUTS = {
    "vqa": Layout("question_id", "answer"),
    "gqa": Layout("questionId", "prediction"),
    "vizwiz": Layout("image", "answer"),
}


def check_results_path(path: PathLike, asked: QuestionSet, layout: str | None = None) -> None:
    """Refuse, before the slow work, whatever `write_results` would refuse after it."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        check_file(path, _is_sealed, "unedited results that `predict` wrote")
        if path.suffix.lower() in (".xls", ".xlsm", ".ods", ".tsv", ".jsonl", ".parquet"):
            raise UserError(f"Results are .json, .csv or .xlsx, not {path.suffix}. Rename {path}.")
        _layout(asked, layout)
    elif layout:
        raise UserError(f"--layout is for JSON, and {path} is a table. Drop one.")
    else:
        check_table_path(path, HEADINGS, OPTIONAL_HEADINGS)


def write_results(
    path: PathLike, asked: QuestionSet, results: Sequence[Result], layout: str | None = None
) -> None:
    """Write one result for each question: a table if `path` ends in .csv or .xlsx, else JSON.

    `layout` is "vqa", "gqa" or "vizwiz". By default the JSON suits the questions' format, and
    has a table's fields where the questions came from no file.
    """
    path = Path(path)
    check_results_path(path, asked, layout)
    if path.suffix.lower() in SUFFIXES:
        write_table(path, *_table(asked, results), OPTIONAL_HEADINGS)
        return
    if chosen := _layout(asked, layout):
        pairs = zip(asked.questions, results, strict=True)
        headings: Sequence[str] = chosen
        rows = [[chosen.key(question), result.answer] for question, result in pairs]
    else:
        headings, rows = _table(asked, results)
    body = json.dumps([dict(zip(headings, row, strict=True)) for row in rows], ensure_ascii=False)
    with atomic(path) as scratch:
        scratch.write_bytes(_sealed(body.encode()))
    if asked.format == "vqa" and (whole := VQA_TEST_DEV.get(len(rows))):
        say(
            f"These seem to be the questions of test-dev2015. VQA's server wants all {whole:,} "
            "of test2015, even for a test-dev score: predict on that file."
        )


def _table(asked: QuestionSet, results: Sequence[Result]) -> tuple[list[str], list[list[Any]]]:
    """The headings, and a row for each result."""
    rows = [
        [q.image, q.text, r.answer, round(float(r.score), 4), q.id, _lessons(r)]
        for q, r in zip(asked.questions, results, strict=True)
    ]
    shown = [True] * len(HEADINGS) + [asked.format != "folders", any(map(_lessons, results))]
    headings = list(compress(HEADINGS + OPTIONAL_HEADINGS, shown))
    return headings, [list(compress(row, shown)) for row in rows]


def _lessons(result: Result) -> str:
    return " ".join(map(str, getattr(result, "lessons", ())))


def _layout(asked: QuestionSet, name: str | None) -> Layout | None:
    if name is None:
        usual = LAYOUTS.get(asked.format, LAYOUTS["vqa"])
        if asked.format == "folders":
            return None
        return usual if usual.tells_apart(asked.questions) else LAYOUTS["vqa"]
    if name not in LAYOUTS:
        raise UserError(f"There is no layout {name!r}. Use {', '.join(LAYOUTS)}.")
    if not LAYOUTS[name].tells_apart(asked.questions):
        raise UserError(f"--layout {name} allows one question for each photo. Use --layout vqa.")
    return LAYOUTS[name]


def _sealed(body: bytes) -> bytes:
    """Add a checksum in spaces and tabs, which every JSON reader passes over.

    People's own labels have the same fields as results, and the servers allow no other field.
    """
    bits = f"{zlib.crc32(body):032b}".replace("0", " ").replace("1", "\t")
    return body + f"\n{bits}\n".encode()


def _is_sealed(path: Path) -> bool:
    """An empty file, as `mktemp` makes, has nothing to lose."""
    with path.open("rb") as file:
        if (start := file.read(1)) != b"[":
            return not start
    data = path.read_bytes()
    return data == _sealed(data[:-_SEAL_LENGTH])
