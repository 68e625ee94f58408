"""Solves the head over the lessons in force.

The result depends on those lessons alone, and not on the steps by which they came, so undoing
restores the scores. Earlier work is reused wherever it would come out the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.class_means.bank import label_matrix
from fsvqa_tf.head.blend import FOR_NAMES, FOR_QUESTIONS
from fsvqa_tf.head.choosing import Labelled, choose_kernel, photo_numbers
from fsvqa_tf.head.examples import Examples
from fsvqa_tf.head.vectors import Vectors
from fsvqa_tf.lessons.lesson import Lesson

MOST_HELD_OUT = 1500
# Up to so many lessons, the settings are chosen anew for each. Then, each time they grow by this.
ALWAYS_CHOSEN, GROWTH = 64, 1.25


@dataclass(frozen=True)
class Learned:
    lessons: tuple[Lesson, ...]
    """Those in force that have a photo."""
    examples: Examples
    chosen: Examples | None = None
    """The first of them, on which the settings were chosen. It is not stored."""


def learn(
    lessons: Sequence[Lesson], rule: str, photo_unit: float, earlier: Learned | None = None
) -> Learned | None:
    lessons = tuple(lesson for lesson in lessons if lesson.vectors is not None)
    if not lessons:
        return None
    first = lessons[: _chosen_on(len(lessons))]
    if earlier and earlier.chosen and earlier.lessons[: len(earlier.chosen)] == first:
        goes_on = earlier.lessons == lessons[: len(earlier.lessons)]
        chosen, examples = earlier.chosen, earlier.examples if goes_on else earlier.chosen
    else:
        examples = chosen = _choose(first, rule, photo_unit)
    if more := lessons[len(examples) :]:
        examples = examples.extended(*labelled(more, rule, examples.names))
    return Learned(lessons, examples, chosen)


def _chosen_on(lessons: int) -> int:
    count = ALWAYS_CHOSEN
    while int(count * GROWTH) <= lessons:
        count = int(count * GROWTH)
    return count


def _choose(lessons: Sequence[Lesson], rule: str, photo_unit: float) -> Examples:
    names, given = labelled(lessons, rule)
    blend = FOR_QUESTIONS if given.varied else FOR_NAMES
    examples = Examples.solve(names, given, choose_kernel(given, photo_unit), photo_unit, blend)
    if not len(rows := given.to_test(MOST_HELD_OUT)):
        return examples
    votes = [examples.regression.held_out(given.labels, groups, rows) for groups in given.groupings]
    rows = np.tile(rows, len(votes))
    prior = guessed([lessons[row] for row in rows], rule, names)
    fitted = blend.fitted(prior, np.vstack(votes), given.labels[rows].toarray())
    return replace(examples, blend=fitted)


def labelled(
    lessons: Sequence[Lesson], rule: str, known: Sequence[str] = ()
) -> tuple[list[str], Labelled]:
    """The answers' names, beginning with `known`, and the lessons as examples of them."""
    labels = [lesson.named(rule) for lesson in lessons]
    names = list(dict.fromkeys([*known, *(name for label in labels for name in label)]))
    vectors = Vectors.joined([lesson.vectors for lesson in lessons if lesson.vectors])
    photos = photo_numbers(lesson.digest for lesson in lessons)
    return names, Labelled(vectors, label_matrix(labels, names), photos)


def guessed(lessons: Sequence[Lesson], rule: str, names: Sequence[str]) -> np.ndarray:
    """(lessons, names): the chances that the backbone gave."""
    guesses = [{normalise(t, rule): p for t, p in one.guesses.items()} for one in lessons]
    return label_matrix(guesses, names).toarray()
