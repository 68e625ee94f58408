"""Fits the class means' few weights, their balance and their calibration on the dev split."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy import special

from fsvqa_tf.class_means.bank import AnswerBank
from fsvqa_tf.class_means.bayes_head import GROUPS, BayesHead
from fsvqa_tf.class_means.episodes import QuerySet, top_accuracy
from fsvqa_tf.class_means.ranking import evidence_of
from fsvqa_tf.models.frozen import Outputs

CONTENDERS = 24  # a question's likeliest answers, and as many more to stand for the rest
BASE = GROUPS.index("base")
LEAST_LOGIT_WEIGHT = 0.15  # an overfitted network would get none, and a good one needs a start
RIDGE = 2.0  # per episode, since they all ask the same questions
# Points of base accuracy that teaching may cost, and how much of the taught answers' own
# accuracy one such point must buy: for one answer, and for a whole vocabulary of them.
ALONE, TOGETHER = (0.3, 50.0), (1.25, 2.0)


@dataclass(frozen=True)
class Episode:
    """Questions, each with a sample of the answers: all that softmax regression needs."""

    names: list[str]  # of the terms
    evidence: np.ndarray  # (questions, contenders, terms)
    groups: np.ndarray  # (questions, contenders, groups)
    offset: np.ndarray  # (questions, contenders): the log prior, and the sampling's correction
    target: np.ndarray  # (questions, contenders)


def logits_of(head: BayesHead, bank: AnswerBank, outputs: Outputs) -> np.ndarray:
    return head.ranking(bank).logits(outputs.views, outputs.logits).numpy()


def episodes_of(head: BayesHead, bank: AnswerBank, queries: QuerySet) -> Iterator[Episode]:
    """One among all the answers, and one in which base answers only inform the prior."""
    terms, groups = list(head.terms(bank)), head.groups(bank).astype("float32")
    names, prior = [*(term.name for term in terms), "logit"], head.log_prior(bank).astype("float32")
    credit = queries.accuracies(bank.names.tolist())

    def columns(outputs: Outputs) -> Iterator[np.ndarray]:
        for term in terms:
            seen = outputs.views[:, term.view.columns] @ term.vectors.T if term.view else 0
            yield np.broadcast_to(
                seen + term.bias.astype("float32"), (len(outputs.views), len(bank))
            )
        yield evidence_of(outputs.logits).numpy()[:, bank.columns] * (bank.columns >= 0)

    ranking = head.fold(bank, terms)
    rough = ranking.logits(queries.outputs.views, queries.outputs.logits).numpy() + 1e4 * (
        credit > 0
    )
    for competing in (np.arange(len(bank)), np.flatnonzero(bank.columns < 0)):
        rows = np.flatnonzero(credit[:, competing].any(1))
        order = competing[np.argsort(-rough[np.ix_(rows, competing)], axis=1)]
        rest = np.random.default_rng(0).permuted(order[:, CONTENDERS:], axis=1)
        chosen = np.hstack([order[:, :CONTENDERS], rest[:, :CONTENDERS]])
        offset = prior[chosen]
        offset[:, CONTENDERS:] += np.log(max(rest.shape[1] / CONTENDERS, 1))
        evidence = [
            np.take_along_axis(column, chosen, 1) for column in columns(queries.outputs[rows])
        ]
        target = np.take_along_axis(credit[rows], chosen, 1)
        yield Episode(names, np.stack(evidence, -1), groups[chosen], offset, target)


def fit_weights(head: BayesHead, banks: Sequence[AnswerBank], queries: QuerySet) -> BayesHead:
    """Softmax regression over episodes, one per bank, pulled gently toward `head.weights`."""
    episodes = [episode for bank in banks for episode in episodes_of(head, bank, queries)]
    return replace(head, weights=regress(episodes, head.weights, RIDGE * len(banks)))


def regress(
    episodes: Sequence[Episode], weights: Mapping[str, list[float]], ridge: float
) -> dict[str, list[float]]:
    """The weights under which the episodes are likeliest, pulled toward the given ones."""
    names = episodes[0].names
    start = np.array([weights[name] for name in names])
    # In units of each term's spread, the problem is well conditioned and one ridge suits all.
    spread = np.mean([c.evidence.std(1).mean(0) for c in episodes], axis=0)
    spread = np.where(spread > 1e-6, spread, 0.2)[:, None]

    def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
        trial = (start + change.reshape(start.shape) / spread).astype("float32")
        loss, gradient = 0.0, np.zeros(start.shape)
        for episode in episodes:
            evidence = episode.evidence.reshape(-1, len(names))
            groups = episode.groups.reshape(-1, len(GROUPS))
            logits = np.einsum("ng,ng->n", evidence @ trial, groups).reshape(episode.offset.shape)
            logs = special.log_softmax(logits + episode.offset, axis=1)
            loss -= (episode.target * logs).sum(dtype="float64")
            error = np.exp(logs) * episode.target.sum(1, keepdims=True) - episode.target
            gradient += evidence.T @ (groups * error.reshape(-1, 1))
        return loss + ridge * change @ change, (gradient / spread).ravel() + 2 * ridge * change

    lowest = np.full(start.shape, -np.inf)
    lowest[-1, BASE] = (LEAST_LOGIT_WEIGHT - start[-1, BASE]) * spread[-1, 0]
    options = {"maxiter": 150, "maxcor": 40}
    found = scipy.optimize.minimize(
        objective,
        np.zeros(start.size),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(lowest.ravel()),
        options=options,
    )
    fitted = start + found.x.reshape(start.shape) / spread
    return {**weights, **dict(zip(names, fitted.tolist(), strict=True))}


def fit_balance(head: BayesHead, bank: AnswerBank, queries: QuerySet) -> BayesHead:
    """How far to favour taught answers: while it pays, within a budget of base accuracy."""
    base = bank.columns >= 0
    neutral = replace(bank, frequencies=bank.frequencies * base, taught=np.zeros(len(bank), bool))
    logits = logits_of(head, neutral, queries.outputs)
    credit = queries.accuracies(bank.names.tolist())
    has_base, only_new = credit[:, base].any(1), credit[:, ~base].any(1) & ~credit[:, base].any(1)
    if not (has_base.any() and only_new.any()):
        return head
    before = top_accuracy(logits[:, base], credit[:, base])[:, None]
    margins = logits[:, base].max(1, keepdims=True) - logits[:, ~base]
    credit, new = credit[:, ~base], margins.shape[1]

    def best(
        margins: np.ndarray, credit: np.ndarray, asked: float, terms: tuple[float, float]
    ) -> float:
        priors, worth = np.arange(0, 12, 0.1), []
        for prior in priors:
            change = (margins < prior) * (credit - before)
            cost, gain = -100 * change[has_base].mean(), 100 * change[only_new].sum() / asked
            worth.append(gain - terms[1] * cost if cost <= terms[0] else -np.inf)
        return float(priors[np.argmax(worth)])

    alone = best(margins, credit, int(np.count_nonzero(credit[only_new])), ALONE)
    winner = margins.argmin(1)[:, None]
    margins, credit = (np.take_along_axis(values, winner, 1) for values in (margins, credit))
    together = best(margins, credit, only_new.sum(), TOGETHER)
    return replace(
        head, balance=(max(alone, together), min(together - alone, 0) / float(np.log(max(new, 2))))
    )


def fit_calibration(head: BayesHead, bank: AnswerBank, queries: QuerySet) -> BayesHead:
    """Makes the best answer's score its expected accuracy."""
    logits = logits_of(head, bank, queries.outputs)
    right = top_accuracy(logits, queries.accuracies(bank.names.tolist()))
    below = logits - logits.max(1, keepdims=True)

    def loss(calibration: np.ndarray) -> float:
        top = calibration[1] / np.exp(below * np.float32(calibration[0])).sum(1, dtype="float64")
        misfit = -np.sum(right * np.log(top) + (1 - right) * np.log1p(1e-6 - top))
        return misfit + np.sum(
            np.log(calibration) ** 2
        )  # holds it steady on a handful of questions

    found = scipy.optimize.minimize(
        loss, [1.0, 0.95], method="Nelder-Mead", bounds=[(0.1, 4), (0.05, 1)], tol=1e-3
    )
    return replace(head, calibration=(float(found.x[0]), float(found.x[1])))
