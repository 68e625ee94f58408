"""Scores a results file against the annotators' answers. Needs no TensorFlow."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fsvqa_tf.answers import wups as wordnet_score
from fsvqa_tf.answers.accuracy import accuracy, percent
from fsvqa_tf.answers.normalise import normalise, sort_items
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike
from fsvqa_tf.sources.predictions import Prediction, align, read_predictions
from fsvqa_tf.sources.question import Question, QuestionSet
from fsvqa_tf.sources.questions import read_questions
from fsvqa_tf.sources.results import MISTAKE_HEADINGS
from fsvqa_tf.sources.spreadsheets import check_table_path, write_table

CONFUSIONS = 10


def score(
    results: PathLike | Mapping[int | str, str],
    questions: PathLike | Sequence[PathLike] | QuestionSet,
    *,
    wups: bool = False,
    per_question: bool = False,
    confusions: bool = False,
    mistakes: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> dict[str, Any]:
    """Score a results file, or a mapping from id to answer, that covers exactly the questions.

    `confusions` adds the commonest pairs of a right answer and a wrong one. `mistakes` is a .csv
    or .xlsx file for every answer that earned nothing. `columns`, `encoding` and `skip_bad` are
    as in `read_questions`.

    >>> score("results.json", "questions.csv")["overall"]
    """
    if mistakes is not None:
        check_table_path(mistakes, MISTAKE_HEADINGS)
    if isinstance(results, Mapping):
        name, given = "The results", [Prediction(text, str(key)) for key, text in results.items()]
    else:
        name, given = str(results), read_predictions(Path(results))
    asked = (
        questions
        if isinstance(questions, QuestionSet)
        else read_questions(
            questions,
            need_text=False,
            need_photos=False,
            columns=columns,
            encoding=encoding,
            skip_bad=skip_bad,
        )
    )
    predictions = align(name, given, asked)
    if asked.format == "daquar":
        predictions = [sort_items(prediction) for prediction in predictions]
    report = score_answers(predictions, asked.questions, wups=wups, per_question=per_question)
    if confusions or mistakes is not None:
        pairs = zip(asked.questions, predictions, strict=True)
        wrong = [(q, _best(q), said) for q, said in pairs if not accuracy(said, q.answers)]
        if confusions:
            report["confusions"] = _confusions([pair for _, *pair in wrong], asked.rule)
        if mistakes is not None:
            rows = ([q.image, q.text, best, said, q.id] for q, best, said in wrong)
            write_table(mistakes, MISTAKE_HEADINGS, rows)
    return report


def score_answers(
    predictions: Sequence[str],
    questions: Sequence[Question],
    *,
    wups: bool = False,
    per_question: bool = False,
) -> dict[str, Any]:
    """The official tool's figures, in percent. A question with no type counts only overall.

    `predictions` has one answer for each of `questions`. `wups` and `per_question` add those.

    >>> score_answers([a.answer for a in vqa.predict(questions, "photos")], questions)
    """
    if not questions:
        raise UserError("There are no questions to score. Check any filter on their type.")
    pairs = list(zip(predictions, [question.answers for question in questions], strict=True))
    scores = [accuracy(prediction, answers) for prediction, answers in pairs]
    report: dict[str, Any] = {
        "overall": percent(scores),
        "perAnswerType": _by_type([question.answer_type for question in questions], scores),
        "perQuestionType": _by_type([question.question_type for question in questions], scores),
    }
    if per_question:
        report["perQuestion"] = {
            str(question.id): percent([value])
            for question, value in zip(questions, scores, strict=True)
        }
    if wups:
        report["wups"] = {
            str(threshold): percent([wordnet_score.wups(*pair, threshold) for pair in pairs])
            for threshold in wordnet_score.THRESHOLDS
        }
    return report


def _by_type(types: Sequence[str], scores: Sequence[float]) -> dict[str, float]:
    groups = defaultdict(list)
    for kind, value in zip(types, scores, strict=True):
        groups[kind].append(value)
    return {kind: percent(groups[kind]) for kind in sorted(groups) if kind}


def _best(question: Question) -> str:
    """The answer with the most credit or votes; the first of equals."""
    answers = question.answers
    weights: Sequence[float] = question.credits or [
        answers.count(answer) * bool(answer) for answer in answers
    ]
    return answers[weights.index(max(weights))]


def _confusions(pairs: Sequence[Sequence[str]], rule: str) -> list[dict[str, Any]]:
    """Spellings of one answer count together, under the first of them."""
    first: dict[tuple[str, ...], Sequence[str]] = {}
    counts = Counter(
        tuple(first.setdefault(tuple(normalise(text, rule) for text in pair), pair))
        for pair in pairs
    )
    return [
        {"answer": answer, "predicted": predicted, "count": count}
        for (answer, predicted), count in counts.most_common(CONFUSIONS)
    ]
