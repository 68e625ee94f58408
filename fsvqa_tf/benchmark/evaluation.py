"""How well a trained model does on a split, beside a baseline that never sees the image."""

from typing import Any

import numpy as np

from fsvqa_tf.answering.answers import Answered
from fsvqa_tf.answering.held_out import blind_regression, by_answer_type
from fsvqa_tf.answering.model import Model
from fsvqa_tf.answers.accuracy import accuracy, percent
from fsvqa_tf.answers.answer_types import answer_type
from fsvqa_tf.backbones.trained import TrainedBackbone
from fsvqa_tf.head.vectors import distances
from fsvqa_tf.records.records import Records

BINS = 10


def calibration_error(confidence: np.ndarray, accuracies: np.ndarray) -> float:
    """The mean gap between confidence and accuracy over ten equal bins, in points."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return round(100 * float(abs(np.bincount(bins, confidence - accuracies)).sum()) / len(bins), 2)


def evaluate(model: Model, records: Records, split: str) -> dict[str, Any]:
    """VQA accuracy in percent: on all the questions, and on those with a base answer.

    The `network_` figures are for the network's own logits, with no head. `blind` is the
    regression over the same training examples, from their words alone.
    """
    backbone, questions, labels = model.backbone, records.questions(split), records.labels(split)
    assert isinstance(backbone, TrainedBackbone) and model.training
    base, examples = backbone.network.network.sizes.answers, model.training.examples
    baseline = blind_regression(examples)
    whole, network, blind, confidence = np.zeros((4, len(questions)))
    for ids, embedded in backbone.embed_records(records, questions):
        assert embedded.vectors is not None
        apart = distances(embedded.vectors.unit(), baseline.vectors, 1.0)
        guesses = (baseline.kernel(apart).numpy() @ baseline.weights).argmax(1)
        rows = zip(
            ids,
            Answered(model, embedded).best(1),
            embedded.state.logits.argmax(1),
            guesses,
            strict=True,
        )
        for index, [best], own, guess in rows:
            given = questions[index].answers
            whole[index], confidence[index] = accuracy(best.answer, given), best.score
            network[index] = accuracy(backbone.answers[base[own]], given)
            blind[index] = accuracy(backbone.answers[examples.names[guess]], given)
    in_base = set(base)
    has_base = np.array([not in_base.isdisjoint(label) for label in labels])
    pairs = zip(questions, labels, strict=True)
    types = [q.answer_type or answer_type(next(iter(label), "")) for q, label in pairs]
    return {
        "questions": len(questions),
        "overall": percent(whole),
        "blind": percent(blind),
        "base": percent(whole[has_base]),
        "network_overall": percent(network),
        "network_base": percent(network[has_base]),
        "calibration_error": calibration_error(confidence, whole),
        "per_answer_type": by_answer_type(types, whole, blind),
    }
