"""From a trained network and its records to a whole model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf

from fsvqa_tf.answering.model import Model
from fsvqa_tf.answers.normalise import normalise, trim
from fsvqa_tf.answers.split import RARE_CAP
from fsvqa_tf.backbones.encoders import Encoders
from fsvqa_tf.backbones.trained import TrainedBackbone
from fsvqa_tf.class_means.bank import label_matrix
from fsvqa_tf.class_means.fitting import HeadFitter
from fsvqa_tf.encoders import statistics
from fsvqa_tf.encoders.encoder import Encoder
from fsvqa_tf.head.choosing import Labelled, photo_numbers
from fsvqa_tf.head.training import Training, fit_training
from fsvqa_tf.head.vectors import Vectors
from fsvqa_tf.lessons.history import History
from fsvqa_tf.models.frozen import FrozenNetwork
from fsvqa_tf.models.vqa_model import VQAModel
from fsvqa_tf.progress import say
from fsvqa_tf.records.records import Records
from fsvqa_tf.sampling import sample

# The head keeps a sample of a large set, so its memory, an export's size and the time to answer
# are bounded. The network and the class means have learned from the rest.
MOST_EXAMPLES, MOST_OF_A_HELD_OUT_SPLIT = 8000, 2000


def from_training(network: VQAModel, records: Records, tuned: Encoder | None = None) -> Model:
    """Freezes a copy of the network, fits the head on dev, and then learns dev's examples too."""
    frozen = FrozenNetwork(network.in_float32(), records.tokeniser, tuned)
    encoders, table = Encoders(records.encoder, tuned), getattr(network, "word_table", None)
    means, bank = HeadFitter(frozen, records, table or encoders.text).fit()
    summary = None
    if records.encoder.kind == "imported":
        names = list(records.image_keys)[: 4 * statistics.SAMPLE_IMAGES]
        summary = statistics.summarise(records.features(names))
    backbone = TrainedBackbone(frozen, encoders, records.rule, means, bank, table, summary)
    wider = _shown(backbone, records, "dev")
    training = _fit_examples(backbone, records, list(wider.answers))
    facts = {"images": sorted(records.keys_of("train")), "counts": records.manifest["counts"]}
    return Model(wider, History(records.rule), training, facts=facts)


def with_split(model: Model, records: Records, split: str) -> Model:
    """After a split has been reported on, the model that is kept learns from it."""
    assert isinstance(model.backbone, TrainedBackbone) and model.training
    backbone, examples = _shown(model.backbone, records, split), model.training.examples
    rows = sample(range(len(records.questions(split))), MOST_OF_A_HELD_OUT_SPLIT)
    names = _names(records, {split: rows}, list(backbone.answers), examples.names)
    more, _ = _embed(backbone, records, split, rows, names)
    return replace(
        model,
        backbone=backbone,
        training=replace(model.training, examples=examples.extended(names, more)),
    )


def _fit_examples(backbone: TrainedBackbone, records: Records, answers: Sequence[str]) -> Training:
    """The head over the train and dev examples of these answers. `backbone` has not seen dev."""
    wanted, labels = set(answers), records.labels("train")
    dev = sample(range(len(records.questions("dev"))), MOST_OF_A_HELD_OUT_SPLIT)
    usable = [row for row, label in enumerate(labels) if not wanted.isdisjoint(label)]
    rows = {"train": sample(usable, MOST_EXAMPLES - len(dev)), "dev": dev}
    names = _names(records, rows, answers)
    say(f"Fitting the head to {len(rows['train']) + len(dev):,} examples.")
    given, _ = _embed(backbone, records, "train", rows["train"], names)
    prior, first_dev = np.zeros((0, len(names)), "float32"), len(given)
    if dev:
        more, prior = _embed(backbone, records, "dev", dev, names, scored=True)
        given += more
    return fit_training(names, given, backbone.photo_unit, np.arange(first_dev, len(given)), prior)


def _names(
    records: Records, rows: dict[str, list[int]], answers: Sequence[str], first: Sequence[str] = ()
) -> list[str]:
    """`first`, then those of the answers that these rows of these splits have."""
    given = {a for split, own in rows.items() for row in own for a in records.labels(split)[row]}
    return list(dict.fromkeys([*first, *(answer for answer in answers if answer in given)]))


def _embed(
    backbone: TrainedBackbone,
    records: Records,
    split: str,
    rows: Sequence[int],
    names: Sequence[str],
    scored: bool = False,
) -> tuple[Labelled, np.ndarray]:
    """Some rows as examples and, if `scored`, the backbone's scores for them."""
    questions = [records.questions(split)[row] for row in rows]
    listed = {name: column for column, name in enumerate(backbone.answers)}
    columns = [listed.get(name, len(listed)) for name in names]
    prior = backbone.prior(tf.convert_to_tensor) if scored else None
    order, parts, scores = [], [], np.zeros((len(rows) * scored, len(names)), "float32")
    for ids, embedded in backbone.embed_records(records, questions):
        assert embedded.vectors is not None
        order.append(ids)
        # The network's hidden vector has learned the training labels, so the head leaves it out.
        parts.append(embedded.vectors._replace(joint=embedded.vectors.joint[:, :0]).stored())
        if prior:
            scores[ids] = np.pad(prior(embedded).listed, [(0, 0), (0, 1)])[:, columns]
    vectors = Vectors.joined(parts).take(np.argsort(np.concatenate(order)))
    labels = label_matrix([records.labels(split)[row] for row in rows], names)
    return Labelled(
        vectors, labels, photo_numbers(records.image_keys[q.image] for q in questions)
    ), scores


def _shown(backbone: TrainedBackbone, records: Records, split: str) -> TrainedBackbone:
    """With a held-out split's examples in the class means, and its new answers while they fit."""
    questions, labels = records.questions(split), records.labels(split)
    if not questions:
        return backbone
    counts = Counter(name for label in labels for name in label)
    spellings = {normalise(a, records.rule): trim(a) for q in questions[::-1] for a in q.answers}
    room = max(RARE_CAP - int((backbone.bank.columns < 0).sum()), 0)
    new = [name for name, _ in counts.most_common() if not backbone.knows(name)][:room]
    bank = backbone.bank + backbone.blank({name: spellings[name] for name in new})
    bank = replace(bank, frequencies=bank.frequencies + [counts[name] for name in bank.names])
    weights, stream = bank.label_matrix(labels), backbone.network.stream(records, questions)
    return replace(backbone, bank=bank.shown((weights[ids], out.views) for ids, out in stream))
