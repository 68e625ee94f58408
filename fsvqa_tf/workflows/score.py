"""Scores a results file against the annotators' answers. Needs no TensorFlow."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec

from fsvqa_tf.answers import wups as wordnet_score
from fsvqa_tf.answers.accuracy import accuracy
from fsvqa_tf.answers.normalise import sort_items
from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import PathLike
from fsvqa_tf.sources.question import Question
from fsvqa_tf.sources.questions import read_questions
from fsvqa_tf.sources.text_file import read_text


class _Result(msgspec.Struct, gc=False):
    question_id: int | str
    answer: str | int | float


def score(
    results: PathLike | Mapping[int | str, str],
    questions: PathLike | Sequence[PathLike],
    *,
    wups: bool = False,
    per_question: bool = False,
) -> dict[str, Any]:
    """Score a results file, or a mapping from id to answer, that covers exactly the questions."""
    if isinstance(results, Mapping):
        name, pairs = "The results", list(results.items())
    else:
        name, pairs = str(results), _read_results(Path(results))
    asked = read_questions(questions, need_text=False)
    predictions = _align(name, pairs, asked.questions)
    if asked.format == "daquar":
        predictions = [sort_items(prediction) for prediction in predictions]
    return score_answers(predictions, asked.questions, wups=wups, per_question=per_question)


def score_answers(
    predictions: Sequence[str],
    questions: Sequence[Question],
    *,
    wups: bool = False,
    per_question: bool = False,
) -> dict[str, Any]:
    """The official tool's figures, in percent. A question with no type counts only overall."""
    if not questions:
        raise UserError("There are no questions to score. Check any filter on their type.")
    pairs = list(zip(predictions, [question.answers for question in questions], strict=True))
    scores = [accuracy(prediction, answers) for prediction, answers in pairs]
    report: dict[str, Any] = {
        "overall": _percent(scores),
        "perAnswerType": _by_type([question.answer_type for question in questions], scores),
        "perQuestionType": _by_type([question.question_type for question in questions], scores),
    }
    if per_question:
        report["perQuestion"] = {
            str(question.id): _percent([value])
            for question, value in zip(questions, scores, strict=True)
        }
    if wups:
        report["wups"] = {
            str(threshold): _percent([wordnet_score.wups(*pair, threshold) for pair in pairs])
            for threshold in wordnet_score.THRESHOLDS
        }
    return report


def _percent(scores: Sequence[float]) -> float:
    return round(100 * fmean(scores), 2)


def _by_type(types: Sequence[str], scores: Sequence[float]) -> dict[str, float]:
    groups = defaultdict(list)
    for kind, value in zip(types, scores, strict=True):
        groups[kind].append(value)
    return {kind: _percent(groups[kind]) for kind in sorted(groups) if kind}


def _read_results(path: Path) -> list[tuple[int | str, str]]:
    try:
        rows = msgspec.json.decode(read_text(path), type=list[_Result])
    except msgspec.DecodeError as error:
        raise UserError(
            f'{path} is not a JSON list of {{"question_id", "answer"}} ({error}). '
            "Give the results first, and the questions after them."
        ) from error
    return [(row.question_id, str(row.answer)) for row in rows]


def _align(
    name: str, pairs: Iterable[tuple[int | str, str]], questions: Sequence[Question]
) -> list[str]:
    """The answers in the questions' order. The ids 7 and "7" are the same."""
    problems = []
    answers: dict[str, str] = {}
    for question_id, answer in pairs:
        if (key := str(question_id)) in answers:
            problems.append(f"{name}: question {key} is answered twice. Keep one answer.")
        answers[key] = answer
    predictions = []
    for question in questions:
        if (prediction := answers.pop(str(question.id), None)) is None:
            problems.append(
                f"{name}: question {question.id} ({question.where}) is not answered. "
                "Predict on the same question files."
            )
        predictions.append(prediction or "")
    problems += [
        f"{name}: question {key} was not asked. Score against the files that were predicted on."
        for key in answers
    ]
    raise_problems(problems)
    return predictions
