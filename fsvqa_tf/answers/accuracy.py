"""VQA accuracy, as the official tool of March 2021 computes it."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

from fsvqa_tf.answers.credited import Credited
from fsvqa_tf.answers.normalise import normalise, trim


def accuracy(prediction: str, answers: Sequence[str]) -> float:
    """A prediction's score against one answer per annotator, from 0 to 1.

    The official rule leaves out one annotator and wants three of the others to agree, so with
    three annotators or fewer nothing could score 1. There the score is the share who agree,
    whatever their letter case, Unicode form and spacing. Answers that are not votes earn their
    own credit.
    """
    if isinstance(answers, Credited):
        return answers.by_name("plain").get(normalise(prediction, "plain"), 0.0)
    annotators = len(answers)
    if annotators <= 3:
        return _matches(prediction, answers, "plain") / max(annotators, 1)

    # The official tool normalises only when the annotators disagree.
    first = trim(answers[0])
    for answer in set(answers):
        if trim(answer) != first:
            break
    else:
        return float(trim(prediction) == first)

    matches = _matches(prediction, answers, "vqa")
    # Leaving out one who matches leaves `matches - 1`; leaving out any other leaves them all.
    thirds = matches * min(3, matches - 1) + (annotators - matches) * min(3, matches)
    return thirds / (3 * annotators)


def percent(scores: Collection[Any]) -> float:
    """The mean of scores from 0 to 1, as it is reported. That of none is 0."""
    return round(100 * fmean(scores), 2) if len(scores) else 0.0


def _matches(prediction: str, answers: Sequence[str], rule: str) -> int:
    wanted = normalise(prediction, rule)
    return sum([answers.count(one) for one in set(answers) if normalise(one, rule) == wanted])
