"""BERT's uncased WordPiece, to ids and back, in graph ops that the stock TF Serving has."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text

from fsvqa_tf.encoders.checkpoint import VOCABULARY, Checkpoint
from fsvqa_tf.encoders.strips import Strips
from fsvqa_tf.hardware import on_host
from fsvqa_tf.text.tokeniser import leading_text

UNKNOWN, OPENING, CLOSING = "[UNK]", "[CLS]", "[SEP]"
MOST_TOKENS = 128
LONGEST_WORD = 100
SPACE = r"[\t\n\r\p{Z}]"
UNSEEN = r"[\p{Mn}\p{C}\x{FFFD}]"  # accents, control characters and mended bytes
IDEOGRAPHS = r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2FA1F}"
ALONE = rf"[[:punct:]\p{{P}}{IDEOGRAPHS}]"
# Splitting put spaces round every mark. These take out the ones that people do not write.
TIDYING = (
    (r" ##", ""),
    (r" +", " "),
    (r"(\d) ([.:]) (\d)", r"\1\2\3"),
    (r"(\d) ([.:]) (\d)", r"\1\2\3"),  # Again, because the matches in 1 : 2 : 3 overlap.
    (r" , (\d{3})\b", r",\1"),
    (r" ' (s|t|d|m|re|ve|ll|clock)\b", r"'\1"),
    (r" \. (com|org|net|gov|edu)\b", r".\1"),
    (r" ?([-/_@]) ?", r"\1"),
    (r" ([.,:;!?%)'])", r"\1"),
    (r"([$£€#(]) ", r"\1"),
)


class Sentences(NamedTuple):
    """A batch of texts, as one flat list of tokens."""

    ids: tf.Tensor
    positions: tf.Tensor
    owners: tf.Tensor
    """The text that each token is in."""
    strips: Strips


class WordPieces:
    """The checkpoint's vocabulary, for a word table of `rows` rows and `positions` positions."""

    def __init__(self, checkpoint: Checkpoint, rows: int, positions: int) -> None:
        pieces = checkpoint.needed(VOCABULARY).read_bytes().splitlines()
        ids = {piece: index for index, piece in enumerate(pieces)}
        marks = [ids.get(mark.encode(), -1) for mark in (UNKNOWN, OPENING, CLOSING)]
        # BLIP's table has two rows beyond its vocabulary, for marks of its own.
        if min(marks) < 0 or not 0 <= rows - len(pieces) <= 2:
            raise checkpoint.refusal(f"its {VOCABULARY} is not the vocabulary of its weights")
        unknown, self.opening, self.closing = map(np.int64, marks)
        self.most = min(MOST_TOKENS, positions) - 2
        entries = tf.lookup.KeyValueTensorInitializer(
            list(ids), list(ids.values()), tf.string, tf.int64
        )
        self.table = tf.lookup.StaticHashTable(entries, -1)
        self.splitter = tensorflow_text.WordpieceTokenizer(
            self.table, max_bytes_per_word=LONGEST_WORD, unknown_token=pieces[unknown]
        )
        written = [b"" if len(piece) > 2 and piece[:1] == b"[" else piece for piece in pieces]
        written += [b""] * (rows - len(pieces))
        self.written = tf.constant(written)
        self.begins_word = tf.constant([bool(w) and not w.startswith(b"##") for w in written])

    @on_host()
    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Each text's ids, with no marks round them. A long text is cut short."""
        text = tensorflow_text.normalize_utf8(tf.strings.lower(leading_text(texts), "utf-8"), "NFD")
        text = tf.strings.regex_replace(tf.strings.regex_replace(text, SPACE, " "), UNSEEN, "")
        words = tensorflow_text.regex_split(text, f" |{ALONE}", ALONE)
        return self.splitter.tokenize(words).merge_dims(1, 2)[:, : self.most]

    @on_host()
    def sentences(self, texts: tf.Tensor) -> Sentences:
        """The texts between [CLS] and [SEP], as an encoder takes them."""
        count = tf.size(texts)
        opening, closing = (tf.fill([count, 1], mark) for mark in (self.opening, self.closing))
        ids = tf.concat([opening, self.split(texts), closing], axis=1)
        owners = ids.value_rowids()
        strips = Strips.of(owners, count)
        positions = strips.slots % tf.shape(strips.mask, tf.int64)[1]
        return Sentences(ids.values, positions, owners, strips)

    @on_host()
    def join(self, ids: tf.Tensor) -> tf.Tensor:
        """Each row of ids as people would write it. Marks such as [SEP] leave no trace."""
        text = tf.strings.reduce_join(tf.gather(self.written, ids), axis=-1, separator=" ")
        for pattern, rewrite in TIDYING:
            text = tf.strings.regex_replace(text, pattern, rewrite)
        return tf.strings.strip(text)
