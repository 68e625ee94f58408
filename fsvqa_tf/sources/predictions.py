"""Reads results in any layout that `predict` writes, and pairs them with their questions."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fsvqa_tf.answers.normalise import fold
from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.sources.cells import cell_text, id_in
from fsvqa_tf.sources.columns import find_columns
from fsvqa_tf.sources.file_kinds import binary_records, is_json
from fsvqa_tf.sources.flatten import Records
from fsvqa_tf.sources.image_names import NameIndex
from fsvqa_tf.sources.json_table import too_deep
from fsvqa_tf.sources.question import QuestionSet, Row
from fsvqa_tf.sources.reading import Reading
from fsvqa_tf.sources.results import LAYOUTS, Layout
from fsvqa_tf.sources.table import delimited_records
from fsvqa_tf.sources.text_file import read_text

_RESULTS_FIRST = "Give the results first, and the questions after them."
_JSON = msgspec.json.Decoder(list[dict[str, Any]], float_hook=str)


class Prediction(NamedTuple):
    """An answer, with its question's id, or else with its photo and perhaps its text."""

    answer: str
    id: str | None = None
    image: str = ""
    text: str | None = None


def read_predictions(path: Path) -> list[Prediction]:
    """The answers in a JSON file, CSV file or workbook."""
    reading = Reading()
    if (records := binary_records(path, reading)) is not None:
        found = list(_from_table(path, records, reading.bad_rows))
    elif is_json(path, text := read_text(path)):
        found = _from_json(path, text)
    else:
        found = list(_from_table(path, delimited_records(path, text, reading), reading.bad_rows))
    raise_problems(reading.problems + reading.bad_rows)
    return found


def _from_json(path: Path, text: str) -> list[Prediction]:
    try:
        rows = _JSON.decode(text)
        if not rows:
            return []
        if layout := next((keys for keys in LAYOUTS.values() if rows[0].keys() >= {*keys}), None):
            return [_in_layout(row, layout) for row in rows]
        if "file" in rows[0]:
            return list(_from_table(path, ((path.name, row) for row in rows), []))
        reason = f"it has {', '.join(rows[0]):.100}"
    except RecursionError as error:
        raise UserError(too_deep(path)) from error
    except KeyError as error:
        reason = f"an entry lacks {error}"
    except (msgspec.DecodeError, ValueError) as error:
        reason = str(error)
    shapes = " or ".join(f'{{"{question}", "{answer}"}}' for question, answer in LAYOUTS.values())
    raise UserError(f"{path} is not a JSON list of {shapes} ({reason}). {_RESULTS_FIRST}")


def _in_layout(row: dict[str, Any], layout: Layout) -> Prediction:
    key, answer = row[layout.question], row[layout.answer]
    if not (isinstance(key, str | int) and isinstance(answer, str | int)):
        raise ValueError(f"{row!r:.80} has a value that is not one text or number")
    if layout.question == "image":
        return Prediction(str(answer), image=str(key), text=row.get("question"))
    return Prediction(str(answer), str(key))


def _from_table(path: Path, records: Records, problems: list[str]) -> Iterator[Prediction]:
    for where, record in records:
        if isinstance(record, str):
            problems.append(f"{where}: {record}")
            continue
        fields = find_columns(tuple(record)).fields
        # With no id, only the score tells results from the table of questions itself.
        if "answer" not in fields or not ("id" in fields or {"score", "file"} <= record.keys()):
            raise UserError(
                f"{path} is not a table of results, which has file, question, answer and score, "
                f"or question_id and answer. {_RESULTS_FIRST}"
            )
        names = ("answer", "id") if "id" in fields else ("answer", "image", "question")
        try:
            cells = [cell_text(record[fields[name][0]]) for name in names]
        except ValueError as error:
            raise UserError(f"{where}: {error}") from error
        yield Prediction(*cells) if "id" in fields else Prediction(cells[0], None, *cells[1:])


def align(name: str, predictions: Sequence[Prediction], asked: QuestionSet) -> list[str]:
    """The answers in the questions' order. `name` stands for the results in messages."""
    given, wanted, excused = _keys(name, predictions, asked)
    problems = []
    answers: dict[str, str] = {}
    for key, prediction in zip(given, predictions, strict=True):
        if key in answers:
            problems.append(f"{name}: question {key} is answered twice. Keep one answer.")
        answers[key] = prediction.answer
    problems += [
        f"{name}: question {key} ({question.where}) is not answered. "
        "Predict on the same question files."
        for key, question in zip(wanted, asked.questions, strict=True)
        if key not in answers
    ]
    known = {*wanted, *excused}
    problems += [
        f"{name}: question {key} was not asked. Score against the files that were predicted on."
        for key in answers
        if key not in known
    ]
    raise_problems(problems)
    return [answers[key] for key in wanted]


def _keys(
    name: str, predictions: Sequence[Prediction], asked: QuestionSet
) -> tuple[Iterable[str], list[str], list[str]]:
    """What names each prediction, each question, and each row that `skip_bad` left out."""
    if not predictions or predictions[0].id is not None:
        ids = [[str(id_in(row.id)) for row in rows] for rows in (asked.questions, asked.left_out)]
        return (str(id_in(prediction.id)) for prediction in predictions), ids[0], ids[1]
    worded = predictions[0].text is not None
    if not (worded or LAYOUTS["vizwiz"].tells_apart(asked.questions)):
        raise UserError(
            f"{name} names photos, and some have several questions. Give each its `question_id`."
        )
    files = NameIndex(dict.fromkeys(p.image for p in predictions), "result", Path(name))

    def key(image: str, text: object) -> str:
        return f"{image}, {fold(str(text))!r}" if worded else image

    def own_key(row: Row) -> str:
        found = files.find(row.image)
        image = found[0] if len(found) == 1 else row.image
        return key(image, row.text)

    given = (key(prediction.image, prediction.text) for prediction in predictions)
    return given, list(map(own_key, asked.questions)), list(map(own_key, asked.left_out))
