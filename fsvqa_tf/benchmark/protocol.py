"""The k-shot benchmark: every head gets the same backbone, examples and questions."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

import numpy as np

from fsvqa_tf.answers.accuracy import percent
from fsvqa_tf.benchmark.paper_head import NovelStage
from fsvqa_tf.class_means.episodes import ExamplePool, QuerySet, Support, top_accuracy
from fsvqa_tf.errors import UserError
from fsvqa_tf.models.frozen import FrozenNetwork
from fsvqa_tf.records.records import Records


class Head(Protocol):
    def __call__(self, support: Support, queries: QuerySet) -> np.ndarray:
        """Scores, (questions, novel answers), after learning from these examples alone."""
        ...


class NovelTask:
    """The frozen backbone runs once; its outputs serve every head, seed, shot count and λ."""

    def __init__(
        self, backbone: FrozenNetwork, records: Records, shots: Sequence[int], seeds: int
    ) -> None:
        self.backbone, self.records, self.answers = backbone, records, records.answers.novel
        self.shots, self.seeds = sorted(set(shots)), range(seeds)
        check_task(records, shots, seeds)
        if known := set(self.answers) & set(backbone.network.sizes.answers):
            raise UserError(
                f"The model was trained on {len(known)} of the novel answers of {records.path}, "
                f"such as {min(known)!r}. Use the records that it was trained on."
            )
        self._query_sets: dict[str, QuerySet] = {}

    @cached_property
    def pool(self) -> ExamplePool:
        return ExamplePool(self.backbone, self.records, self.answers, self.shots[-1], self.seeds)

    @cached_property
    def novel_stage(self) -> NovelStage:
        return NovelStage(self.backbone.network, self.answers)

    def query_set(self, split: str) -> QuerySet:
        """The split's questions that have a novel answer."""
        if split not in self._query_sets:
            check_split(self.records, split)
            novel, labels = set(self.answers), self.records.labels(split)
            chosen = [index for index, label in enumerate(labels) if not novel.isdisjoint(label)]
            self._query_sets[split] = QuerySet.of(self.backbone, self.records, split, chosen)
        return self._query_sets[split]

    def supports(self, shots: int) -> Iterator[Support]:
        return (self.pool.support(shots, seed) for seed in (self.seeds if shots else [0]))

    def measure(
        self, head: Head, shots: int, split: str = "val", seeds: int | None = None
    ) -> dict[str, Any]:
        """Top-1 and top-5 in percent: the mean and the standard deviation over the seeds."""
        queries = self.query_set(split)
        credit = queries.accuracies(self.answers)
        runs = (head(support, queries) for support in islice(self.supports(shots), seeds))
        top1, top5 = np.array([[top_accuracy(s, credit, k).mean() for k in (1, 5)] for s in runs]).T
        return {
            "shots": shots,
            "top1": percent(top1),
            "top5": percent(top5),
            "top1_std": _spread(top1),
            "top5_std": _spread(top5),
            "answers": len(self.answers),
            "questions": len(credit),
            "answers_short_of_shots": self.pool.short_of(shots),
        }


def check_task(records: Records, shots: Sequence[int], seeds: int) -> None:
    if seeds < 1 or min(shots) < 0:
        raise UserError("--seeds must be 1 or more, and --shots 0 or more.")
    if not records.answers.novel:
        raise UserError(
            f"{records.path} has no novel answer. Prepare it with a higher --base-min, a lower "
            "--novel-min or --novel any."
        )


def check_split(records: Records, split: str) -> None:
    if not records.manifest["counts"][split]["novel"]:
        mend = "Use more data or a lower --novel-min."
        if split == "dev" and records.settings["protocol"] == "paper":
            mend = "--protocol paper keeps no dev photos: prepare and train without it."
        raise UserError(f"No {split} question of {records.path} has a novel answer. {mend}")


def _spread(values: np.ndarray) -> float:
    return round(100 * float(values.std(ddof=1)), 2) if len(values) > 1 else 0.0
