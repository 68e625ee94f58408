"""The Bayesian head: any answer's score in closed form, from few examples or none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fsvqa_tf.fewshot.bank import AnswerBank
from fsvqa_tf.fewshot.default_weights import BALANCE, WEIGHTS
from fsvqa_tf.fewshot.posterior import answer_kernel, class_means, unit
from fsvqa_tf.fewshot.ranking import Ranking
from fsvqa_tf.fewshot.space import View

GROUPS = ("no examples", "few", "many", "base")
SIMILARITY_SCALE = 100.0  # about SigLIP's own, so that its weight is of the order of 1


@dataclass(frozen=True)
class Term:
    """One piece of evidence: `vectors` times a view, plus `bias`, for each answer."""

    name: str
    bias: np.ndarray
    view: View | None = None
    vectors: np.ndarray | None = None  # (answers, dim), for the view as it is, not whitened


@dataclass(frozen=True)
class Parts:
    """What the head uses. Everything but the default is an ablation."""

    views: tuple[str, ...] = ("hidden", "words", "image", "attended")
    text_tower: bool = True
    prior: bool = True


@dataclass(frozen=True)
class BayesHead:
    views: Mapping[str, View]
    base: AnswerBank
    """The base answers as training left them."""
    weights: Mapping[str, list[float]] = field(default_factory=lambda: WEIGHTS)
    """Each term's weight in each of `GROUPS`."""
    balance: tuple[float, float] = BALANCE
    """A taught answer's log prior when it is the only one, and its slope in log(answers)."""
    calibration: tuple[float, float] = (1.0, 1.0)
    parts: Parts = Parts()

    def terms(self, bank: AnswerBank) -> Iterator[Term]:
        if self.parts.prior:
            kernel = answer_kernel(bank, self.base, self.parts.text_tower)
        else:  # so wide that the means are the examples' own
            kernel = 1e4 * np.eye(len(bank), dtype="float32")
        for name, view in self.views.items():
            if name in self.parts.views:
                means = class_means(bank, view, kernel)
                for kind, mean in vars(means).items():
                    vectors = mean @ view.whitening.T
                    yield Term(f"{name} {kind}", -vectors @ view.centre, view, vectors)
                    yield Term(f"{name} {kind} norm", -0.5 * (mean**2).sum(1))
        if self.parts.text_tower and bank.text_vectors.size and "image" in self.views:
            view, texts = self.views["image"], SIMILARITY_SCALE * unit(bank.text_vectors)
            typical = texts @ view.centre
            yield Term("similarity", -typical, view, texts)
            yield Term("typical similarity", typical)
        yield Term("constant", np.ones(len(bank)))

    def log_prior(self, bank: AnswerBank) -> np.ndarray:
        """A rare answer counts as often as training had it, and a base answer's logit holds
        that already. What a user teaches counts for more, the fewer such answers there are."""
        prior = np.log(np.maximum(bank.frequencies, 1))
        taught = self.balance[0] + self.balance[1] * np.log(max(bank.taught.sum(), 1))
        raised = np.where(bank.taught, np.maximum(taught - prior, 0), 0)
        return raised + np.where(bank.columns < 0, prior, 0)

    def ranking(self, bank: AnswerBank) -> Ranking:
        """The terms are all linear in the views, so they fold into one matrix."""
        groups = count_groups(bank)
        kernel, bias = np.zeros(bank.sums.shape, "float32"), self.log_prior(bank)
        for term in self.terms(bank):
            weight = groups @ self.weights[term.name]
            bias += weight * term.bias
            if term.view is not None:
                kernel[:, term.view.columns] += weight[:, None] * term.vectors
        return Ranking(
            kernel=np.ascontiguousarray(kernel.T),
            bias=bias.astype("float32"),
            columns=np.maximum(bank.columns, 0),
            gains=(groups @ self.weights["logit"] * (bank.columns >= 0)).astype("float32"),
            calibration=np.array(self.calibration, "float32"),
        )


def count_groups(bank: AnswerBank) -> np.ndarray:
    """(answers, groups): an answer's weights slide from "few" to "many" with its examples."""
    base, seen = bank.columns >= 0, bank.counts > 0
    few = np.maximum(bank.counts, 1) ** -0.5
    return np.column_stack([~base & ~seen, (~base & seen) * few, (~base & seen) * (1 - few), base])
