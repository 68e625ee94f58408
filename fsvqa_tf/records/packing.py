"""Lays questions out in rows and batches, so that little padding is computed.

A row is one image and its questions, whose words stand end to end in one strip. Rows whose
strips are about as long share a bucket, and all the batches of a bucket have one shape.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fsvqa_tf.encoders.features import Features

STRIPS = (6, 7, 8, 10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 41, 48, 56)
SORTING_WINDOW = 8  # batches whose rows are grouped by their number of regions


@dataclass(frozen=True)
class Batching:
    questions: int = 128
    """Questions in a batch, on average, over all replicas."""
    questions_per_row: int = 16
    strips: tuple[int, ...] = STRIPS
    replicas: int = 1
    """The number of rows is a multiple of this."""
    regions: tuple[int, ...] = ()
    """The numbers of regions to pad to, if they have to be few."""

    def for_xla(self, counts: np.ndarray) -> "Batching":
        """At most 16 shapes. Where the images' region `counts` vary, 8 strips by 2 sizes."""
        most = int(counts.max())
        lower = min(np.unique(counts), key=lambda size: np.where(counts <= size, size, most).sum())
        if lower == most:
            return replace(self, regions=(most,))
        return replace(self, strips=self.strips[::-2], regions=(int(lower), most))


PREDICTING = Batching(192, strips=tuple(range(1, STRIPS[-1] + 1)))
"""With no steps to count and nothing to compile, batches can fit their rows closely."""


@dataclass(frozen=True)
class Rows:
    image: np.ndarray  # (rows,) the image's index
    question_id: np.ndarray  # (rows, slots) the question's index; -1 in an empty slot
    words: np.ndarray  # (rows, strip) word ids; 0 is padding
    word_slot: np.ndarray  # (rows, strip) the slot that each word belongs to; -1 for padding

    def take(self, rows: np.ndarray, size: int) -> "Rows":
        """These rows, then empty ones up to `size`. An empty row shows the first image again."""
        padded = np.concatenate([rows, np.full(size - len(rows), rows[0])])
        taken = Rows(*(values[padded] for values in vars(self).values()))
        taken.question_id[len(rows) :] = taken.word_slot[len(rows) :] = -1
        taken.words[len(rows) :] = 0
        return taken


class Packing:
    """Questions, given as padded word ids and an image index each, as batches of `Rows`.

    `chosen` lists the indices of the questions to pack; the default is all of them.
    """

    def __init__(
        self,
        words: np.ndarray,
        images: np.ndarray,
        batching: Batching,
        chosen: np.ndarray | None = None,
    ) -> None:
        chosen = np.arange(len(words)) if chosen is None else chosen
        order = chosen[np.argsort(images[chosen], kind="stable")]
        lengths = np.count_nonzero(words, axis=1)
        strips = sorted(batching.strips)
        strips[-1] = max(strips[-1], int(lengths.max(initial=0)))
        by_strip = defaultdict(list)
        for row in _fill_rows(order, lengths, images, batching.questions_per_row, strips[-1]):
            by_strip[np.searchsorted(strips, lengths[row].sum())].append(row)

        self.replicas, self.region_sizes = batching.replicas, batching.regions
        self.buckets: list[tuple[Rows, int]] = []  # each with its number of batches
        waiting: list[list[int]] = []
        for index in sorted(by_strip):
            waiting += by_strip[index]
            filled = np.cumsum([len(row) for row in waiting]) / batching.questions
            if index == max(by_strip):
                batches, count = max(round(filled[-1]), 1), len(waiting)
            else:  # the rows that would not fill a batch join the next bucket
                batches = int(filled[-1])
                count = int(np.searchsorted(filled, batches)) + 1
            if batches:
                rows = _lay_out(waiting[:count], words, lengths, images, strips[index])
                self.buckets.append((rows, min(batches, count)))
                del waiting[:count]

    def __len__(self) -> int:
        return sum(batches for _, batches in self.buckets)

    def batches(
        self, rng: np.random.Generator | None = None, regions: np.ndarray | None = None
    ) -> Iterator[Rows]:
        """One epoch, shuffled if given `rng`. `regions` is each image's number of regions."""
        plan = []
        for rows, batches in self.buckets:
            count = len(rows.image)
            order = np.arange(count) if rng is None else rng.permutation(count)
            size = -(-count // (batches * self.replicas)) * self.replicas
            if regions is not None:
                window = np.arange(count) * batches // (SORTING_WINDOW * count)
                order = order[np.lexsort((regions[rows.image[order]], window))]
            plan += [(rows, part, size) for part in np.array_split(order, batches)]
        for index in range(len(plan)) if rng is None else rng.permutation(len(plan)):
            rows, part, size = plan[index]
            yield rows.take(part, size)


def _fill_rows(
    order: np.ndarray, lengths: np.ndarray, images: np.ndarray, slots: int, strip: int
) -> Iterator[list[int]]:
    row: list[int] = []
    used = 0
    for question in order.tolist():
        full = len(row) == slots or used + lengths[question] > strip
        if row and (full or images[question] != images[row[0]]):
            yield row
            row, used = [], 0
        row.append(question)
        used += lengths[question]
    if row:
        yield row


def _lay_out(
    rows: list[list[int]], words: np.ndarray, lengths: np.ndarray, images: np.ndarray, strip: int
) -> Rows:
    ids = np.full((len(rows), max(map(len, rows))), -1, "int32")
    for slots, row in zip(ids, rows, strict=True):
        slots[: len(row)] = row
    counts = np.where(ids >= 0, lengths[ids], 0)
    real = np.arange(strip) < counts.sum(1, keepdims=True)
    packed, word_slot = np.zeros(real.shape, "int32"), np.full(real.shape, -1, "int32")
    own_words = words[ids[ids >= 0]]
    packed[real] = own_words[own_words > 0]
    word_slot[real] = np.repeat(np.indices(ids.shape)[1].ravel(), counts.ravel())
    return Rows(images[ids[:, 0]], ids, packed, word_slot)


def question_inputs(rows: Rows) -> dict[str, np.ndarray]:
    """The half of a batch that describes the questions."""
    return {
        "words": rows.words,
        "word_slot": rows.word_slot,
        "question_id": rows.question_id,
        "question_mask": rows.question_id >= 0,
    }


def batch_of(rows: Rows, features: Sequence[Features]) -> dict[str, np.ndarray]:
    """The batch for packed rows whose images are in memory."""
    chosen = [features[index] for index in rows.image]
    counts = np.array([len(one.regions) for one in chosen])
    mask = np.arange(counts.max()) < counts[:, None]
    regions = np.zeros((*mask.shape, chosen[0].regions.shape[1]), "float16")
    for row, one in zip(regions, chosen, strict=True):
        row[: len(one.regions)] = one.regions
    image = np.array([one.image for one in chosen], "float16")
    return {**question_inputs(rows), "regions": regions, "region_mask": mask, "image": image}
