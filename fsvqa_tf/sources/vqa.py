"""The official layout of VQA v1, VQA v2 and OK-VQA: questions and annotations in two files."""

from collections.abc import Iterable
from pathlib import Path
from sys import intern

import msgspec
from msgspec import Raw

from fsvqa_tf.sources.cells import id_in
from fsvqa_tf.sources.columns import find_columns
from fsvqa_tf.sources.drafts import settle
from fsvqa_tf.sources.json_layouts import with_file_names
from fsvqa_tf.sources.json_table import ROW, Lists, decode_rows, entries, peek
from fsvqa_tf.sources.question import BadRow, Question, Row
from fsvqa_tf.sources.reading import Reading
from fsvqa_tf.sources.rows import read_rows
from fsvqa_tf.sources.text_file import tidy


class Vote(msgspec.Struct, gc=False):
    answer: str


class _Asked(msgspec.Struct, gc=False):
    question_id: int | str
    image_id: int | str
    question: str
    multiple_choices: tuple[str, ...] = ()


class _Annotation(msgspec.Struct, gc=False):
    question_id: int | str
    image_id: int | str
    answers: list[Vote]
    answer_type: str = ""
    question_type: str = ""


def answers_of(votes: Iterable[Vote]) -> tuple[str, ...]:
    # VQA v2 has 6.6 million answers, but few distinct ones.
    return tuple([intern(vote.answer) for vote in votes])


def is_vqa(key: str, items: list[Raw]) -> bool:
    """Whether a top-level list is one of VQA's two, and not a table that has the same name."""
    first = peek(items[0])
    if not {"question_id", "image_id"} <= first.keys():
        return False
    if key == "annotations":
        return "question" not in first
    columns = find_columns(tuple(first))
    return key == "questions" and "question" in first and not columns.has_answers


def _with_own_fields(question: Question, own: Row) -> Row:
    if isinstance(own, BadRow):
        return msgspec.structs.replace(own, id=question.id)
    names = ("image", "photo", "choices", "answer_type", "question_type")
    filled = {name: value for name in names if (value := getattr(own, name))}
    return msgspec.structs.replace(question, **filled)


class VqaFiles:
    """Gathers any number of questions and annotations files, in any order, and joins them."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._problems, self._bad_rows = reading.problems, reading.bad_rows
        self._asked: list[tuple[str, _Asked, Row | None]] = []
        self._annotated: dict[str, Question] = {}

    def add(self, path: Path, key: str, lists: Lists) -> None:
        rows = entries(path, lists[key])
        if key == "questions":
            own = self._as_table(path, lists)
            self._asked += [
                (where, row, own.get(id_in(row.question_id)) if own else None)
                for where, row in decode_rows(rows, msgspec.json.Decoder(_Asked), self._bad_rows)
            ]
            return
        for where, row in decode_rows(rows, msgspec.json.Decoder(_Annotation), self._bad_rows):
            question = Question(
                id=row.question_id,
                image=intern(str(row.image_id)),
                text="",
                answers=answers_of(row.answers),
                answer_type=intern(row.answer_type),
                question_type=intern(row.question_type),
                where=where,
            )
            first = self._annotated.setdefault(str(question.id), question)
            if first is not question:
                self._problems.append(
                    f"{where}: question {question.id} is annotated at {first.where} too. Keep one."
                )

    def _as_table(self, path: Path, lists: Lists) -> dict[int | str, Row]:
        """The questions by id, if their file says more than VQA's do, such as its photos' names."""
        items, photos = lists["questions"], lists.get("images", [])
        if not photos and find_columns(tuple(peek(items[0]))).used <= {*_Asked.__struct_fields__}:
            return {}
        records = with_file_names(decode_rows(entries(path, items), ROW, []), photos)
        return {row.id: row for row in settle(read_rows(records, self._reading), self._reading)}

    def join(self, need_text: bool) -> list[Row]:
        # After a file or a row that could not be read, its other half is bound to be left over.
        whole = not (self._problems or self._bad_rows)
        if not self._asked and need_text:
            if self._annotated and whole:
                where = next(iter(self._annotated.values())).where.rpartition(", ")[0]
                self._problems.append(
                    f"{where} holds VQA annotations, which lack the questions' text. "
                    "Give the matching questions file with it."
                )
            return []
        if not self._asked:
            return list(self._annotated.values())

        questions: list[Row] = []
        for where, row, own in self._asked:
            image = intern(str(row.image_id))
            known = self._annotated.get(str(row.question_id)) or Question(0, image, "")
            if known.image != image:
                self._problems.append(
                    f"{where}: question {row.question_id} is about image {image}, but "
                    f"{known.where} says {known.image}. Give the files of one release and split."
                )
            choices = tuple(map(intern, row.multiple_choices))
            text = intern(tidy(row.question))  # Most are asked of several photos.
            question = msgspec.structs.replace(
                known, id=row.question_id, text=text, choices=choices, where=where
            )
            questions.append(_with_own_fields(question, own) if own else question)
        asked = {str(question.id) for question in questions}
        self._problems += [
            f"{question.where}: question {question.id} is in no questions file. "
            "Give the two files of one release and split."
            for key, question in self._annotated.items()
            if whole and key not in asked
        ]
        return questions
