"""Runs the k-shot protocol through the product's own lessons, so that it measures `teach`."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fsvqa_tf.answering.model import Model
from fsvqa_tf.answering.teaching import blank_lessons
from fsvqa_tf.answers.accuracy import percent
from fsvqa_tf.backbones.backbone import Embedded
from fsvqa_tf.backbones.trained import TrainedBackbone
from fsvqa_tf.benchmark.evaluation import calibration_error
from fsvqa_tf.benchmark.protocol import NovelTask
from fsvqa_tf.class_means.bank import AnswerBank
from fsvqa_tf.class_means.episodes import QuerySet, Support, top_accuracy
from fsvqa_tf.head.choosing import photo_numbers
from fsvqa_tf.head.vectors import words_of
from fsvqa_tf.lessons.history import History
from fsvqa_tf.lessons.lesson import Lesson
from fsvqa_tf.sampling import sample
from fsvqa_tf.text.tokeniser import as_strings

MOST_RANKED, BATCH = 10_000, 512


class TeachingPath:
    """`blank` holds the task's novel answers, with no example. `split` is what is asked."""

    def __init__(self, model: Model, task: NovelTask, blank: AnswerBank, split: str) -> None:
        assert isinstance(model.backbone, TrainedBackbone)
        self.model, self.task, self.blank, self.split = model, task, blank, split
        base = model.backbone.means.base
        self.backbone = replace(model.backbone, bank=base, history=None, added=None, stored=None)

    @cached_property
    def untaught(self) -> Model:
        """The model with all but its base answers forgotten, and without the photos asked about."""
        training, records = self.model.training, self.task.records
        if training and training.examples.names:
            others = (name for name in training.examples.names if not self.backbone.knows(name))
            training = training.relabelled(dict.fromkeys(others))
            examples = training.examples
            held_out = photo_numbers(records.keys_of(self.split) - records.keys_of("train"))
            usable = (examples.labels.sum(1) > 0) & ~np.isin(examples.photos, held_out)
            given = examples.labelled.take(np.flatnonzero(usable))
            training = replace(training, examples=examples.solved_for(examples.names, given))
        return Model(self.backbone, History(self.backbone.rule), training)

    def taught(self, support: Support) -> Model:
        spellings, records = self.blank.spellings.tolist(), self.task.records
        lessons = [Lesson(0, {spelling: 1.0}) for spelling in spellings]
        if support.questions:
            embedded = self._embedded(support, np.arange(len(support.questions)))
            blanks = blank_lessons(self.backbone, embedded)
            # A question may be drawn for two answers.
            labels: dict[Any, dict[str, float]] = defaultdict(dict)
            for one, asked, answer in zip(blanks, support.questions, support.answers, strict=True):
                one = replace(one, digest=records.image_keys[asked.image])
                (own := labels[one.subject(self.backbone.rule)])[spellings[answer]] = 1.0
                lessons.append(replace(one, labels=own))
        model = replace(self.untaught, backbone=replace(self.backbone, added=self.blank))
        return model.taught(model.history.added(lessons))

    def __call__(self, support: Support, queries: QuerySet) -> np.ndarray:
        """As a `Head`: the novel answers' scores."""
        return self.scores(self.taught(support), queries)[:, len(self.backbone.bank) :]

    def scores(self, model: Model, queries: QuerySet) -> np.ndarray:
        count = len(queries.questions)
        parts = np.array_split(np.arange(count), -(-count // BATCH))
        return np.vstack(
            [model.scorer(self._embedded(queries, rows)).scores.listed for rows in parts]
        )

    def _embedded(self, asked: Support | QuerySet, rows: np.ndarray) -> Embedded:
        words = words_of(as_strings([asked.questions[row].text for row in rows]))
        return self.backbone.embedded(asked.outputs[rows], words)

    def one_ranking(self) -> dict[int, dict[str, Any]]:
        """For each shot count, what teaching all the novel answers does beside the base answers."""
        task, records, split = self.task, self.task.records, self.split
        chosen = sample(range(len(records.questions(split))), MOST_RANKED)
        queries = QuerySet.of(task.backbone, records, split, chosen)
        labels = [records.labels(split)[index] for index in chosen]
        banks = self.backbone.bank, self.blank
        has_base, has_novel = (bank.label_matrix(labels).sum(1) > 0 for bank in banks)

        def figures(model: Model) -> list[float]:
            scores = self.scores(model, queries)
            right = top_accuracy(scores, queries.accuracies(model.scorer.names))
            error = calibration_error(scores.max(1), right)
            return [percent(right[has_base]), percent(right[has_novel & ~has_base]), error]

        before, results = figures(self.untaught)[0], {}
        for shots in task.shots:
            runs = [figures(self.taught(support)) for support in task.supports(shots)]
            means = np.mean(runs, axis=0).round(2).tolist()
            names = ("base_after", "novel_only", "calibration_error")
            results[shots] = {"base_before": before, **dict(zip(names, means, strict=True))}
        return results
