"""A trained network as a backbone. Class means extend it to answers that it never trained on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.backbones.backbone import TOP, Batches, Embedded, Graph, Image, Need
from fsvqa_tf.backbones.encoders import Encoders
from fsvqa_tf.backbones.trained_graphs import trained_graphs
from fsvqa_tf.class_means.bank import AnswerBank
from fsvqa_tf.class_means.bayes_head import BayesHead
from fsvqa_tf.class_means.ranking import Ranking
from fsvqa_tf.encoders import statistics
from fsvqa_tf.encoders.features import Features
from fsvqa_tf.encoders.spec import EncoderSpec, imported_spec
from fsvqa_tf.errors import UserError
from fsvqa_tf.head.examples import Hold
from fsvqa_tf.head.head import Scores
from fsvqa_tf.head.vectors import Vectors, hashed, words_of
from fsvqa_tf.lessons.history import History
from fsvqa_tf.lessons.learning import labelled
from fsvqa_tf.models.frozen import FrozenNetwork, Outputs
from fsvqa_tf.records.packing import Batching, Packing, batch_of
from fsvqa_tf.records.records import Records
from fsvqa_tf.sources.question import Question
from fsvqa_tf.sources.word_vectors import WordTable
from fsvqa_tf.tensors import Tensor
from fsvqa_tf.text.tokeniser import as_strings
from fsvqa_tf.text.word_vectors import WordVectors

SIGLIP_SPREAD = 0.5  # the usual cosine distance between two everyday photos
VIEW_OF = {"joint": "hidden", "question": "words", "photo": "image"}


@dataclass(frozen=True)
class TrainedBackbone:
    """See `Backbone` for the methods."""

    network: FrozenNetwork
    encoders: Encoders
    rule: str
    means: BayesHead
    bank: AnswerBank
    """The answers that it has with no lesson."""
    word_table: WordTable | None = None
    summary: statistics.Summary | None = None
    """Of the imported features that it was trained on."""
    history: History | None = None
    added: AnswerBank | None = None
    """The answers that only lessons have, by their text alone."""
    stored: Ranking | None = None
    kind = "trained"
    chunk = 128

    @cached_property
    def ranking(self) -> Ranking:
        if self.stored is not None:
            return self.stored
        bank = self.bank + self.added if self.added else self.bank
        if not (self.history and self.history.lessons):
            return self.means.ranking(bank)
        raised = np.isin(bank.names, list(self.history.spellings)) & (bank.columns < 0)
        bank = replace(bank, taught=bank.taught | raised)
        if shown := [lesson for lesson in self.history.in_force if lesson.vectors]:
            _, given = labelled(shown, self.rule, bank.names.tolist())
            parts = {view: getattr(given.vectors, field) for field, view in VIEW_OF.items()}
            views = np.hstack([parts[view] for view in self.network.dims], dtype="float32")
            bank = bank.shown([(given.labels, views)])
        return self.means.ranking(bank)

    @cached_property
    def answers(self) -> dict[str, str]:
        banks = [self.bank, self.added] if self.added else [self.bank]
        pairs = (zip(bank.names.tolist(), bank.spellings.tolist(), strict=True) for bank in banks)
        return {name: spelling for own in pairs for name, spelling in own}

    @cached_property
    def _own(self) -> frozenset[str]:
        return frozenset(self.bank.names.tolist())

    def knows(self, name: str) -> bool:
        return name in self._own

    @property
    def spec(self) -> EncoderSpec:
        return self.encoders.spec

    @property
    def words(self) -> WordVectors | None:
        return self.word_table or self.encoders.text

    @property
    def photo_unit(self) -> float:
        if self.spec.kind == "siglip2" or "image" not in self.means.views:
            return 1.0
        centre = self.means.views["image"].centre
        return max(1 - float(centre @ centre), 1e-4) / SIGLIP_SPREAD

    def checked(
        self, spec: EncoderSpec, features: Iterable[tuple[str, Features]], source: object
    ) -> Iterable[tuple[str, Features]]:
        if self.network.encoder is not None:
            raise UserError("This model has its own fine-tuned encoder. Give it --images.")
        self.spec.require(spec, source)
        return statistics.compared(self.summary, features, source) if self.summary else features

    def embed(
        self, images: Sequence[Image], questions: Sequence[str], owners: np.ndarray, need: Need
    ) -> Batches:
        features = self.encoders.features(images, need.photos)
        for width in {one.regions.shape[1] for one in features} - {self.spec.region_dim}:
            self.spec.require(imported_spec(width), "The image")
        if any(one.image.shape != (self.spec.image_dim,) for one in features):
            raise UserError(f"The image's vector must have {self.spec.image_dim} numbers.")
        words = words_of(as_strings(questions))
        for rows in Packing(self.network.tokeniser.ids(questions), owners, Batching(256)).batches():
            ids, outputs = self.network.run_batch(batch_of(rows, features))
            yield ids, self.embedded(outputs, tf.gather(words, ids))

    def embed_records(self, records: Records, questions: Sequence[Question]) -> Batches:
        """As `embed`, for questions of the records that it was trained on."""
        for ids, outputs in self.network.stream(records, questions):
            yield (
                ids,
                self.embedded(outputs, words_of(as_strings([questions[i].text for i in ids]))),
            )

    def embedded(self, outputs: Outputs, words: Tensor) -> Embedded:
        """From arrays, or from the tensors of a graph."""
        views, nothing = self.means.views, outputs.views[:, :0]
        parts = {f: outputs.views[:, views[v].columns] for f, v in VIEW_OF.items() if v in views}
        # To a network that is blind by design, every photo is as far off as every other.
        blind = {"photo": 0 * outputs.views[:, :1], "texture": nothing}
        seen = {"texture": outputs.texture} if "image" in views else blind
        return Embedded(words, Vectors(wording=hashed(words), **parts, **seen), outputs)

    def prior(self, hold: Hold) -> Callable[[Embedded], Scores]:
        ranking = Ranking(*map(hold, vars(self.ranking).values()))

        def scores(embedded: Embedded) -> Scores:
            listed = ranking.confidence(ranking.logits(embedded.state.views, embedded.state.logits))
            return Scores(listed, embedded.words[:, None][:, :0], listed[:, :0])

        return scores

    def network_scores(self, embedded: Embedded) -> Scores:
        """The network's own, as the papers use them: base answers alone."""
        columns = np.full(len(self.answers), -1)
        columns[: len(self.bank)] = self.bank.columns
        listed = tf.constant(
            tf.nn.softmax(embedded.state.logits).numpy()[:, columns] * (columns >= 0)
        )
        return Scores(listed, embedded.words[:, None][:, :0], listed[:, :0])

    def guesses(self, embedded: Embedded) -> list[dict[str, float]]:
        base = dict(zip(self.bank.columns.tolist(), self.bank.names.tolist(), strict=True))
        chances = tf.nn.softmax(embedded.state.logits)
        best = tf.math.top_k(chances, min(TOP, chances.shape[1]))
        rows = zip(best.indices.numpy().tolist(), best.values.numpy().tolist(), strict=True)
        return [{base[i]: p for i, p in zip(*row, strict=True) if i in base} for row in rows]

    def score(self, embedded: Embedded, answers: Sequence[str], rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(answers))

    def blank(self, spellings: Mapping[str, str]) -> AnswerBank:
        """Answers known by their text alone. `spellings` is keyed by their names."""
        text = self.encoders.text if spellings else None
        vectors = text.answer_vectors(list(spellings)) if text else np.zeros(0)
        words = self.words if spellings else None
        return AnswerBank.of(spellings, self.bank.sums.shape[1], words, vectors)

    def taught(self, history: History) -> "TrainedBackbone":
        new = {name: text for name, text in history.spellings.items() if not self.knows(name)}
        had = set(self.added.names.tolist() if self.added else [])
        added = self.blank({name: text for name, text in new.items() if name not in had})
        added = self.added + added if self.added else added
        rows = {name: row for row, name in enumerate(added.names.tolist())}
        added = added[np.array([rows[name] for name in new], int)]
        added = replace(added, spellings=np.array(list(new.values()), str))
        return replace(self, history=history, added=added, stored=None)

    def relabelled(self, changes: Mapping[str, str | None]) -> "TrainedBackbone":
        bank = self.bank[~np.isin(self.bank.names, [n for n, new in changes.items() if not new])]
        for name, spelling in changes.items():
            if spelling:
                bank = bank.renamed(name, normalise(spelling, self.rule), spelling)
        return replace(self, bank=bank, stored=None)

    def graphs(self, vectors: bool) -> tuple[dict[str, Graph], list[Any]]:
        encoder = None if self.spec.kind == "imported" else self.encoders.encoder
        variables = [*self.network.trunk.weights, *(encoder.variables if encoder else [])]
        resources = [self.network.tokeniser.table, *(variable.value for variable in variables)]
        return trained_graphs(self.network, self.spec, encoder, self.embedded), resources
