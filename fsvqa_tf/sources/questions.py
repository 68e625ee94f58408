"""Questions from any supported file: tells the formats apart, then numbers and checks the rows."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import PathLike
from fsvqa_tf.progress import say
from fsvqa_tf.sources import cocoqa, daquar, gqa, json_table, vizwiz, vqa
from fsvqa_tf.sources.columns import matching, named_columns
from fsvqa_tf.sources.drafts import join_answers, settle
from fsvqa_tf.sources.file_kinds import binary_records, is_json
from fsvqa_tf.sources.flatten import Records
from fsvqa_tf.sources.json_layouts import document_records, json_records
from fsvqa_tf.sources.question import (
    MAX_ANSWER_CHARACTERS,
    MAX_QUESTION_CHARACTERS,
    NO_ID,
    BadRow,
    Question,
    QuestionSet,
    Row,
    named_apart,
)
from fsvqa_tf.sources.reading import Reading
from fsvqa_tf.sources.rows import Draft, read_rows
from fsvqa_tf.sources.table import delimited_records
from fsvqa_tf.sources.text_file import read_text

Questions = PathLike | Sequence[PathLike] | Sequence[Question] | QuestionSet


def read_questions(
    paths: PathLike | Sequence[PathLike],
    need_answers: bool = True,
    *,
    need_text: bool = True,
    need_photos: bool = True,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> QuestionSet:
    """Read a data set's question files, and report all their problems together.

    Without `need_text`, VQA's annotations are accepted alone, which is enough for scoring, and
    a question may be empty or of any length. Without `need_photos`, photos inside the files are
    not copied out. `columns` gives fields their headings, such as `{"answer": "Diagnosis"}`.
    `skip_bad` lists the bad rows and goes on without them.

    >>> read_questions("questions.csv").questions[0].answers
    ('zebra',)
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not given:
        raise UserError("No question file was given. Name at least one.")
    reading = Reading(named_columns(columns), encoding, need_answers, need_photos)
    files = list(dict.fromkeys(cocoqa.folder_of(Path(path)) for path in given))
    formats, rows, vqa_unread = _read_files(files, reading, need_text)

    if vqa_unread and not skip_bad:
        need_answers = False  # They may be in what could not be read.
    if need_answers and rows and not any(isinstance(r, BadRow) or r.answers for r in rows):
        reading.problems.append(_no_answers(files, formats, reading))
        need_answers = False
    questions, left_out = _check(rows, need_answers, need_text, reading.bad_rows)
    if reading.problems or not (skip_bad and questions):
        raise_problems(reading.problems + reading.bad_rows)
    if reading.bad_rows:
        say("\n  ".join(["Left out these rows:", *reading.bad_rows]))
    rule = "vqa" if formats <= {"vqa", "vizwiz"} else "plain"
    kind = formats.pop() if len(formats) == 1 else "table"
    return QuestionSet(named_apart(questions)[0], kind, rule, reading.images, left_out)


def question_set(questions: Questions, need_answers: bool, **options: Any) -> QuestionSet:
    """Questions to teach or to answer: `read_questions` with `options`, unless they are read."""
    if isinstance(questions, QuestionSet):
        return questions
    given = [questions] if isinstance(questions, str | os.PathLike) else questions
    if not (paths := [path for path in given if not isinstance(path, Question)]):
        return QuestionSet([q for q in given if isinstance(q, Question)], "table", "plain")
    read = read_questions(paths, need_answers, need_text=need_answers, **options)
    empty = [question.where for question in read.questions if not question.text.strip()]
    if len(empty) == len(read.questions):
        raise UserError(f"{empty[0]}: no question has any text. Give the questions file too.")
    if empty:
        say(f"{len(empty)} questions are empty and get an empty answer, first at {empty[0]}.")
    return read


def _read_files(
    files: list[Path], reading: Reading, need_text: bool
) -> tuple[set[str], list[Row], bool]:
    """The formats, the rows, and whether any of VQA's answers may have been unreadable."""
    vqa_files = vqa.VqaFiles(reading)
    formats = set()
    parts: dict[Path, Sequence[Row]] = {}
    tables: dict[Path, list[Draft]] = {}
    for path in files:
        earlier = len(reading.problems) + len(reading.bad_rows)
        try:
            found = _read_file(path, vqa_files, reading)
            if isinstance(found, tuple):
                kind, parts[path] = found
            else:
                kind, parts[path], tables[path] = "table", [], read_rows(found, reading)
        except UserError as error:
            reading.problems.append(str(error))
        except RecursionError:
            reading.problems.append(json_table.too_deep(path))
        else:
            formats.add(kind)
            explained = len(reading.problems) + len(reading.bad_rows) > earlier
            if not (kind == "vqa" or parts[path] or tables.get(path) or explained):
                reading.problems.append(f"{path} has no questions. Check the path.")

    for name, heading in reading.named if not reading.problems else ():
        if reading.headings and not matching(heading, reading.headings):
            reading.problems.append(
                f"--columns {name}={heading} names no column of {', '.join(map(str, tables))}. "
                f"The headings are {', '.join(reading.headings):.400}."
            )
    join_answers(tables.values(), reading)
    parts |= {path: settle(drafts, reading) for path, drafts in tables.items()}
    vqa_unread = "vqa" in formats and bool(reading.problems or reading.bad_rows)
    rows: list[Row] = [*vqa_files.join(need_text)]
    _number(parts, rows)
    rows += [row for part in parts.values() for row in part]
    return formats, rows, vqa_unread


