"""From records to a model folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf

from fsvqa_tf.answering.from_training import from_training, with_split
from fsvqa_tf.benchmark.evaluation import evaluate
from fsvqa_tf.files import PathLike
from fsvqa_tf.models.distribution import find_strategy, is_chief
from fsvqa_tf.models.settings import Settings, choose_settings
from fsvqa_tf.progress import say
from fsvqa_tf.records.records import Records
from fsvqa_tf.store.checkpoint import remove_checkpoint
from fsvqa_tf.store.model_folder import MANIFEST, check_destination, read_model_manifest, save_model
from fsvqa_tf.workflows.fitting import Run, checkpoint_paths, fit_network


def train(
    records: Records | PathLike,
    out: PathLike,
    *,
    model: str = "an",
    size: str = "small",
    seed: int = 0,
    word_vectors: str | None = None,
    precision: str = "auto",
    xla: bool | None = None,
    shuffle_images: bool = False,
    overwrite: bool = False,
    strategy: tf.distribute.Strategy | None = None,
    **changes: Any,
) -> Path | None:
    """Train, fit the head, report on val and save. Run it again to continue after a stop.

    `changes` are fields of `Settings`, such as `epochs` or `constraint` (λ). Returns `out`,
    or None on a worker that is not the chief.

    The other keywords are as the flags of `fsvqa train`; `custom_layers` names your layers.

    >>> vqa = Answerer.load(train("records/mine", "model", epochs=10))
    """
    strategy = strategy or find_strategy()
    records, out = Records.of(records), Path(out)
    run = Run(model, size, seed, word_vectors, precision, shuffle_images, changes, xla)
    fingerprint = run.fingerprint(records)
    finished = (out / MANIFEST).exists() and read_model_manifest(out)["training"].get("run")
    if finished == fingerprint and not overwrite:
        say(f"{out} already holds the model that these records and settings give.")
        return out
    if is_chief(strategy):
        check_destination(out, overwrite)
    if size == "paper" and records.settings["protocol"] == "paper":
        for departure in departures(records, run, choose_settings(model, size, **changes)):
            say(f"Departs from the paper: {departure}.")

    network, encoder = fit_network(records, run, out, strategy)
    if not is_chief(strategy):
        return None
    trained = from_training(network, records, encoder)
    facts = {**trained.facts, "run": fingerprint}
    if records.questions("val"):
        facts["validation"] = evaluate(trained, records, "val")
        # Released records do not say where their val came from, so it counts as the user's own.
        if not records.settings.get("val_given", True):
            trained = with_split(trained, records, "val")
    save_model(replace(trained, facts=facts), out, overwrite)
    for checkpoint in checkpoint_paths(out, run, records):
        remove_checkpoint(checkpoint)
    return out


def departures(records: Records, run: Run, settings: Settings) -> list[str]:
    """Each way in which a run at the paper's size and protocol still differs from the paper."""
    paper, answers = choose_settings(run.model, "paper"), records.answers
    regions = {count for shard in records.shards for count in shard.regions}
    found = [
        f"{name} is {value}, not {getattr(paper, name)}"
        for name, value in vars(settings).items()
        if value != getattr(paper, name)
    ]
    if (records.encoder.kind, records.encoder.region_dim, regions) != ("imported", 2048, {100}):
        found.append(
            f"the features are from {records.encoder}, with up to {max(regions)} regions, "
            "not 100 bottom-up regions of 2,048"
        )
    if "glove" not in (run.word_vectors or "").lower():
        found.append(f"the word vectors are {run.word_vectors or 'the default ones'}, not GloVe")
    if (len(answers.base), len(answers.novel)) != (2584, 1859):
        found.append(
            f"there are {len(answers.base):,} base and {len(answers.novel):,} novel answers, "
            "not 2,584 and 1,859"
        )
    return [
        *found,
        "features are stored in half precision",
        "a batch holds about 128 questions grouped by image, not exactly 128 drawn one by one",
        "padding is masked and attention is normalised per word (see docs/models.md)",
    ]
