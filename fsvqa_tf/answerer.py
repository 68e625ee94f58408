"""Ask, teach, undo."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

from fsvqa_tf.answering.answers import Answer
from fsvqa_tf.answering.explanation import Explanation, explain
from fsvqa_tf.answering.from_training import from_training
from fsvqa_tf.answering.held_out import held_out
from fsvqa_tf.answering.inputs import ImageLike, Keyed, OnProgress, as_image, named_images
from fsvqa_tf.answering.model import Model
from fsvqa_tf.answering.predicting import ask, predict
from fsvqa_tf.answering.teaching import labels_of, make_lessons, spelt
from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.backbones.backbone import TOP
from fsvqa_tf.encoders.features import Features
from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import PathLike
from fsvqa_tf.lessons.history import History
from fsvqa_tf.lessons.lesson import Lesson
from fsvqa_tf.models.vqa_model import VQAModel
from fsvqa_tf.records.records import Records
from fsvqa_tf.serving.export import export
from fsvqa_tf.serving.signatures import signatures
from fsvqa_tf.sources.question import Question
from fsvqa_tf.sources.questions import Questions, question_set
from fsvqa_tf.store.model_folder import load_model, save_model


class Answerer:
    """Answers questions about images, and learns new answers with no gradient step.

    An image is a path, encoded bytes, an open file, a PIL image, an array, or what `features`
    gives. Any number of threads may ask while others teach: each call sees one whole version.
    A change that fails leaves it as it was.

    >>> vqa = Answerer.load("pretrained")
    >>> ids = vqa.teach([("a.jpg", "Which product is this?", "SKU-1041")])
    >>> vqa.ask("b.jpg", "What is this?")[0].answer
    'SKU-1041'
    >>> vqa.undo(ids)
    """

    def __init__(self, model: Model) -> None:
        self.model, self._writing = model, threading.RLock()

    @classmethod
    def load(cls, path: PathLike, encoder: PathLike | None = None) -> "Answerer":
        """Open the model folder `path`, or "pretrained" where no model has that name.

        `encoder` is a folder with the image encoder's files, in place of downloading them.

        >>> vqa = Answerer.load("shop")
        """
        return cls(load_model(path, encoder))

    @classmethod
    def from_training(cls, model: VQAModel, records: Records) -> "Answerer":
        """Freeze a copy of the network `model`, and fit the head to the `records` it learned.

        >>> vqa = Answerer.from_training(model, records)
        """
        return cls(from_training(model, records))

    def save(self, path: PathLike, overwrite: bool = False, with_encoder: bool = False) -> None:
        """Write a model folder at `path`, whole or not at all. `overwrite` may replace a model.

        `with_encoder` copies the frozen encoder in, for a machine with no network.

        >>> vqa.save("shop", overwrite=True)
        """
        with self._writing:  # So an older version cannot be written over a newer one.
            model = replace(self.model, bundled=True) if with_encoder else self.model
            save_model(model, path, overwrite)
            self.model = model

    def export(self, path: PathLike) -> Path:
        """Write a SavedModel to the next version folder under `path`, and return that.

        >>> vqa.export("serving/shop")
        PosixPath('serving/shop/1')
        """
        return export(*signatures(self.model), path)

    @property
    def answers(self) -> list[str]:
        """Every answer that it lists: a trained model's own, and the taught ones.

        >>> vqa.answers
        ['SKU-1041', 'SKU-2210']
        """
        return list(self.model.backbone.answers.values())

    @property
    def lessons(self) -> list[Lesson]:
        """The lessons in force, oldest first.

        >>> vqa.undo(vqa.lessons[-1].id)
        """
        return list(self.model.history.in_force)

    @property
    def history(self) -> list[Lesson]:
        """Those, and the lessons that they replaced, which return if they are undone.

        >>> replaced = [one for one in vqa.history if one not in vqa.lessons]
        """
        return list(self.model.history.lessons)

    def ask(
        self, image: ImageLike, question: str, top: int = TOP, min_score: float = 0
    ) -> list[Answer]:
        """The `top` answers to a `question` about an `image`, best first.

        Those under `min_score` are left out. One empty answer means that it does not know.

        >>> vqa.ask("shelf.jpg", "How many cartons are there?", top=1)
        [Answer(answer='3', score=0.41)]
        """
        return self.ask_many(image, [question], top, min_score)[0]

    def ask_many(
        self, image: ImageLike, questions: Sequence[str], top: int = TOP, min_score: float = 0
    ) -> list[list[Answer]]:
        """As `ask`, for several `questions` about one image.

        >>> colour, count = vqa.ask_many("shelf.jpg", ["What colour is it?", "How many?"])
        """
        keys = [0] * len(questions)
        return ask(self.model, questions, keys, [as_image(image)], top, min_score) if keys else []

    def ask_each(
        self, images: Iterable[ImageLike], question: str, top: int = TOP, min_score: float = 0
    ) -> Iterator[list[Answer]]:
        """As `ask`, for one question about each of many `images`, which are read as it goes.

        >>> names = [best.answer for best, *_ in vqa.ask_each(paths, "Which product is this?")]
        """
        model, images = self.model, iter(images)
        while chunk := [as_image(image) for image in islice(images, 8)]:
            yield from ask(model, [question] * len(chunk), range(len(chunk)), chunk, top, min_score)

    def predict(
        self,
        questions: Questions,
        images: PathLike | None = None,
        features: PathLike | None = None,
        min_score: float = 0,
        open_ended: bool = False,
        network_only: bool = False,
        skip_bad: bool = False,
    ) -> list[Answer]:
        """One answer for each of `questions`, which are files, about `images` or `features`.

        A question with choices gets one of them, unless `open_ended`. `network_only` leaves out
        the head, as the papers do. An answer is empty under `min_score` and, with `skip_bad`,
        where its photo is missing or unreadable.

        >>> answers = vqa.predict("questions.csv", "photos")
        """
        asked = question_set(questions, need_answers=False, skip_bad=skip_bad)
        model, folder = self.model, asked.photo_folder(images, features)
        seen = named_images(model.backbone, asked.questions, folder, features, skip_bad)
        return predict([model], asked.questions, seen, min_score, open_ended, network_only)[0]

    def features(self, image: str, source: PathLike) -> Features:
        """The features of the named `image` in a feature file or records folder, `source`.

        >>> vqa.ask(vqa.features("0001.jpg", "records/mine"), "What animal is this?")
        """
        asked = [Question(0, image, "", where="The image")]
        found = dict(named_images(self.model.backbone, asked, None, source))[image]
        assert isinstance(found, Features)
        return found

    def explain(
        self, image: ImageLike, question: str, photo: PathLike | None = None
    ) -> Explanation:
        """What decided the answer, and where each word looked. `photo` is a backdrop for features.

        >>> plot_answer(vqa.explain("b.jpg", "Which product is this?"), "answer.png")
        """
        return explain(self.model, as_image(image), question, photo)

    def teach(
        self,
        examples: Iterable[tuple[ImageLike, str, str]] = (),
        answers: Iterable[str] = (),
        on_progress: OnProgress | None = None,
    ) -> list[int]:
        """Learn (image, question, answer) `examples`, and `answers` from their text alone.

        Returns the new lessons' ids. A new answer for the same photo and question replaces the
        earlier lesson, and the same answer again changes nothing. `on_progress(done, total)`
        counts the photos, and may raise an exception to cancel.

        >>> vqa.teach([("a.jpg", "Which product is this?", "SKU-1041")], answers=["tuk tuk"])
        [1, 2]
        """
        examples = list(examples)
        keys: list[Any] = [
            i if isinstance(i, str | bytes | os.PathLike) else id(i) for i, _, _ in examples
        ]
        sources = dict(zip(keys, (image for image, _, _ in examples), strict=True))
        questions = [
            Question(index, "", text, (str(answer),), where=f"Example {index + 1}")
            for index, (_, text, answer) in enumerate(examples)
        ]

        def images() -> Keyed:
            return [(key, as_image(source, keep=False)) for key, source in sources.items()]

        return self._teach(questions, keys, images, _listed(answers), on_progress)

    def teach_table(
        self,
        questions: Questions,
        images: PathLike | None = None,
        features: PathLike | None = None,
        skip_bad: bool = False,
    ) -> list[int]:
        """As `teach`, from files of `questions` about `images` or `features`, or `read_folders`.

        `skip_bad` goes on without bad rows and unreadable photos.

        >>> ids = vqa.teach_table(read_folders("products", "Which product is this?"))
        """
        given = question_set(questions, need_answers=True, skip_bad=skip_bad)
        rows, folder = given.questions, given.photo_folder(images, features)

        def found() -> Keyed:
            return named_images(self.model.backbone, rows, folder, features, skip_bad)

        return self._teach(rows, [question.image for question in rows], found, [], None)

    def undo(self, ids: int | Iterable[int]) -> None:
        """Remove the lessons with these `ids`. The scores are then as if they had never been.

        >>> vqa.undo([1, 2])
        """
        gone = set(ids) if isinstance(ids, Iterable) else {ids}
        with self._writing:
            self._become(self.model.taught(self.model.history.undone(gone)))

    def rename(self, old: str, new: str) -> None:
        """Give the answer `old` the spelling `new`. If that is an answer too, they become one.

        >>> vqa.rename("SKU-1041", "Oat milk 1 l")
        """
        with self._writing:
            [name] = self._names([old], "rename")
            self._become(self.model.relabelled({name: spelt(new, self.model.backbone.rule)}))

    def forget(self, answers: Iterable[str], teaching_next: bool = False) -> None:
        """Remove `answers`, with their lessons and examples.

        A trained model's last answer can go only if `teaching_next`.

        >>> vqa.forget(["SKU-1041"])
        """
        with self._writing:
            model = self.model.relabelled(dict.fromkeys(self._names(_listed(answers), "forget")))
            self._become(model, teaching_next)

    def unteach(self, answers: Iterable[str]) -> None:
        """Take `answers` out of the lessons. What training taught of them stays.

        >>> vqa.unteach(["red"])
        """
        with self._writing:
            names = self._names(_listed(answers), "forget")
            self._become(self.model.taught(reduce(History.forgotten, names, self.model.history)))

    def held_out(self) -> dict[str, Any]:
        """How well the lessons do on each of their photos when that photo is left out.

        Gives `questions`, `accuracy` and `blind` (never seeing the photo) in percent; the same
        `per_answer_type`; `photos` and `accuracy` `per_answer`; and the commonest `confusions`.

        >>> vqa.held_out()["per_answer"]["SKU-1041"]
        {'photos': 3, 'accuracy': 100.0}
        """
        return held_out(self.model)

    def _teach(
        self,
        questions: Sequence[Question],
        keys: Sequence[Hashable],
        images: Callable[[], Keyed],
        named: Sequence[str],
        on_progress: OnProgress | None,
    ) -> list[int]:
        """The slow part, looking at the photos, holds no lock."""
        named = [spelt(answer, self.model.backbone.rule) for answer in named]
        labels = labels_of(self.model, questions, named)
        lessons = make_lessons(self.model, questions, labels, keys, images(), on_progress)
        lessons += [Lesson(0, {answer: 1.0}) for answer in named]
        with self._writing:
            before = self.model.history
            if (history := before.added(lessons)) is not before:
                self._become(self.model.taught(history))
        return list(range(before.next_id, history.next_id))

    def _names(self, answers: Sequence[str], verb: str) -> list[str]:
        backbone = self.model.backbone
        names = {normalise(answer, backbone.rule): answer for answer in answers}
        unknown = (answer for name, answer in names.items() if name not in backbone.answers)
        raise_problems([f"The model has no answer {answer!r} to {verb}." for answer in unknown])
        return list(names)

    def _become(self, model: Model, may_be_mute: bool = False) -> None:
        """It is solved before any other thread can see it."""
        if not model.mute:
            model.scorer  # noqa: B018
        elif not may_be_mute:
            raise UserError("That would forget every answer. Teach the new ones first.")
        self.model = model


def _listed(texts: Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
