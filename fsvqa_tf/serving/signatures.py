"""The exported signatures: what a request holds, and the graph that answers it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from fsvqa_tf.answering.model import Model
from fsvqa_tf.backbones.backbone import Embedded, Graph

Tensors = dict[str, tf.Tensor]
QUESTION = "What is in the picture?"


@dataclass(frozen=True)
class Signature:
    function: tf.types.experimental.ConcreteFunction
    example: Tensors
    """A batch of one, for the server to warm up on."""


def signatures(model: Model) -> tuple[dict[str, Signature], list[Any]]:
    """By name, with every variable and table that they use."""
    graphs, resources = model.backbone.graphs(vectors=bool(model.backbone.answers))
    resources = list(resources)

    def hold(value: Any) -> tf.Variable:
        resources.append(tf.Variable(value, trainable=False))
        return resources[-1]

    scorer, top = model.scorer_with(hold), model.reply_length

    def reply(embedded: Embedded, seen: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A request with nothing to look at is answered as one with no question is."""
        words = tf.where(seen, embedded.words, "")
        answers, scores, _ = scorer.best(scorer(embedded).scores, words, top)
        return tf.ensure_shape(answers, [None, top]), tf.ensure_shape(scores, [None, top])

    return {name: trace(graph, reply) for name, graph in graphs.items()}, resources


def trace(graph: Graph, reply: Callable[[Embedded, tf.Tensor], Sequence[tf.Tensor]]) -> Signature:
    """For inputs like the example's, with any batch size and any number of regions."""

    def answer(**inputs: tf.Tensor) -> Tensors:
        return dict(zip(("answers", "scores"), reply(*graph.embed(**inputs)), strict=True))

    example, specs = graph.example | {"question": tf.constant([QUESTION])}, {}
    for name, value in example.items():
        free = 2 if name == "regions" else 1
        specs[name] = tf.TensorSpec([None] * free + value.shape[free:], value.dtype, name)
    return Signature(tf.function(answer, autograph=False).get_concrete_function(**specs), example)
