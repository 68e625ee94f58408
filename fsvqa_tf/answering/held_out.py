"""How well the lessons answer each other's questions, with each photo left out in turn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from fsvqa_tf.answering.model import Model
from fsvqa_tf.answers.accuracy import percent
from fsvqa_tf.answers.answer_types import answer_type
from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.head.choosing import choose_kernel
from fsvqa_tf.head.examples import Examples
from fsvqa_tf.head.head import nearest
from fsvqa_tf.head.regression import Regression
from fsvqa_tf.head.taught import FAR, shares
from fsvqa_tf.head.vectors import Distances
from fsvqa_tf.lessons.learning import guessed, learn

MOST_REPORTED, CONFUSIONS_LISTED = 2000, 10


def by_answer_type(types: Sequence[str], right: np.ndarray, blind: np.ndarray) -> dict[str, Any]:
    """Each type's count of questions, and its accuracy with and without the image."""
    rows = {kind: np.array(types) == kind for kind in sorted(set(types))}
    return {
        kind: {
            "questions": int(own.sum()),
            "accuracy": percent(right[own]),
            "blind": percent(blind[own]),
        }
        for kind, own in rows.items()
    }


def blind_regression(examples: Examples) -> Regression:
    """The same examples and the same care, but never seeing a photo."""
    given, unit = examples.labelled, examples.regression.photo_unit
    blind = {name: getattr(given.vectors, name)[:, :0] for name in ("photo", "texture", "joint")}
    given = replace(given, vectors=given.vectors._replace(**blind))
    kernel = choose_kernel(given, unit, fixed=["photo", "joint", "carry"])
    return Regression.solve(kernel, unit, given.vectors, given.labels)


def held_out(model: Model) -> dict[str, Any]:
    """See `Answerer.held_out`."""
    rule, learned = model.backbone.rule, model.learned
    if learned and not learned.chosen:  # It was read from a file, which lacks the factor.
        learned = learn(learned.lessons, rule, model.backbone.photo_unit)
    rows, given, blind = np.zeros(0, int), [], np.zeros(0)
    if learned:
        examples = learned.examples
        if len(rows := examples.labelled.to_test(MOST_REPORTED)):
            given, blind = _answers(replace(model, learned=learned), rows), _blind(examples, rows)

    lessons = learned.lessons if learned else ()
    tested = [lessons[row] for row in rows]
    right = np.array(
        [one.named(rule).get(name, 0) for one, name in zip(tested, given, strict=True)]
    )
    spelling = model.backbone.answers
    photos, scores, confusions = defaultdict(set), defaultdict(list), Counter[tuple[str, str]]()
    for lesson in lessons:
        photos[spelling[normalise(lesson.answer, rule)]].add(lesson.digest)
    for lesson, name, value in zip(tested, given, right, strict=True):
        answer = spelling[normalise(lesson.answer, rule)]
        scores[answer].append(value)
        confusions[answer, spelling.get(name, name)] += not value
    types = [lesson.answer_type or answer_type(lesson.answer) for lesson in tested]
    return {
        "questions": len(tested),
        "accuracy": percent(right),
        "blind": percent(blind),
        "per_answer_type": by_answer_type(types, right, blind),
        "per_answer": {
            answer: {
                "photos": len(own),
                "accuracy": percent(scores[answer]) if scores[answer] else None,
            }
            for answer, own in photos.items()
        },
        "confusions": [
            {"answer": answer, "given": other, "count": int(count)}
            for (answer, other), count in (+confusions).most_common(CONFUSIONS_LISTED)
        ],
    }


def _answers(model: Model, rows: np.ndarray) -> list[str]:
    """The name that each of these lessons would get if its photo had not been taught."""
    head, rule = model.scorer.head, model.backbone.rule
    assert model.learned and head.taught
    examples, lessons = model.learned.examples, [model.learned.lessons[row] for row in rows]
    asked = examples.labelled.vectors.take(rows).unit()
    own_photo = examples.photos[rows, None] == examples.photos
    apart = Distances(*(tf.where(own_photo, FAR, part) for part in head.taught.voters.apart(asked)))
    votes = examples.regression.held_out(examples.labels, examples.photos, rows)
    prior = guessed(lessons, rule, examples.names)
    verdict = head.taught.verdict(asked, apart, votes, examples.blend(prior, votes), left_out=1)
    known = nearest(head.training.voters.apart(asked) if head.training else None)
    taught, left = (part.numpy() for part in shares(verdict, known))

    names = []
    for lesson, scores, share in zip(lessons, taught + left * prior, left[:, 0], strict=True):
        guess, chance = next(iter(lesson.guesses.items()), ("", 0))
        wins = scores.max() >= share * chance
        names.append(examples.names[scores.argmax()] if wins else normalise(guess, rule))
    return names


def _blind(examples: Examples, rows: np.ndarray) -> np.ndarray:
    """Each row's credit for the better of a regression on the words and the commonest answer."""
    labels = examples.labels[rows].toarray()
    votes = blind_regression(examples).held_out(examples.labels, examples.photos, rows)
    credit = labels[np.arange(len(rows)), votes.argmax(1)], labels[:, labels.sum(0).argmax()]
    return max(credit, key=np.sum)
