"""BLIP-VQA (Li et al., 2022), from encoded photos and strings to strings.

Every method is stock TensorFlow with batches of any size. It runs eagerly, which suits a few
calls, or inside a `tf.function`, and a SavedModel of it needs neither Python nor XLA.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fsvqa_tf.blip.answer_decoder import AnswerDecoder
from fsvqa_tf.blip.image_tower import ImageTower
from fsvqa_tf.encoders.bert import Bert, Memory
from fsvqa_tf.encoders.checkpoint import Checkpoint
from fsvqa_tf.encoders.decoding import decode_photos
from fsvqa_tf.encoders.strips import HIDDEN, Strips, attention_bias
from fsvqa_tf.encoders.word_pieces import WordPieces
from fsvqa_tf.hardware import building_in, on_host

REPOSITORY = "Salesforce/blip-vqa-base"
REVISION = "787b3d35d57e49572baabd22884b3d5a05acf072"
RESIZING = "bicubic"
LONGEST_ANSWER = 20  # tokens, as in Transformers

Chooser = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
"""Given the unfinished rows, a position and its log-probabilities, gives the tokens there."""


class Seen(NamedTuple):
    """All that questions need of some photos. Each tensor has a row for each photo."""

    decoded: tf.Tensor
    """False for a file that could not be decoded, which is seen as black."""
    memories: tuple[Memory, ...]
    """The keys and values for each layer of the question encoder: 43 MB a photo."""


class Read(NamedTuple):
    """Some questions, each read beside its photo. Each tensor has a row for each question."""

    states: tf.Tensor
    """(questions, longest, width), with zeros where `mask` is False."""
    mask: tf.Tensor
    answer_state: tf.Tensor
    """The decoder's state before the answer's first token."""
    first_word: tf.Tensor
    """(questions, vocabulary): the log-probabilities of that token."""
    memories: tuple[Memory, ...]
    """The keys and values of `states`, for each layer of the decoder."""
    past: tuple[Memory, ...]
    """The decoder's own keys and values so far."""


