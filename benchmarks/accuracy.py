"""Checks the head on real data, beyond what `train`, `fewshot` and `benchmark` report.

python -m benchmarks.accuracy --data DIR --work DIR [--only CHECK ...]
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

import fsvqa_tf
from benchmarks.corpus import THINGS, Corpus, corpus_and_choices, question_of
from fsvqa_tf import Answerer
from fsvqa_tf.answering.inputs import named_images
from fsvqa_tf.answering.predicting import predict
from fsvqa_tf.answers.accuracy import accuracy
from fsvqa_tf.benchmark.teaching import nearest_mean
from fsvqa_tf.lessons.history import History
from fsvqa_tf.records.records import MANIFEST, Records
from fsvqa_tf.sources.question import Question, image_names

TABLES, CORRECTIONS = 30, 100
PEOPLE = ["Amara", "Bruno", "Chen", "Dalia", "Emeka", "Freya", "Goran", "Hana"]


def teaching_records(corpus: Corpus) -> Records:
    """Every photo of the teaching sets, encoded once. The official test photos are val."""
    if (out := corpus.work / "records" / "teaching").joinpath(MANIFEST).exists():
        return Records(out)
    splits = defaultdict(list)
    for name in THINGS:
        for line in (corpus.data / "teaching" / name / "labels.jsonl").read_text().splitlines():
            row = json.loads(line)
            asked = Question(0, f"{name}/{row['image']}", question_of(name), (row["label"],))
            splits[row["split"]].append(asked)
    return fsvqa_tf.prepare(
        splits["train"], out, val=splits["test"], images=corpus.data / "teaching"
    )


def tiny_tables(records: Records) -> Iterator[tuple[list[Question], list[Question]]]:
    """Training and test questions: 2 to 8 classes of 3 to 6 photos, under three kinds of name."""
    rng, given = np.random.default_rng(0), records.questions("train") + records.questions("dev")
    for number in range(TABLES):
        question = question_of(list(THINGS)[number % 3])
        pool = [given[i] for i in rng.permutation(len(given)) if given[i].text == question]
        labels = list(rng.permutation(sorted({q.answers[0] for q in pool}))[: rng.integers(2, 9)])
        codes = [f"SKU-{code}" for code in rng.choice(9000, len(labels), False) + 1000]
        names = dict(zip(labels, [labels, PEOPLE, codes][number // 3 % 3], strict=False))
        shots = rng.integers(3, 7)
        train = [q for label in labels for q in [q for q in pool if q.answers == (label,)][:shots]]
        test = [q for q in records.questions("val") if q.text == question and q.answers[0] in names]
        train, test = (
            [msgspec.structs.replace(q, answers=(str(names[q.answers[0]]),)) for q in part]
            for part in (train, test)
        )
        yield train, test


def _right(vqa: Answerer, questions: Sequence[Question], records: Records) -> np.ndarray:
    answers = vqa.predict(questions, features=records.path)
    return np.array(
        [100 * accuracy(a.answer, q.answers) for a, q in zip(answers, questions, strict=True)]
    )


def _beside_nearest_mean(records: Records, learners: dict[str, Any]) -> dict[str, Any]:
    scores = defaultdict(list)
    for train, test in tiny_tables(records):
        shown, asked = (
            np.array([f.image for f in records.features([q.image for q in part])])
            for part in (train, test)
        )
        nearest = nearest_mean(shown, [q.answers[0] for q in train], asked)
        scores["nearest_mean"].append(100 * np.mean(nearest == [q.answers[0] for q in test]))
        for name, learn in learners.items():
            scores[name].append(_right(learn(train), test, records).mean())
    rival = np.array(scores["nearest_mean"])
    return {
        name: {"mean": np.mean(own), "worst_gap": min(own - rival)} for name, own in scores.items()
    }


def tiny_trained(corpus: Corpus) -> dict[str, Any]:
    """`prepare` and `train` on each tiny table."""

    def learn(train: list[Question]) -> Answerer:
        shutil.rmtree(out := corpus.work / "records" / "tiny", ignore_errors=True)
        records = fsvqa_tf.prepare(train, out, images=corpus.data / "teaching")
        # With so few dev questions the network gets no weight, so more epochs would change nothing.
        vqa = Answerer.load(fsvqa_tf.train(records, corpus.work / "tiny", overwrite=True, epochs=1))
        assert vqa.model.training.examples.blend.prior < 1e-9
        return vqa

    return _beside_nearest_mean(teaching_records(corpus), {"train": learn})


def tiny_taught(corpus: Corpus) -> dict[str, Any]:
    """Each tiny table, taught to models that were trained on other things."""
    records = teaching_records(corpus)

    def learner(name: str) -> Any:
        model = Answerer.load(corpus.trained(name)).model

        def learn(train: list[Question]) -> Answerer:
            (vqa := Answerer(model)).teach_table(train, features=records.path)
            return vqa

        return learn

    return _beside_nearest_mean(records, {name: learner(name) for name in ("rad", "rare")})


def corrections(corpus: Corpus) -> dict[str, Any]:
    """Corrects wrong validation answers, and scores the other questions before and after."""
    results = {}
    for name in ("rad", "daquar", "rare"):
        vqa, records = Answerer.load(corpus.trained(name)), corpus.records(name)
        questions = records.questions("val")
        before = _right(vqa, questions, records)
        wrong = np.random.default_rng(0).permutation(np.flatnonzero(before == 0))[:CORRECTIONS]
        ids = vqa.teach_table([questions[index] for index in wrong], features=records.path)
        after = _right(vqa, questions, records)
        vqa.undo(ids)
        results[name] = {
            "held": int((after[wrong] > 0).sum()),
            "change_elsewhere": np.delete(after - before, wrong).mean(),
            "restored": bool((_right(vqa, questions, records) == before).all()),
        }
    return results


def declining(corpus: Corpus) -> dict[str, Any]:
    """The percentage of strange and of ordinary input that scores under a half."""

    def declined(vqa: Answerer, pairs: Any) -> float:
        return 100 * np.mean([not vqa.ask(*pair, min_score=0.5)[0].answer for pair in pairs])

    rad, scans = Answerer.load(corpus.trained("rad")), corpus.records("rad").questions("val")
    everyday = zip(corpus.everyday(100), (q.text for q in scans[::4]), strict=False)
    own = rad.predict(scans, features=corpus.records("rad").path, min_score=0.5)
    if not (demo := corpus.work / "demo").joinpath("model").exists():
        from fsvqa_tf.workflows.demo import demo as run_demo

        run_demo(demo)
    shapes, scenes = Answerer.load(demo / "model"), Records(demo / "records").questions("val")[:200]
    others = fsvqa_tf.read_questions(corpus.table("all")[1]).questions[::40]
    return {
        "everyday_photos_by_rad": declined(rad, everyday),
        "its_own_questions_by_rad": 100 * np.mean([not answer.answer for answer in own]),
        "other_questions_by_demo": declined(
            shapes, ((demo / "images/val00000.png", q.text) for q in others)
        ),
        "its_own_questions_by_demo": declined(
            shapes, ((demo / "images" / q.image, q.text) for q in scenes)
        ),
    }


def taught_tables(corpus: Corpus) -> dict[str, Any]:
    """`pretrained` before and after a training table, on every third of DAQUAR's test photos."""
    results = {}
    for name, step in (("rad", 1), ("daquar", 3)):
        _, val, images = corpus.table(name)
        questions = fsvqa_tf.read_questions(val).questions
        photos = set(image_names(questions)[::step])
        questions = [question for question in questions if question.image in photos]
        taught = corpus.taught(name)
        models = [taught.taught(History("plain")), taught]
        both = predict(models, questions, named_images(taught.backbone, questions, images, None))
        results[name] = {"questions": len(questions)}
        for key, answers in zip(("untaught", "taught"), both, strict=True):
            scores = fsvqa_tf.score_answers([given.answer for given in answers], questions)
            results[name][key] = {"overall": scores["overall"], **scores["perAnswerType"]}
    return results


def left_alone(corpus: Corpus) -> dict[str, Any]:
    """The percentage of 500 everyday questions whose answers the groceries do not change."""
    taught, (_, val, images) = corpus.taught("grocery"), corpus.table("all")
    questions = sorted(fsvqa_tf.read_questions(val).questions, key=lambda q: q.image)[:500]
    models = [taught.taught(History("plain")), taught]
    both = predict(models, questions, named_images(taught.backbone, questions, images, None))
    return {"unchanged": 100 * np.mean([a.answer == b.answer for a, b in zip(*both, strict=True)])}


def main() -> None:
    checks = {
        check.__name__: check
        for check in (corrections, tiny_taught, declining, tiny_trained, taught_tables, left_alone)
    }
    corpus, chosen = corpus_and_choices(__doc__, checks)
    for name in chosen:
        print(name, json.dumps(checks[name](corpus)), flush=True)


if __name__ == "__main__":
    main()