def _read_file(
    path: Path, vqa_files: vqa.VqaFiles, reading: Reading
) -> tuple[str, Sequence[Row]] | Records:
    """A data set's format and questions, or a table's rows.

    VQA's questions go to `vqa_files`, to wait for their other half.
    """
    if path.is_dir():
        return "cocoqa", cocoqa.read_cocoqa(path, reading.encoding, reading.problems)
    if (records := binary_records(path, reading)) is not None:
        return records
    text = read_text(path, reading.encoding)
    if not text or text.isspace():
        return []
    if is_json(path, text):
        return _read_json(path, json_table.without_nan(text), vqa_files, reading)
    if daquar.is_daquar(text):
        return "daquar", daquar.read_daquar(path, text)
    return delimited_records(path, text, reading)


def _read_json(
    path: Path, text: str, vqa_files: vqa.VqaFiles, reading: Reading
) -> tuple[str, Sequence[Row]] | Records:
    document = json_table.parse_document(path, text)
    if document is None:
        return json_records(json_table.lines(path, text))
    if not document:
        return []
    lists = json_table.top_lists(document)
    if reading.named:
        return document_records(path, document, lists, reading)
    if isinstance(document, dict):
        if gqa.is_gqa(document):
            return "gqa", gqa.read_gqa(path, document, reading.bad_rows)
        if official := [key for key, items in lists.items() if vqa.is_vqa(key, items)]:
            for key in official:
                vqa_files.add(path, key, lists)
            return "vqa", []
        listed = next(iter(lists.values())) if len(lists) == 1 else []
    else:
        listed = document
    if listed and vizwiz.is_vizwiz(listed):
        return "vizwiz", vizwiz.read_vizwiz(path, listed)
    return document_records(path, document, lists, reading)


def _number(parts: dict[Path, Sequence[Row]], others: list[Row]) -> None:
    """Give questions that lack an id the free numbers from 1, whatever the order of the files."""
    if not any(row.id == NO_ID for part in parts.values() for row in part):
        return
    taken = {str(row.id) for part in (*parts.values(), others) for row in part}
    free = (number for number in count(1) if str(number) not in taken)
    for path in sorted(parts, key=lambda path: path.resolve().parts[::-1]):
        parts[path] = [
            msgspec.structs.replace(row, id=next(free)) if row.id == NO_ID else row
            for row in parts[path]
        ]


def _no_answers(files: list[Path], formats: set[str], reading: Reading) -> str:
    mend = (
        f"The headings are {', '.join(reading.headings):.400}. Add an `answer` to each, name its "
        "column with --columns answer=HEADING, or give the file of answers too"
        if reading.headings
        else f"Give the {'annotations file too' if 'vqa' in formats else 'split that has answers'}"
    )
    return f"No question in {', '.join(map(str, files))} has an answer. {mend}."


def _check(
    rows: Iterable[Row], need_answers: bool, need_text: bool, problems: list[str]
) -> tuple[list[Question], list[Row]]:
    """The good rows and the bad."""
    good: dict[str, Question] = {}
    bad: list[Row] = []
    for row in rows:
        if isinstance(row, BadRow):
            problems.append(row.problem)
        elif found := [*_problems(row, good.get(key := str(row.id)), need_answers, need_text)]:
            problems += found
        else:
            good[key] = row
            continue
        bad.append(row)
    return list(good.values()), bad


def _problems(
    question: Question, namesake: Question | None, need_answers: bool, need_text: bool
) -> Iterator[str]:
    where, answers = question.where, question.answers
    if namesake:
        yield f"{where}: the id {question.id} is also at {namesake.where}. Give each its own."
    if not question.image:
        yield f"{where}: no image is named. Fill it in, or remove the row."
    if need_text and not question.text:
        yield f"{where}: the question is empty. Fill it in, or remove the row."
    if need_text and len(question.text) > MAX_QUESTION_CHARACTERS:
        yield _too_long(where, "the question", question.text, MAX_QUESTION_CHARACTERS)
    longest = max(answers, key=len) if answers else ""
    if need_answers and not longest:
        yield f"{where}: there is no answer. Fill it in, remove the row, or give --skip-bad."
    if len(longest) > MAX_ANSWER_CHARACTERS:
        yield _too_long(where, "an answer", longest, MAX_ANSWER_CHARACTERS)


def _too_long(where: str, what: str, text: str, limit: int) -> str:
    return f"{where}: {what} has {len(text):,} characters, and the limit is {limit:,}. Shorten it."
