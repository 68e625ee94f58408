"""The few-shot table of a model on its records."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fsvqa_tf.answering.model import Model
from fsvqa_tf.backbones.trained import TrainedBackbone
from fsvqa_tf.benchmark import heads as kinds
from fsvqa_tf.benchmark.paper_head import NovelSettings
from fsvqa_tf.benchmark.protocol import Head, NovelTask
from fsvqa_tf.benchmark.searched import read_searched
from fsvqa_tf.benchmark.teaching_path import TeachingPath
from fsvqa_tf.class_means.episodes import top_accuracy
from fsvqa_tf.class_means.fitting import HeadFitter, blank_bank
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike
from fsvqa_tf.hardware import announce
from fsvqa_tf.progress import say
from fsvqa_tf.records.records import Records
from fsvqa_tf.reports.picture_files import check_picture
from fsvqa_tf.store.model_folder import PRETRAINED, is_pretrained, load_model, read_model_manifest

HEADS = ("paper", "paper-lambda-0", "paper-tuned", "bayes", "similarity", *kinds.ABLATIONS)
NEED_EXAMPLES = ("paper", "paper-lambda-0", "paper-tuned", "class-means")
GALLERY_QUESTIONS = 8


def trained_manifest(model: PathLike) -> dict[str, Any]:
    """The manifest of a model that the k-shot protocol can measure."""
    if is_pretrained(model) or PRETRAINED in (manifest := read_model_manifest(Path(model))):
        raise UserError(
            "This benchmark is for a model that `fsvqa train` made from these records. BLIP was "
            "trained on VQA's own questions, so measure it with `fsvqa benchmark`."
        )
    return manifest


def open_task(
    model: PathLike, records: Records | PathLike, shots: Sequence[int], seeds: int
) -> tuple[Model, NovelTask]:
    trained_manifest(model)
    records, loaded = Records.of(records), load_model(model)
    trained = loaded.backbone
    assert isinstance(trained, TrainedBackbone)
    trained.spec.require(records.encoder, records.path)
    held_out = (records.keys_of("dev") | records.keys_of("val")) - records.keys_of("train")
    if leaked := held_out.intersection(loaded.facts["images"]):
        raise UserError(
            f"{model} was trained on {len(leaked)} images that {records.path} holds out. "
            "Use the records that it was trained on, or train a model on these."
        )
    records.verify()
    announce("Running the frozen model", "float32")
    if trained.network.encoder is not None:
        records.check_photos()
    return loaded, NovelTask(trained.network, records, shots, seeds)


def fewshot_table(
    model: PathLike,
    records: Records | PathLike,
    *,
    shots: Sequence[int] = (0, 1, 5, 10),
    seeds: int = 5,
    heads: Sequence[str] = ("paper", "bayes"),
    split: str = "val",
    settings: PathLike | None = None,
    one_ranking: bool = False,
    gallery: PathLike | None = None,
) -> list[dict[str, Any]]:
    """A row per head and shot count. Heads that need examples have no row at 0 shots.

    `settings` is the file that the λ search leaves; the paper's head then uses it.
    `one_ranking` adds, to the `bayes` rows, figures with the base answers competing.
    `gallery` is a picture to write of questions on which the first two heads differ.

    `model` was trained on `records`. Each of `heads` is measured on `split`, at each of `shots`,
    over `seeds` draws of the examples.

    >>> fewshot_table("model", "records/mine", shots=[1, 5])[0]["top1"]
    """
    if unknown := set(heads) - set(HEADS):
        raise UserError(f"There is no head {min(unknown)!r}. Choose from {', '.join(HEADS)}.")
    if gallery and len(set(heads)) < 2:
        raise UserError("A gallery compares two heads. Give --heads two names.")
    if gallery:
        check_picture(gallery)
    searched = read_searched(settings).novel if settings else {}
    loaded, task = open_task(model, records, shots, seeds)
    trained = loaded.backbone
    assert isinstance(trained, TrainedBackbone)
    blank = blank_bank(trained.network, task.records, task.answers, trained.words)
    fitter = HeadFitter(trained.network, task.records, trained.words)

    path = TeachingPath(loaded, task, blank, split)

    def make(name: str) -> Head:
        if name in kinds.ABLATIONS:  # with the same care: its weights are fitted afresh on dev
            return kinds.bayes_head(fitter.fit_weights(kinds.ablated(trained.means, name)), blank)
        if name == "bayes":
            return path
        if name == "similarity":
            if not blank.text_vectors.size or "image" not in trained.means.views:
                raise UserError(f"The similarity head needs a text tower; {trained.spec} has none.")
            return kinds.similarity_head(trained.means, blank)
        if name == "paper-tuned" or (name == "paper" and searched):
            return kinds.tuned_paper_head(task, searched)
        constraint = trained.network.network.settings.constraint if name == "paper" else 0.0
        return kinds.paper_head(task, NovelSettings(constraint))

    made = {name: make(name) for name in heads}
    rows = [
        {"head": name, **task.measure(head, count, split)}
        for name, head in made.items()
        for count in task.shots
        if count or name not in NEED_EXAMPLES
    ]
    for count in task.shots:
        if short := task.pool.short_of(count):
            say(f"{short} of {len(task.answers)} novel answers have fewer than {count} photos.")
    if one_ranking:
        together = path.one_ranking()
        rows = [row | together[row["shots"]] if row["head"] == "bayes" else row for row in rows]
    if gallery:
        _draw_gallery(task, dict(list(made.items())[:2]), split, Path(gallery))
    return rows


def _draw_gallery(task: NovelTask, heads: Mapping[str, Head], split: str, out: Path) -> None:
    """As the paper's Fig. 5, but drawn at random from wins of either head."""
    from fsvqa_tf.reports.pictures import plot_gallery

    queries, spellings = task.query_set(split), task.records.answers.spellings
    support = task.pool.support(max(task.shots[-1], 1), 0)
    scores = {name: head(support, queries) for name, head in heads.items()}
    first, second = (top_accuracy(s, queries.accuracies(task.answers)) for s in scores.values())
    cases = []
    for row in np.random.default_rng(0).permutation(np.flatnonzero(first != second))[
        :GALLERY_QUESTIONS
    ]:
        question = queries.questions[row]
        given = {name: spellings[task.answers[s[row].argmax()]] for name, s in scores.items()}
        truth = spellings[max(queries.credit[row], key=queries.credit[row].__getitem__)]
        cases.append((task.records.photo(question.image), question.text, {"truth": truth, **given}))
    plot_gallery(cases, out)
