"""The head over a model's training examples, which corrects and calibrates its network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy
import tensorflow as tf
from scipy import sparse

from fsvqa_tf.answers.answer_types import CLOSED_TYPES, answer_type
from fsvqa_tf.files import digest
from fsvqa_tf.head.blend import FOR_NAMES, FOR_QUESTIONS
from fsvqa_tf.head.choosing import MANY_WORDINGS, Labelled, choose_kernel
from fsvqa_tf.head.examples import Examples, Hold, Voters
from fsvqa_tf.head.options import UNKNOWN_OPTION_SCORE, Options
from fsvqa_tf.head.vectors import Distances, Vectors, distances, near
from fsvqa_tf.tensors import Tensor

FEWEST_DEV, MOST_HELD_OUT = 40, 2500
# A radius is so many times the distance within which most examples have a neighbour.
RADIUS_QUANTILE, RADIUS_FACTOR = 0.95, 1.5
LEAST_COVERED = 0.4
LEAST_QUESTION_RADIUS, LEAST_PHOTO_RADIUS = 0.17, 0.1
# With so few photos, a type's answers must beat its commonest one by so many standard errors.
FEW_PHOTOS, SKILL = 1000, 2.0


class Calibration(NamedTuple):
    """score = ceiling · chance^power."""

    ceiling: float = 1.0
    power: float = 1.0


UNCALIBRATED = Calibration()


@dataclass(frozen=True)
class Training:
    examples: Examples
    calibration: Calibration = UNCALIBRATED
    radii: tuple[float, float] = (0.0, 0.0)
    """How far a question, and a photo, may lie from the nearest example's and still be familiar."""
    unlearned: tuple[str, ...] = ()
    """The answer types in which nothing beats the answers' frequencies, so that those are used."""
    forgotten: Mapping[str, float] = field(default_factory=dict)
    """In a data set, the share of the questions that each forgotten answer had, by its digest.

    Those questions are still asked and now get wrong answers, so the unsure scores fall.
    """

    def relabelled(self, changes: Mapping[str, str | None]) -> "Training":
        """With answers renamed or merged, or gone with their examples where the name is None."""
        examples = self.examples
        renamed = [changes.get(name, name) for name in examples.names]
        names = [name for name in dict.fromkeys(renamed) if name is not None]
        if len(names) == len(renamed):
            return replace(self, examples=replace(examples, names=tuple(names)))
        merge = sparse.csr_array(np.array(renamed, object)[:, None] == names, dtype="float32")
        given = replace(examples.labelled, labels=(examples.labels @ merge).minimum(1).tocsr())
        stays = (given.labels.sum(1) > 0) | (examples.labels.sum(1) == 0)
        given = given.take(np.flatnonzero(stays))
        forgotten = dict(self.forgotten)
        if examples.labelled.varied:
            shares = examples.labels.sum(0) / examples.labels.sum() * (1 - sum(forgotten.values()))
            gone = zip(examples.names, renamed, shares.tolist(), strict=True)
            forgotten |= {digest(name): share for name, new, share in gone if new is None}
        return replace(self, examples=examples.solved_for(names, given), forgotten=forgotten)


