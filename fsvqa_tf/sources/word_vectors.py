"""Pretrained word vectors, from a GloVe or fastText text file or a spaCy pipeline."""

import io
import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from fsvqa_tf.answers.normalise import fold
from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.sources.archives import ARCHIVES, DAMAGE, Member, members
from fsvqa_tf.sources.regions import HALF_MAX

COMMONEST_WORDS = 50_000
# The components of spaCy's published pipelines, which take long to load and hold no word vectors.
_COMPONENTS = "tok2vec tagger morphologizer parser senter attribute_ruler lemmatizer ner"


@dataclass
class WordTable:
    words: list[str]
    """Case-folded, commonest first."""
    vectors: np.ndarray
    """float16 (words, dim)."""

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """float32 (len(words), dim), with zeros for unknown words."""
        rows = np.array([self._rows.get(fold(word), -1) for word in words], np.int64)
        found = np.zeros((len(rows), self.vectors.shape[1]), np.float32)
        found[rows >= 0] = self.vectors[rows[rows >= 0]]
        return found

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}


class _Selection:
    """Gathers the commonest words and the needed ones. Sources list common words first."""

    def __init__(self, needed: Collection[str]) -> None:
        self._vectors: dict[str, np.ndarray] = {}
        self._open = set(map(fold, needed))  # Not met yet, or met only with capitals.

    @property
    def finished(self) -> bool:
        return len(self._vectors) >= COMMONEST_WORDS and not self._open

    def wants(self, word: str) -> bool:
        return len(self._vectors) < COMMONEST_WORDS or fold(word) in self._open

    def add(self, word: str, vector: np.ndarray) -> None:
        key = fold(word)
        if not key or not self.wants(word):
            return
        if key not in self._vectors or (word == key and key in self._open):
            self._vectors[key] = vector.astype(np.float16)
            (self._open.discard if word == key else self._open.add)(key)

    def table(self, dim: int) -> WordTable:
        vectors = np.array(list(self._vectors.values()), np.float16).reshape(-1, dim)
        return WordTable(list(self._vectors), vectors)


def read_word_vectors(source: str, needed: Collection[str] = ()) -> WordTable:
    """The commonest words and the `needed` ones. A lower-case entry beats a capitalised one.

    `source` is a text file, an archive with one, a path into an archive
    (glove.6B.zip/glove.6B.300d.txt), or a spaCy pipeline's name or folder.
    """
    selection = _Selection(needed)
    path = Path(source)
    file = next((each for each in (path, *path.parents) if each.is_file()), None)
    if file is None:
        return _read_pipeline(source, selection)
    try:
        inner = _only_text_file(file) if file == path else path.relative_to(file).as_posix()
        for member in members(file.parent, file.name):
            if _inner_path(member) == inner:
                return _read_text(member, selection)
    except DAMAGE as error:
        raise UserError(f"Cannot read {file} ({error}). Fetch it again.") from error
    raise UserError(f"{file} holds no {inner}. Check the path.")


def _inner_path(member: Member) -> str:
    """As it follows the archive's own path. A tar file's names may begin with `./` or `/`."""
    return posixpath.normpath(member.stored_name).lstrip("/")


def _only_text_file(file: Path) -> str:
    if not file.name.lower().endswith(ARCHIVES):
        return file.name
    names = [
        _inner_path(member)
        for member in members(file.parent, file.name)
        if member.name.endswith((".txt", ".vec"))
    ]
    if not names:
        raise UserError(f"{file} holds no .txt or .vec file. Give GloVe or fastText text vectors.")
    if len(names) > 1:
        raise UserError(f"{file} holds {', '.join(names)}. Choose one, as in {file / names[-1]}.")
    return names[0]


def _read_text(member: Member, selection: _Selection) -> WordTable:
    problems = []
    with member.open() as stream:
        lines = io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline="\n")
        first = lines.readline(1 << 20)
        header = re.fullmatch(r"[0-9]+ ([0-9]+)\s*", first)  # fastText's: words, dimensions.
        dim = int(header[1]) if header else first.rstrip().count(" ")
        if not dim:
            raise UserError(
                f"{member.where} does not begin with a word and its numbers, separated by spaces. "
                "Give GloVe or fastText vectors as text."
            )
        for number, line in enumerate(chain(["" if header else first], lines), 1):
            if selection.finished:
                break
            if not line or line.isspace() or not selection.wants(line.partition(" ")[0]):
                continue
            try:
                selection.add(*_parse(line, dim))
            except ValueError:
                problems.append(
                    f"{member.where}, line {number}: expected a word and {dim} numbers within half "
                    "precision. Give the text file, not the binary one, or fetch it again."
                )
    raise_problems(problems)
    return selection.table(dim)


def _parse(line: str, dim: int) -> tuple[str, np.ndarray]:
    word, *numbers = line.rstrip().rsplit(" ", dim)  # GloVe 840B has words with spaces.
    vector = np.array(numbers, np.float64)
    if len(vector) != dim or not np.abs(vector).max() <= HALF_MAX:
        raise ValueError(line)
    return word, vector


def _read_pipeline(source: str, selection: _Selection) -> WordTable:
    import spacy  # Takes seconds.

    try:
        vocab = spacy.load(source, exclude=_COMPONENTS.split()).vocab
    except (OSError, AttributeError) as error:  # The second: a package that is no pipeline.
        raise UserError(
            f"{source} is neither a file nor a spaCy pipeline. Check the path, or install the "
            "pipeline, as in `python -m spacy download en_core_web_md`."
        ) from error
    if not vocab.vectors.key2row:
        raise UserError(
            f"The spaCy pipeline {source} has no table of word vectors. Use one that has, such as "
            "en_core_web_md."
        )
    for key, row in vocab.vectors.key2row.items():
        if key in vocab.strings:
            selection.add(vocab.strings[key], vocab.vectors.data[row])
    return selection.table(vocab.vectors.shape[1])
