"""The teaching benchmark: how well names are learned from a few photos, and kept in their place."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fsvqa_tf.answering.inputs import embed_all
from fsvqa_tf.answering.model import Model
from fsvqa_tf.answering.teaching import blank_lessons
from fsvqa_tf.answers.accuracy import percent
from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.backbones.backbone import Embedded, Need, Photo
from fsvqa_tf.backbones.pretrained_networks import Proposed
from fsvqa_tf.benchmark.wordings import Wordings
from fsvqa_tf.class_means.posterior import unit
from fsvqa_tf.head.vectors import Vectors
from fsvqa_tf.lessons.lesson import Lesson

WORDINGS_PER_PHOTO = 3  # of each kind
MEASURES = (
    *("named", "reworded", "false_naming", "unrelated_photos", "leaks"),
    *("all_taught", "nearest_mean", "untaught"),
)


class Sample(NamedTuple):
    photo: Photo
    label: str  # empty for an unrelated photo
    taught: bool  # whether lessons may be drawn from it
    asked: bool


@dataclass(frozen=True)
class TeachingTask:
    """Every photo is embedded once, with its questions. Any number of draws then take seconds."""

    model: Model
    samples: Sequence[Sample]
    owners: np.ndarray  # each question's sample
    kinds: np.ndarray  # each question's: taught, naming or unrelated
    batches: Sequence[tuple[np.ndarray, Embedded]]

    @classmethod
    def embed(
        cls, model: Model, samples: Sequence[Sample], question: str, wordings: Wordings
    ) -> "TeachingTask":
        rng, asked = np.random.default_rng(0), []
        for index, sample in enumerate(samples):
            asked.append((index, "taught", question))
            for kind, texts in wordings._asdict().items() if sample.asked and sample.label else ():
                others = [text for text in texts if text != question]
                asked += [
                    (index, kind, str(t)) for t in rng.permutation(others)[:WORDINGS_PER_PHOTO]
                ]
        owners, kinds, texts = zip(*asked, strict=True)
        photos = enumerate(sample.photo for sample in samples)
        batches = [
            (ids, _light(one))
            for ids, one in embed_all(model.backbone, texts, owners, photos, Need())
        ]
        return cls(model, samples, np.array(owners), np.array(kinds), batches)

    def in_order(self, parts: Iterable[Any]) -> np.ndarray:
        """One value for each question, from one array for each batch."""
        return np.concatenate(list(parts))[
            np.argsort(np.concatenate([ids for ids, _ in self.batches]))
        ]

    def lessons(self) -> list[Lesson]:
        """One for each sample, under its code name."""
        found = {}
        for ids, embedded in self.batches:
            blanks = blank_lessons(self.model.backbone, embedded)
            for row in np.flatnonzero(self.kinds[ids] == "taught"):
                sample = self.samples[index := self.owners[ids[row]]]
                labels = {self.code(sample.label): 1.0}
                found[index] = replace(blanks[row], labels=labels, digest=sample.photo.digest)
        return [found[index] for index in range(len(self.samples))]

    @property
    def labels(self) -> list[str]:
        return sorted({sample.label for sample in self.samples if sample.taught})

    def code(self, label: str) -> str:
        return f"SKU-{1041 + 37 * self.labels.index(label)}" if label in self.labels else "none"

    def draw(self, labels: Sequence[str], shots: int, rng: np.random.Generator) -> np.ndarray:
        """The samples to teach. Where they are also asked, each label keeps one back."""
        pools = defaultdict(list)
        for index in rng.permutation(len(self.samples)).tolist():
            if self.samples[index].taught:
                pools[self.samples[index].label].append(index)
        spare = any(sample.taught and sample.asked for sample in self.samples)
        return np.concatenate(
            [pools[one][: min(shots, max(len(pools[one]) - spare, 1))] for one in labels]
        )

    def answers(self, model: Model) -> np.ndarray:
        """Each question's best answer, as `ask` gives it."""
        best = (
            model.scorer.best(model.scorer(one).scores, one.words, 1)[0] for _, one in self.batches
        )
        return self.in_order(
            np.array([text.decode() for text in part.numpy()[:, 0]]) for part in best
        )

    def measure(self, shots: Sequence[int], seeds: int) -> list[dict[str, Any]]:
        """A row for each shot count, in percent: the means over the draws. See docs/teaching.md."""
        lessons, untaught = self.lessons(), self.answers(self.model)
        rows = []
        for count in shots:
            draws = [self._draw_once(lessons, untaught, count, seed) for seed in range(seeds)]
            pooled = {name: np.concatenate([one[name] for one in draws]) for name in MEASURES}
            rows.append(
                {"shots": count} | {n: percent(v) if len(v) else None for n, v in pooled.items()}
            )
        return rows

    def _draw_once(
        self, lessons: Sequence[Lesson], untaught: np.ndarray, shots: int, seed: int
    ) -> dict[str, np.ndarray]:
        """Each measure's outcome on each question that counts for it."""
        rng, model, rule = np.random.default_rng(seed), self.model, self.model.backbone.rule
        label = np.array([sample.label for sample in self.samples])[self.owners]
        code = np.array([lesson.answer for lesson in lessons])[self.owners]
        may_ask, plain = (
            np.array([s.asked for s in self.samples])[self.owners],
            self.kinds == "taught",
        )

        def taught(labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            drawn = self.draw(labels, shots, rng)
            given = self.answers(model.taught(model.history.added(lessons[i] for i in drawn)))
            return drawn, given, may_ask & ~np.isin(self.owners, drawn)

        half = self.labels[seed % min(2, len(self.labels)) :: 2]
        _, given, asked = taught(half)
        inside, any_name = np.isin(label, half), np.isin(given, [self.code(one) for one in half])
        outcomes = {
            "named": (given == code)[asked & inside & plain],
            "reworded": (given == code)[asked & inside & (self.kinds == "naming")],
            "false_naming": any_name[asked & ~inside & plain & (label != "")],
            "unrelated_photos": any_name[asked & (label == "")],
            "leaks": any_name[asked & inside & (self.kinds == "unrelated")],
        }
        drawn, given, asked = taught(self.labels)
        asked &= plain & np.isin(label, self.labels)
        own = [
            normalise(a, rule) == normalise(b, rule) for a, b in zip(untaught, label, strict=True)
        ]
        photos = Vectors.joined([one.vectors for one in lessons if one.vectors]).photo
        nearest = nearest_mean(photos[drawn], [lessons[index].answer for index in drawn], photos)
        return outcomes | {
            "all_taught": (given == code)[asked],
            "nearest_mean": (nearest[self.owners] == code)[asked],
            "untaught": np.array(own)[asked],
        }


def nearest_mean(shown: np.ndarray, answers: Sequence[str], asked: np.ndarray) -> np.ndarray:
    """For each `asked` image vector, the answer whose `shown` ones have the nearest mean."""
    names, classes = np.unique(answers, return_inverse=True)
    means = unit(np.eye(len(names))[classes].T @ unit(shown))
    return names[(asked @ means.T).argmax(1)]


def _light(embedded: Embedded) -> Embedded:
    """Without BLIP's large states, which only multiple choice needs."""
    if isinstance(embedded.state, Proposed):
        return embedded._replace(state=embedded.state._replace(read=None))
    return embedded
