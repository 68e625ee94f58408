"""Questions to word ids, in graph ops: training, `ask` and the SavedModel all use this."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf
import tensorflow_text

from fsvqa_tf.hardware import on_host

SPARE_ROWS = 1024
MAX_VOCABULARY = 30_000
MAX_CHARACTERS = 2000
CHUNK = 20_000
# Scripts written without spaces go by character; a symbol such as + or < is a word too.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{S}%#&]"
SEPARATOR = r"[^\p{L}\p{M}\p{N}]"


def leading_text(texts: tf.Tensor) -> tf.Tensor:
    """As much of each text as a tokeniser reads, with any invalid bytes mended."""
    text = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    return tf.strings.substr(text, 0, MAX_CHARACTERS, unit="UTF8_CHAR")


@on_host()
def split_words(questions: tf.Tensor) -> tf.RaggedTensor:
    text = tensorflow_text.case_fold_utf8(leading_text(questions))  # also NFKC
    return tensorflow_text.regex_split(text, f"{UNSPACED}|{SEPARATOR}", UNSPACED)


def as_strings(texts: Sequence[str]) -> tf.Tensor:
    return tf.constant([text.encode(errors="replace") for text in texts], tf.string)


def _chunks(questions: Sequence[str]) -> Iterator[tf.Tensor]:
    for start in range(0, len(questions), CHUNK):
        yield as_strings(questions[start : start + CHUNK])


def build_vocabulary(questions: Sequence[str]) -> list[str]:
    """The commonest words, commonest first."""
    counts: Counter[bytes] = Counter()
    for chunk in _chunks(questions):
        counts.update(split_words(chunk).flat_values.numpy())
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    return [word.decode() for word in ranked[:MAX_VOCABULARY]]


def word_counts(questions: Sequence[str]) -> np.ndarray:
    lengths = (split_words(chunk).row_lengths().numpy() for chunk in _chunks(questions))
    return np.concatenate([np.zeros(0, int), *lengths])


class Tokeniser:
    """Id 0 is padding. Unknown words are hashed into spare rows, so they differ from each other."""

    def __init__(self, vocabulary: Sequence[str], max_words: int) -> None:
        self.vocabulary, self.max_words = list(vocabulary), max_words
        self.size = 1 + len(vocabulary) + SPARE_ROWS
        keys = tf.constant(["", *vocabulary])
        entries = tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys), dtype=tf.int64))
        self.table = tf.lookup.StaticVocabularyTable(entries, SPARE_ROWS)
        self._padded = tf.function(
            lambda questions: self(questions).to_tensor(shape=(None, max_words)),
            input_signature=[tf.TensorSpec([None], tf.string)],
            autograph=False,
        )

    @on_host()
    def __call__(self, questions: tf.Tensor) -> tf.RaggedTensor:
        words = split_words(questions)[:, : self.max_words]
        return words.with_flat_values(tf.cast(self.table.lookup(words.flat_values), tf.int32))

    def ids(self, questions: Sequence[str]) -> np.ndarray:
        """(questions, max_words), padded with zeros."""
        parts = [self._padded(chunk).numpy() for chunk in _chunks(questions)]
        return np.concatenate([np.zeros((0, self.max_words), "int32"), *parts])

    def words(self, question: str) -> list[str]:
        words = split_words(next(_chunks([question]))).flat_values.numpy()
        return [word.decode() for word in words[: self.max_words]]