class TrainingScorer:
    """Shares out anew what the backbone gives to the answers that have training examples."""

    def __init__(self, training: Training, listed: Sequence[str], hold: Hold) -> None:
        self.training, self.voters = training, Voters(training.examples, listed, hold)
        self.members, self.shares = map(hold, _frequencies(training.examples, training.unlearned))
        lacking = training.forgotten.keys() - map(digest, listed) if training.forgotten else ()
        covered = max(1 - sum(training.forgotten[key] for key in lacking), LEAST_COVERED)
        self.power = training.calibration.power / covered

    def __call__(
        self, asked: Vectors, apart: Distances, options: Options, prior: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The listed answers' scores, and (questions,) the score of an option that none is."""
        voters, ceiling = self.voters, self.training.calibration.ceiling
        own, votes = voters.own(prior), voters.votes(apart)
        mass = tf.reduce_sum(own, axis=1, keepdims=True)
        chances = voters.blend(tf.math.divide_no_nan(own, mass), votes)
        shared = mass * _by_frequency(chances, self.members, self.shares)
        scores = ceiling * (prior - voters.spread(own) + voters.spread(shared)) ** self.power

        exempt = voters.seen_wording(asked)
        unknown = options.either & ~exempt & (tf.reduce_sum(options.offered, axis=1) == 0)
        question, photo = (
            near(tf.reduce_min(part, axis=1), radius)
            for part, radius in zip((apart.question, apart.photo), self.training.radii, strict=True)
        )
        held, left = voters.held(asked, apart)
        scores = held + left * (question * photo)[:, None] * options.restrict(scores, exempt)
        return scores, tf.where(unknown, UNKNOWN_OPTION_SCORE * question * photo, 0.0)


def fit_training(
    names: Sequence[str], given: Labelled, photo_unit: float, dev: np.ndarray, prior: np.ndarray
) -> Training:
    """`dev` is the rows that the backbone never learned from, and `prior` its scores for them.

    Too few of them cannot show how far to trust it, so then it gets the usual trust in a data set
    of questions, and none where the examples name photos.
    """
    kernel = choose_kernel(given, photo_unit, fixed=["joint"])
    blend = FOR_QUESTIONS if given.varied else FOR_NAMES
    examples = Examples.solve(names, given, kernel, photo_unit, blend)
    sample, mass = given.sample(MOST_HELD_OUT), prior.sum(1, keepdims=True)
    if unchecked := len(dev) < FEWEST_DEV:
        dev, prior, mass = (
            sample,
            np.zeros((len(sample), len(names)), "float32"),
            np.ones((len(sample), 1)),
        )

    held_out = [examples.regression.held_out(given.labels, g, dev) for g in given.groupings]
    votes, times = np.vstack(held_out), (len(held_out), 1)
    labels, mass = np.tile(given.labels[dev].toarray(), times), np.tile(mass, times)
    priors = (np.tile(prior, times) / np.maximum(mass, 1e-9)).astype("float32")
    fair = np.tile(given.testable()[dev], len(held_out))
    if not (unchecked and given.varied):
        examples = replace(examples, blend=blend.fitted(priors[fair], votes[fair], labels[fair]))
    chances = examples.blend(priors, votes).numpy()

    alone = examples.regression.held_out(given.labels, given.photos, sample)
    trials = [(chances[: len(dev)], dev), (alone, sample)]
    unlearned = tuple(kind for kind in CLOSED_TYPES if not _learned(examples, kind, trials))
    chances = _by_frequency(chances, *_frequencies(examples, unlearned)).numpy()
    right = np.take_along_axis(labels, chances.argmax(1)[:, None], 1)[:, 0]
    calibration = _calibration((chances.max(1) * mass[:, 0])[fair], right[fair])
    if unchecked and given.varied:  # These chances lack the backbone's part.
        calibration = UNCALIBRATED
    return Training(examples, calibration, _radii(examples, sample), unlearned)


def _members(names: Sequence[str], kind: str) -> np.ndarray:
    return np.array([answer_type(name) == kind for name in names], bool)


def _frequencies(examples: Examples, kinds: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(kinds, answers): which answers are of each type, and their shares of its examples."""
    members = np.zeros((len(kinds), len(examples.names)), "float32")
    for row, kind in zip(members, kinds, strict=True):
        row[:] = _members(examples.names, kind)
    counts = members * examples.labels.sum(0)
    return members, (counts / np.maximum(counts.sum(1, keepdims=True), 1e-9)).astype("float32")


def _by_frequency(chances: Tensor, members: Tensor, shares: Tensor) -> Tensor:
    if not members.shape[0]:
        return tf.convert_to_tensor(chances)
    of_type = tf.matmul(chances, members, transpose_b=True)
    return chances * (1 - tf.reduce_sum(members, axis=0)) + tf.matmul(of_type, shares)


def _learned(
    examples: Examples, kind: str, trials: Sequence[tuple[np.ndarray, np.ndarray]]
) -> bool:
    """Whether held-out scores clearly beat the commonest answer of the type.

    That is in doubt only with few photos, and questions that are open-ended.
    """
    members = _members(examples.names, kind)
    labels = examples.labels[:, members].toarray()
    wordings = examples.labelled.vectors.wording[labels.any(1)]
    if len(np.unique(wordings)) <= MANY_WORDINGS or len(np.unique(examples.photos)) > FEW_PHOTOS:
        return True
    for scores, rows in trials:
        asked = labels[rows].any(1)
        own, best = labels[rows][asked], scores[asked][:, members].argmax(1)
        gains = own[np.arange(len(own)), best] - own[:, labels.sum(0).argmax()]
        if gains.sum() > SKILL * np.sqrt(np.square(gains).sum()):
            return True
    return False


def _calibration(top: np.ndarray, right: np.ndarray) -> Calibration:
    """Makes the best answer's score its expected accuracy."""

    def loss(values: np.ndarray) -> float:
        scores = (values[0] * top.astype("f8") ** values[1]).clip(1e-4, 1 - 1e-4)
        misfit = -np.sum(right * np.log(scores) + (1 - right) * np.log1p(-scores))
        return misfit + 4 * np.sum(np.log(values) ** 2)  # holds it steady on a few questions

    bounds = [(0.2, 1), (0.4, 2.5)]
    return Calibration(*scipy.optimize.minimize(loss, [0.95, 1], bounds=bounds).x.tolist())


def _radii(examples: Examples, rows: np.ndarray) -> tuple[float, float]:
    asked, regression = examples.labelled.vectors.take(rows).unit(), examples.regression
    apart = distances(asked, regression.vectors, regression.photo_unit)
    elsewhere = examples.photos[rows, None] != examples.photos
    question, photo = (
        RADIUS_FACTOR
        * np.quantile(np.min(part.numpy(), 1, where=elsewhere, initial=1), RADIUS_QUANTILE)
        for part in (apart.question, apart.photo)
    )
    return max(float(question), LEAST_QUESTION_RADIUS), max(float(photo), LEAST_PHOTO_RADIUS)
