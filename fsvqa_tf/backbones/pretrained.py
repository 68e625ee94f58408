"""BLIP-VQA as a backbone: open-ended answers with no training run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from fsvqa_tf.backbones.backbone import (
    TOP,
    Batches,
    Embedded,
    Graph,
    Image,
    Need,
    Photo,
    grey_photo,
)
from fsvqa_tf.backbones.pretrained_networks import PretrainedNetworks
from fsvqa_tf.encoders.decoding import decode_photos
from fsvqa_tf.encoders.features import Features
from fsvqa_tf.encoders.spec import EncoderSpec
from fsvqa_tf.errors import UserError
from fsvqa_tf.head.examples import Hold
from fsvqa_tf.head.head import Scores
from fsvqa_tf.head.naming import naming
from fsvqa_tf.head.vectors import hashed
from fsvqa_tf.lessons.history import History
from fsvqa_tf.tensors import Tensor
from fsvqa_tf.text.tokeniser import as_strings

MOST_QUESTIONS, MOST_GUESSES = 128, 20  # at once
# A name with no photo is given where SigLIP's cosine between the two passes the threshold.
NAME_THRESHOLD, NAME_SCALE = 0.1, 100.0
NO_FEATURES = "The pretrained model looks at the photos themselves. Give it --images."


@dataclass(frozen=True)
class PretrainedBackbone:
    """See `Backbone` for the methods."""

    networks: PretrainedNetworks
    answers: Mapping[str, str] = field(default_factory=dict)
    texts: Mapping[str, np.ndarray] = field(default_factory=dict)
    """SigLIP's vector for each answer that was taught by its name alone."""
    kind = "pretrained"
    rule = "plain"
    photo_unit = 1.0
    chunk = 64

    def knows(self, name: str) -> bool:
        return False

    def checked(
        self, spec: EncoderSpec, features: Iterable[tuple[str, Features]], source: object
    ) -> Iterable[tuple[str, Features]]:
        raise UserError(NO_FEATURES)

    def embed(
        self, images: Sequence[Image], questions: Sequence[str], owners: np.ndarray, need: Need
    ) -> Batches:
        photos = [image for image in images if isinstance(image, Photo)]
        if len(photos) < len(images):
            raise UserError(NO_FEATURES)
        looks = None
        if need.vectors:
            features = self.networks.encoders.features(photos, need.photos)
            looks = np.stack([f.regions for f in features]), np.stack([f.image for f in features])
        guesses = min(need.guesses, MOST_GUESSES)
        for part, seen in self.networks.see(photos, need.photos):
            about = np.flatnonzero((owners >= part.start) & (owners < part.stop))
            shown = looks and (looks[0][part], looks[1][part])
            for ids in np.split(about, range(MOST_QUESTIONS, len(about), MOST_QUESTIONS)):
                asked = as_strings([questions[index] for index in ids])
                own = (owners[ids] - part.start).astype("int32")
                read = partial(
                    self.networks.embedded, seen, shown, asked, own, guesses, need.photos
                )
                if need.photos == len(questions) == 1:  # A correction asks, teaches and asks again.
                    key = photos[0].digest, questions[0], need.vectors, guesses
                    yield ids, self.networks.recent_questions.get(key, read)
                else:
                    yield ids, read()

    def prior(self, hold: Hold) -> Callable[[Embedded], Scores]:
        keys = hold(hashed(as_strings(list(self.answers))))
        if self.texts:
            texts = hold(tf.math.l2_normalize(np.array([*self.texts.values()], "float32"), -1))
            places = hold((np.array([*self.texts])[:, None] == [*self.answers]).astype("float32"))

        def scores(embedded: Embedded) -> Scores:
            guesses, chances, _ = embedded.state
            same = tf.cast(hashed(guesses)[:, :, None] == keys, tf.float32)
            listed = tf.reduce_sum(same * chances[:, :, None], axis=1)
            chances *= 1 - tf.reduce_sum(same, axis=2)
            if not self.texts or embedded.vectors is None:
                return Scores(listed, guesses, chances)
            asked = embedded.vectors.unit()
            logits = NAME_SCALE * (tf.matmul(asked.photo, texts, transpose_b=True) - NAME_THRESHOLD)
            named = tf.nn.softmax(tf.pad(logits, [[0, 0], [0, 1]]))[:, :-1]
            named *= naming(asked, self.kind)[:, None]
            left = 1 - tf.reduce_sum(named, axis=1, keepdims=True)
            return Scores(left * listed + tf.matmul(named, places), guesses, left * chances)

        return scores

    def guesses(self, embedded: Embedded) -> list[dict[str, float]]:
        rows = zip(*(part.numpy().tolist() for part in embedded.state[:2]), strict=True)
        return [{text.decode(): p for text, p in zip(*row, strict=True)} for row in rows]

    def score(self, embedded: Embedded, answers: Sequence[str], rows: np.ndarray) -> np.ndarray:
        parts = [
            slice(start, start + MOST_QUESTIONS) for start in range(0, len(rows), MOST_QUESTIONS)
        ]
        blip, read = self.networks.blip, embedded.state.read
        return np.exp(
            np.concatenate([blip.score(read, as_strings(answers[p]), rows[p]) for p in parts])
        )

    def taught(self, history: History) -> "PretrainedBackbone":
        named = [
            name for one in history.in_force if not one.vectors for name in one.named(self.rule)
        ]
        texts = dict(self.texts)
        if new := [name for name in named if name not in texts]:
            if (tower := self.networks.encoders.text) is None:
                raise UserError("This encoder has no text tower, so an answer needs photos.")
            texts.update(zip(new, tower.answer_vectors(new).astype("float16"), strict=True))
        return replace(self, answers=history.spellings, texts={name: texts[name] for name in named})

    def relabelled(self, changes: Mapping[str, str | None]) -> "PretrainedBackbone":
        return self

    def graphs(self, vectors: bool) -> tuple[dict[str, Graph], list[Any]]:
        networks = self.networks

        def from_photos(image_bytes: Tensor, question: Tensor) -> tuple[Embedded, Tensor]:
            # Requests about one photo that the server has batched share its encoding.
            photos, owners = tf.unique(image_bytes)
            seen, looks = networks.blip.see(photos), None
            if vectors:
                encoder = networks.encoders.encoder
                regions, image = encoder(decode_photos(photos, encoder.spec.size)[0])
                looks = tf.cast(regions, tf.float16), tf.cast(image, tf.float16)
            embedded = networks.embedded(seen, looks, question, owners, TOP)
            return embedded, tf.gather(seen.decoded, owners)

        graph = Graph(from_photos, {"image_bytes": grey_photo(networks.blip.size)})
        return {"serving_default": graph}, networks.resources(vectors)