class Blip:
    """The image tower, the question encoder and the answer decoder.

    >>> blip = Blip(Checkpoint(REPOSITORY, REVISION, "BLIP-VQA"))
    >>> seen = blip.see([Path("shelf.jpg").read_bytes()])
    >>> read = blip.read(seen, ["How many cartons are there?"], [0])
    >>> answers, log_probabilities = blip.propose(read, top=3)
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        def load(network: Callable[[Checkpoint], Any]) -> Any:
            with building_in("float32"):
                return network(checkpoint)

        encoder = partial(Bert, prefix="text_encoder.", part="text_config", crossed=True)
        with ThreadPoolExecutor() as pool:  # Copying the weights is most of a cold start.
            networks = pool.map(load, (ImageTower, encoder, AnswerDecoder))
        self.image_tower, self.encoder, self.decoder = networks
        self.size = self.image_tower.size
        self.vocabulary: int = self.encoder.words.shape[0]
        self.pieces = WordPieces(checkpoint, self.vocabulary, self.encoder.shape.length)
        self.start = np.int64(self.vocabulary - 2)  # The table ends with [DEC] and [ENC].

    @property
    def resources(self) -> list[Any]:
        """The table and the variables, for a `tf.Module` to hold when it is saved."""
        layers = self.image_tower, self.encoder, self.decoder
        return [self.pieces.table, *(v.value for layer in layers for v in layer.variables)]

    def see(self, photos: tf.Tensor) -> Seen:
        """Encode the (photos,) contents of JPEG, PNG, WebP, BMP or GIF files."""
        pixels, decoded = decode_photos(
            tf.convert_to_tensor(photos, tf.string), self.size, RESIZING
        )
        return self.see_pixels(pixels)._replace(decoded=decoded)

    def see_pixels(self, pixels: tf.Tensor) -> Seen:
        """Encode what `read_photos(photos, blip.size, RESIZING)` gives for any supported format."""
        memories = self.encoder.remember(self.image_tower(tf.convert_to_tensor(pixels)))
        return Seen(tf.ones(tf.shape(pixels)[:1], tf.bool), memories)

    def read(self, seen: Seen, questions: tf.Tensor, photo_index: tf.Tensor) -> Read:
        """Read (n,) questions, each about the photo of `seen` that its index names."""
        questions = tf.convert_to_tensor(questions, tf.string)
        ids, positions, owners, sentences = self.pieces.sentences(questions)
        count, mask = tf.size(questions), sentences.mask
        with on_host():
            askers = Strips.of(tf.gather(photo_index, owners), tf.size(seen.decoded))
            starts, alone = tf.fill([count], self.start), Strips.of(tf.range(count), count)
        states = self.encoder(ids, positions, sentences, seen.memories, askers)

        memories = self.decoder.bert.remember(states)
        answer_state, first_word, past = self.decoder(
            starts, tf.constant(0, tf.int64), None, memories, alone, attention_bias(mask)
        )
        return Read(states, mask, answer_state, first_word, memories, past)

    def propose(self, read: Read, top: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        """(n, top) answers and their log-probabilities.

        Each continues one of the likeliest first tokens greedily, so the first is the greedy
        answer, and a later one can be likelier as a whole.
        """
        first = tf.math.top_k(tf.where(self.pieces.begins_word, read.first_word, HIDDEN), top)
        with on_host():
            question_index = tf.repeat(tf.range(tf.shape(read.mask, tf.int64)[0]), top)
            tokens = tf.cast(tf.reshape(first.indices, [-1]), tf.int64)
        ids, totals = self._continue(
            read,
            question_index,
            tokens,
            lambda rows, position, scores: tf.argmax(scores, -1),
            min(LONGEST_ANSWER, self.pieces.most),
        )
        return tf.reshape(self.pieces.join(ids), [-1, top]), tf.reshape(totals, [-1, top])

    def score(self, read: Read, answers: tf.Tensor, question_index: tf.Tensor) -> tf.Tensor:
        """The log-probability of each of (m,) answers, end mark included, to its question."""
        end = self.pieces.closing
        with on_host():
            ids = self.pieces.split(tf.convert_to_tensor(answers, tf.string)).to_tensor(end)
            ids = tf.pad(ids, [[0, 0], [0, 1]], constant_values=end)
        return self._continue(
            read,
            tf.cast(question_index, tf.int64),
            ids[:, 0],
            lambda rows, position, scores: tf.gather(ids[:, position], rows),
            tf.shape(ids)[1],
        )[1]

    def _continue(
        self, read: Read, question_index: tf.Tensor, first: tf.Tensor, choose: Chooser, limit: Any
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Carry each first token on to the end mark. Gives the ids and their log-probability.

        An answer leaves the batch as soon as it ends. The host keeps the list of those that go on.
        """
        end, count, bias = self.pieces.closing, tf.size(first), attention_bias(read.mask)

        def step(ids: tf.Tensor, totals: tf.Tensor, rows: tf.Tensor, past: Any) -> tuple[Any, ...]:
            with on_host():
                position, last = tf.shape(ids, tf.int64)[1], tf.gather(ids[:, -1], rows)
                askers = Strips.of(tf.gather(question_index, rows), tf.shape(read.mask)[0])
            _, scores, past = self.decoder(last, position, past, read.memories, askers, bias)
            chosen = choose(rows, position, scores)
            gained = tf.gather(scores, chosen, batch_dims=1)
            with on_host():
                column = tf.tensor_scatter_nd_update(tf.fill([count], end), rows[:, None], chosen)
                ids = tf.concat([ids, column[:, None]], axis=1)
                totals = tf.tensor_scatter_nd_add(totals, rows[:, None], gained)
                going_on = tf.where(chosen != end)[:, 0]
                rows = tf.gather(rows, going_on)
            return ids, totals, rows, _rows_of(past, going_on)

        with on_host():
            rows, cells = tf.where(first != end)[:, 0], tf.stack([question_index, first], axis=1)
            owners, ids = tf.gather(question_index, rows), first[:, None]
        totals, past = tf.gather_nd(read.first_word, cells), _rows_of(read.past, owners)
        growing = tf.nest.map_structure(
            lambda x: tf.TensorShape([None, x.shape[1], None, x.shape[3]]), past
        )
        anything = tf.TensorShape([None])
        return tf.while_loop(
            lambda ids, totals, rows, past: (tf.size(rows) > 0) & (tf.shape(ids)[1] < limit),
            step,
            (ids, totals, rows, past),
            (tf.TensorShape([None, None]), anything, anything, growing),
        )[:2]


def _rows_of(tensors: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda x: tf.gather(x, rows), tensors)
