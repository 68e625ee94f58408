"""The exported signatures: what a request holds, and the graph that answers it."""

from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from fsvqa_tf.encoders.decoding import decode_photos
from fsvqa_tf.encoders.encoder import Encoder
from fsvqa_tf.serving.scorer import Scorer

Tensors = dict[str, tf.Tensor]
QUESTION = "What is in the picture?"
TYPICAL_BOXES = 36


@dataclass(frozen=True)
class Signature:
    function: tf.types.experimental.ConcreteFunction
    example: Tensors
    """A batch of one, for the server to warm up on."""


def signatures(scorer: Scorer, encoder: Encoder | None) -> dict[str, Signature]:
    features = _from_features(scorer)
    default = features if encoder is None else _from_photos(scorer, encoder)
    return {"serving_default": default, "from_features": features}


def _from_photos(scorer: Scorer, encoder: Encoder) -> Signature:
    size = encoder.spec.size

    def from_photos(image_bytes: tf.Tensor, question: tf.Tensor) -> Tensors:
        pixels, decoded = decode_photos(image_bytes, size)
        regions, image = (tf.cast(part, tf.float16) for part in encoder(pixels))
        mask = tf.ones(tf.shape(regions)[:2], tf.bool)
        return _reply(*scorer.answer(regions, mask, image, question), decoded)

    grey = tf.io.encode_jpeg(tf.fill([size, size, 3], tf.constant(128, tf.uint8)))
    return _trace(from_photos, image_bytes=grey[None])


def _from_features(scorer: Scorer) -> Signature:
    spec = scorer.spec

    def from_features(
        regions: tf.Tensor, question: tf.Tensor, image: tf.Tensor | None = None
    ) -> Tensors:
        mask = tf.reduce_any(regions != 0, axis=-1)
        count = tf.reduce_sum(tf.cast(mask, tf.float32), axis=1)
        regions = tf.cast(regions, tf.float16)  # as the records store them
        if image is None:
            image = tf.reduce_sum(tf.cast(regions, tf.float32), axis=1) / count[:, None]
        answers, scores = scorer.answer(regions, mask, tf.cast(image, tf.float16), question)
        return _reply(answers, scores, count > 0)

    example = {"regions": tf.ones([1, spec.grid**2 or TYPICAL_BOXES, spec.region_dim])}
    if spec.kind != "imported":
        example["image"] = tf.ones([1, spec.image_dim])
    return _trace(from_features, **example)


def _reply(answers: tf.Tensor, scores: tf.Tensor, seen: tf.Tensor) -> Tensors:
    """A request with nothing to look at gets empty answers and zero scores."""
    seen = seen[:, None]
    return {"answers": tf.where(seen, answers, ""), "scores": tf.where(seen, scores, 0.0)}


def _trace(function: Callable[..., Tensors], **example: tf.Tensor) -> Signature:
    """Trace for inputs like the example's, with any batch size and any number of regions."""
    example["question"] = tf.constant([QUESTION])
    specs = {}
    for name, value in example.items():
        free = 2 if name == "regions" else 1
        specs[name] = tf.TensorSpec([None] * free + value.shape[free:], value.dtype, name)
    return Signature(tf.function(function, autograph=False).get_concrete_function(**specs), example)
