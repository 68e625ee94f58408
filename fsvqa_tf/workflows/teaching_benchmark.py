"""The teaching benchmark on a user's own folders of photos."""

from collections.abc import Sequence
from typing import Any

from fsvqa_tf.answering.inputs import named_images
from fsvqa_tf.answering.model import Model
from fsvqa_tf.backbones.backbone import Photo
from fsvqa_tf.benchmark.teaching import Sample, TeachingTask
from fsvqa_tf.benchmark.wordings import HELD_OUT
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike
from fsvqa_tf.lessons.history import History
from fsvqa_tf.progress import say
from fsvqa_tf.sources.folders import ask_of_each, read_folders
from fsvqa_tf.sources.question import QuestionSet
from fsvqa_tf.store.model_folder import load_model


def teaching_benchmark(
    model: PathLike,
    folders: PathLike,
    question: str,
    *,
    thing: str = "item",
    test: PathLike | None = None,
    unrelated: PathLike | None = None,
    shots: Sequence[int] = (1, 3, 5),
    seeds: int = 6,
    encoder: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Teach `model` the classes in `folders` under code names, and return a row per shot count.

    The photos that are asked about are those of `test`, laid out likewise, or else the ones
    that a draw leaves. `unrelated` is a folder of other photos. `thing` goes into the rewordings.
    The model's own lessons are set aside.

    >>> teaching_benchmark("pretrained", "products", "Which product is this?", thing="product")
    """
    if seeds < 1 or min(shots) < 1:
        raise UserError("--seeds and --shots must be 1 or more.")
    sets = [(read_folders(folders, question), True, test is None)]
    sets += [(read_folders(test, question), False, True)] if test else []
    sets += [(ask_of_each(unrelated, question), False, True)] if unrelated else []
    loaded = load_model(model, encoder)
    if loaded.history.lessons:
        say(f"Setting aside the lessons of {model}, which may hold these very photos.")
        loaded = loaded.taught(History(loaded.backbone.rule))
    samples = [sample for one in sets for sample in samples_of(loaded, *one)]
    task = TeachingTask.embed(loaded, samples, question, HELD_OUT.about(thing))
    return task.measure(sorted(set(shots)), seeds)


def samples_of(model: Model, given: QuestionSet, taught: bool, asked: bool) -> list[Sample]:
    photos = dict(named_images(model.backbone, given.questions, given.images, None))
    return [
        Sample(photo, "".join(question.answers), taught, asked)
        for question in given.questions
        if isinstance(photo := photos[question.image], Photo)
    ]
