"""From a trained network and its records to the class means and the answers they can give."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fsvqa_tf.class_means.bank import AnswerBank
from fsvqa_tf.class_means.bayes_head import BayesHead
from fsvqa_tf.class_means.episodes import ExamplePool, QuerySet
from fsvqa_tf.class_means.weighting import fit_balance, fit_calibration, fit_weights
from fsvqa_tf.class_means.whitening import Scatter
from fsvqa_tf.models.frozen import FrozenNetwork
from fsvqa_tf.progress import say
from fsvqa_tf.records.records import Records
from fsvqa_tf.sampling import sample
from fsvqa_tf.text.word_vectors import WordVectors

MOST_EXAMPLES = 400  # of one answer: its mean is settled by then
MOST_DEV, FEWEST_DEV = 4000, 40
PRACTICE_ANSWERS = 500
# Unless dev shows better, a lone taught answer counts as if this share of training had it.
LONE_SHARE, BALANCE_SLOPE = 1 / 80, -0.45
# Each episode's shots, and the share of its answers that pose as brand names.
EPISODES = ((0, 0.0), (1, 0.0), (1, 0.3), (2, 0.3), (5, 0.0), (5, 0.3), (10, 0.0))
BALANCED_ON = EPISODES.index((5, 0.0))
FIRST_SEED = 1000  # apart from the seeds that `fewshot` reports on


def blank_bank(
    backbone: FrozenNetwork, records: Records, answers: Sequence[str], words: WordVectors | None
) -> AnswerBank:
    """Some of the records' answers, known by their text alone."""
    texts = [records.answer_vectors[answer] for answer in answers if records.answer_vectors]
    spellings = {answer: records.answers.spellings[answer] for answer in answers}
    return AnswerBank.of(spellings, sum(backbone.dims.values()), words, texts)


class HeadFitter:
    """Reads the train split for examples and the dev split for everything that is fitted."""

    def __init__(
        self, backbone: FrozenNetwork, records: Records, words: WordVectors | None
    ) -> None:
        self.backbone, self.records, self.words = backbone, records, words

    def fit(self) -> tuple[BayesHead, AnswerBank]:
        """The head, and a bank of the base and rare answers."""
        head, bank = self.unfitted()
        if self.practice:
            head = self.fit_weights(head, bank)
            head = fit_balance(head, head.base + self.practice[BALANCED_ON], self.dev)
        asked = len(self.records.questions("dev"))
        if asked:
            head = fit_calibration(head, bank, self.dev)
        if asked < FEWEST_DEV:
            say(f"With {asked} dev questions to calibrate on, scores are only rough confidences.")
        return head, bank

    def unfitted(self) -> tuple[BayesHead, AnswerBank]:
        """The same with the shipped weights, from the train split alone."""
        base, rare = self.records.answers.base, self.records.answers.rare
        bank = self._with_frequencies([*base, *rare])
        bank.columns[: len(base)] = range(len(base))
        scatter = Scatter(self.backbone.dims)
        bank = self._show(bank, scatter)
        balance = float(np.log(len(self.records.questions("train")) * LONE_SHARE)), BALANCE_SLOPE
        head = BayesHead(
            scatter.views(bank[: len(base)]), bank[: len(base)], balance=balance
        ).with_defaults()
        return head, bank

    def fit_weights(self, head: BayesHead, *more: AnswerBank) -> BayesHead:
        banks = [*(head.base + taught for taught in self.practice), *more]
        return fit_weights(head, banks, self.dev) if self.practice else head

    @cached_property
    def dev(self) -> QuerySet:
        chosen = sample(range(len(self.records.questions("dev"))), MOST_DEV)
        return QuerySet.of(self.backbone, self.records, "dev", chosen)

    @cached_property
    def practice(self) -> list[AnswerBank]:
        """The commonest rare answers, taught from a few examples in several episodes.

        Empty where the dev split asks too little about them to fit anything.
        """
        answers = self.records.answers.rare[:PRACTICE_ANSWERS]
        wanted = set(answers)
        if sum(not wanted.isdisjoint(label) for label in self.records.labels("dev")) < FEWEST_DEV:
            return []
        seeds = range(FIRST_SEED, FIRST_SEED + len(EPISODES))
        pool = ExamplePool(self.backbone, self.records, answers, max(EPISODES)[0], seeds)
        blank = self._with_frequencies(answers)
        banks = []
        for (shots, share), seed in zip(EPISODES, seeds, strict=True):
            brands = np.random.default_rng(seed).permutation(len(blank))[: int(share * len(blank))]
            shown = pool.support(shots, seed).teach(blank.misnamed(brands))
            banks.append(replace(shown, taught=blank.taught))
        return banks

    def _with_frequencies(self, answers: Sequence[str]) -> AnswerBank:
        bank = blank_bank(self.backbone, self.records, answers, self.words)
        bank.frequencies[:] = [self.records.answers.counts[answer] for answer in answers]
        return bank

    def _show(self, bank: AnswerBank, scatter: Scatter) -> AnswerBank:
        """Streams the examples, so that memory does not grow with their number."""
        questions, labels = self.records.questions("train"), self.records.labels("train")
        known, seen = set(bank.names.tolist()), Counter[str]()
        kept = {}
        for index in np.random.default_rng(0).permutation(len(questions)).tolist():
            label = {
                a: w for a, w in labels[index].items() if a in known and seen[a] < MOST_EXAMPLES
            }
            if label:
                seen.update(list(label))
                kept[index] = label
        weights = bank.label_matrix(list(kept.values()))
        in_base = (weights @ (bank.columns >= 0)).astype("float32")

        def batches() -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
            for ids, outputs in self.backbone.stream(self.records, [questions[i] for i in kept]):
                scatter.add(outputs.views, in_base[ids])
                yield weights[ids], outputs.views

        return bank.shown(batches())
