"""Checks what a user wants to teach, and turns it into lessons."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fsvqa_tf.answering.inputs import Keyed, OnProgress, digest_of, embed_all
from fsvqa_tf.answering.model import Model
from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.answers.split import soft_labels
from fsvqa_tf.backbones.backbone import Backbone, Embedded, Image, Need, Photo
from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import storable
from fsvqa_tf.lessons.lesson import Lesson
from fsvqa_tf.sources.pixels import UNNAMED
from fsvqa_tf.sources.question import MAX_ANSWER_CHARACTERS, MAX_QUESTION_CHARACTERS, Question
from fsvqa_tf.text.tokeniser import word_counts

MAX_ANSWERS, MAX_LESSONS = 10_000, 20_000


def spelt(answer: object, rule: str) -> str:
    """An answer as it is kept and given out."""
    text = storable(" ".join(str(answer).split()))
    if not normalise(text, rule):
        raise UserError(f"The answer {text!r} is empty.")
    if len(text) > MAX_ANSWER_CHARACTERS:
        raise UserError(f"The answer {text[:30]!r}... is over {MAX_ANSWER_CHARACTERS} characters.")
    return text


def labels_of(
    model: Model, questions: Sequence[Question], named: Sequence[str]
) -> list[dict[str, float]]:
    """Each question's labels by their spelling, if the model can learn them and these names."""
    rule, problems, labels = model.backbone.rule, [], []
    for question, words in zip(questions, word_counts([q.text for q in questions]), strict=True):
        credit = soft_labels(question.answers, rule)
        spellings = {normalise(answer, rule): answer for answer in reversed(question.answers)}
        labels.append({spelt(spellings[name], rule): value for name, value in credit.items()})
        if not credit:
            problems.append(f"{question.where} has an empty answer.")
        if not words:
            problems.append(f"{question.where} has an empty question.")
        if len(question.text) > MAX_QUESTION_CHARACTERS:
            problems.append(f"{question.where} is over {MAX_QUESTION_CHARACTERS:,} characters.")
    raise_problems(problems)

    given = {normalise(text, rule) for label in (*labels, named) for text in label}
    if (total := len(given | model.backbone.answers.keys())) > MAX_ANSWERS:
        raise UserError(f"A model holds at most {MAX_ANSWERS:,} answers; this makes {total:,}.")
    taught = {(one.image, one.question) for one in model.history.in_force if one.image}
    new = sum((question.image, question.text) not in taught for question in questions)
    if (total := len(model.history.in_force) + new) > MAX_LESSONS:
        raise UserError(
            f"A model holds at most {MAX_LESSONS:,} lessons; this makes {total:,}. Teach a "
            "sample, or give the whole table to `fsvqa prepare` and `fsvqa train`."
        )
    return labels


def make_lessons(
    model: Model,
    questions: Sequence[Question],
    labels: Sequence[dict[str, float]],
    keys: Sequence[Hashable],
    images: Keyed,
    on_progress: OnProgress | None = None,
) -> list[Lesson]:
    """With no ids yet, in the questions' order. `keys` has each one's key in `images`."""
    places: dict[Hashable, tuple[str, str]] = {}

    def noted() -> Iterator[tuple[Hashable, Image]]:
        for key, image in images:
            path = image.name if isinstance(image, Photo) and image.name != UNNAMED else ""
            places[key] = digest_of(image), storable(_nearby(path))
            yield key, image

    lessons, texts = {}, [question.text for question in questions]
    for ids, embedded in embed_all(model.backbone, texts, keys, noted(), Need(), on_progress):
        for index, blank in zip(ids.tolist(), blank_lessons(model.backbone, embedded), strict=True):
            question, (digest, path) = questions[index], places[keys[index]]
            lessons[index] = replace(
                blank,
                labels=labels[index],
                image=storable(question.image) or Path(path).name,
                question=storable(question.text),
                digest=digest,
                path=path,
                answer_type=question.answer_type,
            )
    return [lessons[index] for index in sorted(lessons)]


def blank_lessons(backbone: Backbone, embedded: Embedded) -> list[Lesson]:
    """One for each question, with only what the backbone makes of it."""
    assert embedded.vectors is not None
    vectors = embedded.vectors.stored()
    return [
        Lesson(0, {}, guesses=guesses, vectors=vectors.take([row]))
        for row, guesses in enumerate(backbone.guesses(embedded))
    ]


def _nearby(path: str) -> str:
    """From the working directory, where that holds it, so that the folder can move with it."""
    inside = path and Path(path).is_relative_to(Path.cwd())
    return str(Path(path).relative_to(Path.cwd())) if inside else path
