"""The three published networks behind `pretrained`. Each is opened when it is first needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fsvqa_tf.backbones.backbone import Embedded, Photo
from fsvqa_tf.backbones.encoders import Encoders, Recent
from fsvqa_tf.blip.blip import REPOSITORY, RESIZING, REVISION, Blip, Read, Seen
from fsvqa_tf.encoders.checkpoint import Checkpoint
from fsvqa_tf.encoders.features import texture_of
from fsvqa_tf.encoders.reading import read_ahead
from fsvqa_tf.encoders.sentence_encoder import SentenceEncoder
from fsvqa_tf.hardware import gpus
from fsvqa_tf.head.vectors import Vectors, hashed, words_of
from fsvqa_tf.tensors import Tensor

# The photos in a job that repay tracing the image tower, and the networks that read text.
FOR_TOWER, FOR_TEXT = 12, 50


class Proposed(NamedTuple):
    """The pretrained backbone's `Embedded.state`."""

    guesses: Tensor
    chances: Tensor
    read: Read | None


class TracedOnRepeat:
    """Runs a function eagerly, until it is likely to repay the seconds that tracing it takes.

    That is in a job of `worth` photos, or from the second call about a single photo.
    """

    def __init__(self, function: Callable[..., Any], worth: int = FOR_TEXT) -> None:
        self.function, self.worth, self.called = function, worth, False
        self.traced: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any, photos: int) -> Any:
        if self.called and not self.traced and (photos == 1 or photos >= self.worth):
            specs = tf.nest.map_structure(_any_batch, arguments)
            self.traced = tf.function(self.function, input_signature=specs, autograph=False)
        result = (self.traced if self.traced and photos else self.function)(*arguments)
        self.called = True  # Now its networks are open, which cannot be done inside a trace.
        return result


def _any_batch(value: Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None, *value.shape[1:]][: len(value.shape)], value.dtype)


class PretrainedNetworks:
    """BLIP answers. With lessons, SigLIP tells which thing, and MiniLM which question.

    `folder` holds BLIP's files, where they are not the published ones. `fingerprints` are those
    of the networks that made any stored lessons.
    """

    def __init__(
        self, folder: str | None, encoders: Encoders, fingerprints: Mapping[str, str] | None = None
    ) -> None:
        self.folder, self.encoders = folder, encoders
        self.fingerprints, self._recent = dict(fingerprints or {}), Recent()
        self.recent_questions = Recent()
        self._see = TracedOnRepeat(lambda pixels: self.blip.see_pixels(pixels), FOR_TOWER)
        self._answer = TracedOnRepeat(self._read_and_propose)
        self._sentences = TracedOnRepeat(lambda questions: self.sentences(questions))
        source = (folder, "") if folder else (REPOSITORY, REVISION)
        self.checkpoint = self._checked("blip", Checkpoint(*source, "BLIP-VQA"))

    def _checked(self, role: str, checkpoint: Checkpoint) -> Checkpoint:
        found = checkpoint.fingerprint()
        if self.fingerprints.setdefault(role, found) != found:
            raise checkpoint.refusal("this model was taught with other weights. Give it those")
        return checkpoint

    @cached_property
    def blip(self) -> Blip:
        return Blip(self.checkpoint)

    @cached_property
    def sentences(self) -> SentenceEncoder:
        encoder = SentenceEncoder.load()
        self._checked("sentences", encoder.checkpoint)
        return encoder

    def _read_and_propose(
        self, seen: Seen, questions: Tensor, owners: Tensor, guesses: Tensor
    ) -> tuple[Tensor, Read, Tensor, Tensor]:
        read = self.blip.read(seen, questions, owners)
        return words_of(questions), read, *self.blip.propose(read, guesses)

    def see(self, photos: Sequence[Photo], in_job: int) -> Iterator[tuple[slice, Seen]]:
        """Some of a job's photos, a few at a time. A job's only photo is remembered."""
        named = ((photo.name, photo.read()) for photo in photos)
        decoded = read_ahead(named, self.blip.size, RESIZING)
        at_once = 16 if gpus() else 4  # A photo takes over 100 MB while it is encoded.

        def seen() -> Seen:
            pixels = np.stack([pixels for _, pixels in islice(decoded, at_once)])
            return self._see(pixels, photos=in_job)

        for start in range(0, len(photos), at_once):
            found = self._recent.get(photos[0].digest, seen) if in_job == 1 else seen()
            yield slice(start, start + at_once), found

    def embedded(
        self,
        seen: Seen,
        looks: tuple[Tensor, Tensor] | None,
        questions: Tensor,
        owners: Tensor,
        guesses: int,
        photos: int = 0,
    ) -> Embedded:
        """`looks` is the photos' SigLIP regions and image vectors, if the head needs vectors.

        `photos` is how many the whole job has, or 0 in an export.
        """
        words, read, answers, logs = self._answer(
            seen, questions, owners, tf.constant(guesses), photos=photos
        )
        # A later proposal can be likelier as a whole, but the greedy one is BLIP's answer.
        state = Proposed(
            answers, tf.exp(tf.minimum(logs, logs[:, :1] - 0.01 * np.arange(guesses))), read
        )
        if looks is None:
            return Embedded(words, None, state)
        regions, image = looks
        texture = texture_of(regions, tf.ones(tf.shape(regions)[:2], tf.bool))
        states = [tf.math.l2_normalize(one, -1) for one in (read.answer_state, read.states[:, 0])]
        vectors = Vectors(
            question=self._sentences(questions, photos=photos),
            photo=tf.gather(tf.math.l2_normalize(tf.cast(image, tf.float32), -1), owners),
            texture=tf.gather(texture, owners),
            joint=tf.concat(states, axis=1),
            wording=hashed(words),
        )
        return Embedded(words, vectors, state)

    def resources(self, vectors: bool) -> list[Any]:
        """The variables and tables that `embedded` uses."""
        if not vectors:
            return self.blip.resources
        siglip = [variable.value for variable in self.encoders.encoder.variables]
        return [*self.blip.resources, *self.sentences.resources, *siglip]
