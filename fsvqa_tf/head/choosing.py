"""Chooses the kernel on the user's own examples, by their closed-form held-out loss."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fsvqa_tf.constants import SHIPPED
from fsvqa_tf.head.kernel import Kernel
from fsvqa_tf.head.regression import inverse_root, left_out
from fsvqa_tf.head.vectors import Distances, Vectors, distances

MOST_SEARCHED, FEWEST_SEARCHED = 1200, 24
MANY_WORDINGS = 20  # more make a data set of questions; fewer, a way of naming photos
STANDARD_ERRORS = 2.0  # by which a setting must beat the shipped one
STEPS = {"joint": 2.0, "question": 2.0, "photo": 2.0, "noise": 3.0, "carry": 3.0}
LEAST_NOISE, MOST_CARRY = 0.02, 0.95


def photo_numbers(digests: Iterable[str]) -> np.ndarray:
    """For `Labelled.photos`."""
    return np.array([int(digest[:15], 16) for digest in digests], "int64")


@dataclass(frozen=True)
class Labelled:
    """Examples, as fitting needs them."""

    vectors: Vectors
    labels: sparse.csr_array  # (examples, answers)
    photos: np.ndarray  # an integer for each example, the same for the same photo

    def __len__(self) -> int:
        return len(self.photos)

    def __add__(self, more: "Labelled") -> "Labelled":
        """`more` may have further answers, as its last columns."""
        labels = self.labels.copy()
        labels.resize((len(self), more.labels.shape[1]))
        return Labelled(
            Vectors.joined([self.vectors, more.vectors]),
            sparse.vstack([labels, more.labels], "csr"),
            np.concatenate([self.photos, more.photos]),
        )

    def take(self, rows: np.ndarray | slice) -> "Labelled":
        return Labelled(self.vectors.take(rows), self.labels[rows], self.photos[rows])

    def sample(self, most: int) -> np.ndarray:
        """The rows of whole photos, drawn at random until there are `most`."""
        distinct, places = np.unique(self.photos, return_inverse=True)
        turns = np.random.default_rng(0).permutation(len(distinct))[places]
        return np.sort(np.argsort(turns, kind="stable")[:most])

    @cached_property
    def varied(self) -> bool:
        """Whether they ask many different questions."""
        return len(np.unique(self.vectors.wording)) > MANY_WORDINGS

    @cached_property
    def groupings(self) -> list[np.ndarray]:
        """What to leave out: a photo, and where questions vary, also one question about it."""
        return [self.photos, np.arange(len(self))][: 1 + self.varied]

    def answerable(self, groups: np.ndarray) -> np.ndarray:
        """Whether each example's answer also occurs outside its group."""
        rows, answers = self.labels.nonzero()
        pairs = np.unique(np.column_stack([answers, groups[rows]]), axis=0)
        shared = np.bincount(pairs[:, 0], minlength=self.labels.shape[1]) > 1
        return self.labels @ shared > 0

    def testable(self) -> np.ndarray:
        """Leaving out a name's only photo shows nothing. A data set's rare answers are a fact."""
        return self.answerable(self.photos) | self.varied

    def to_test(self, most: int) -> np.ndarray:
        """The testable rows of a sample."""
        rows = self.sample(most)
        return rows[self.testable()[rows]]


class HeldOutLoss:
    """Each answerable example's squared error when it is left out, for any kernel."""

    def __init__(self, sample: Labelled, apart: Distances) -> None:
        self.apart = apart
        self.labels = sample.labels[:, np.unique(sample.labels.indices)].toarray()
        self.folds = [(groups, sample.answerable(groups)) for groups in sample.groupings]
        self.rows = int(self.folds[0][1].sum())

    def __call__(self, kernel: Kernel) -> np.ndarray:
        covariance = np.array(kernel(self.apart))
        covariance[np.diag_indices_from(covariance)] += kernel.noise
        root = inverse_root(covariance)
        weights = root.T @ (root @ self.labels)
        votes = [left_out(root.T, weights, self.labels, g)[rows] for g, rows in self.folds]
        labels = np.vstack([self.labels[rows] for _, rows in self.folds])
        given = np.vstack(votes).clip(0)
        # The blend is fitted afterwards, so each kernel gets the scale that suits it.
        scale = np.vdot(given, labels) / max(np.vdot(given, given), 1e-9)
        return np.square(scale * given - labels).sum(1)


def choose_kernel(examples: Labelled, photo_unit: float, fixed: Sequence[str] = ()) -> Kernel:
    """The shipped kernel, moved one setting at a time while that clearly helps.

    `fixed` names the rates that stay at zero.
    """
    sample = examples.take(examples.sample(MOST_SEARCHED))
    vectors = sample.vectors.unit()
    apart = distances(vectors, vectors, photo_unit)
    shipped = SHIPPED["kernels"]["questions" if examples.varied else "names"]
    kernel = Kernel(**shipped | dict.fromkeys(fixed, 0.0)).spanning(apart)
    # For names, the gate reads the size of the votes, which other settings would change.
    if not examples.varied or (loss := HeldOutLoss(sample, apart)).rows < FEWEST_SEARCHED:
        return kernel
    best = loss(kernel)
    for name in STEPS:
        # A sample calls for more smoothing than the whole set does, so it may only lower the noise.
        sampled = name == "noise" and len(examples) > MOST_SEARCHED
        for direction in (-1,) if sampled else (1, -1):
            start = kernel
            for trial in _steps(kernel, name, direction):
                losses = loss(trial)
                gains = best - losses
                if gains.mean() <= STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
                    break
                kernel, best = trial, losses
            if kernel is not start:
                break
    return kernel


def _steps(kernel: Kernel, name: str, direction: int) -> Iterator[Kernel]:
    for count in (1, 2, 3) if getattr(kernel, name) else ():
        moved = kernel._replace(
            **{name: getattr(kernel, name) * STEPS[name] ** (direction * count)}
        )
        if moved.noise >= LEAST_NOISE and moved.carry <= MOST_CARRY:
            yield moved
