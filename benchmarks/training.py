"""`fit`, `predict` and the input pipeline at the paper's size, from shards."""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import fsvqa_tf
from benchmarks import paper_size as paper
from benchmarks.answering import seconds
from fsvqa_tf.records.packing import Batching
from fsvqa_tf.sources.questions import read_questions
from fsvqa_tf.text.tokeniser import Tokeniser

LABELS_PER_QUESTION = 4


def region_counts(rng: np.random.Generator, shape: Any) -> np.ndarray:
    """From 10 to 100 with a mean of 32, as bottom-up attention's adaptive features have."""
    return np.minimum(10 + np.rint(rng.gamma(2.75, 8, shape)).astype(int), paper.REGIONS)


def measure(data: Path, work: Path, images: int, varied: bool) -> dict[str, Any]:
    """The rates with the default settings, and the `longest` image in a baseline's mean batch."""
    make_records(data, work, images, varied, 16)
    longest = region_counts(np.random.default_rng(0), (1000, 128)).max(1).mean()
    return {**fit_and_predict(work, "auto", True), "longest": round(longest)}


def make_records(data: Path, work: Path, images: int, varied: bool, bits: int) -> dict[str, float]:
    """Real "other" questions with their real grouping by image; generated features and answers."""
    questions = data / "coco14k/train.jsonl"
    rng = np.random.default_rng(0)
    real = [q for q in read_questions(questions).questions if q.answer_type == "other"]
    names = {
        name: i for i, name in enumerate(rng.permutation(sorted({q.image for q in real}))[:images])
    }
    (work / "features").mkdir(parents=True)
    for index in names.values():
        count = region_counts(rng, None) if varied else paper.REGIONS
        regions = np.maximum(rng.standard_normal((count, paper.DIM), "float32"), 0)
        np.save(work / "features" / f"{index}.npy", regions.astype("float16"))
    answers = [" ".join(f"w{part}x" for part in parts) for parts in paper.composition()]
    rows = [{"image": names[q.image], "question": q.text} for q in real if q.image in names]
    each = max(LABELS_PER_QUESTION, -(-2 * paper.ANSWERS // len(rows)))
    for index, row in enumerate(rows):
        row["answers"] = [answers[(index * each + k) % paper.ANSWERS] for k in range(each)]
    (work / "questions.json").write_text(json.dumps(rows))
    table = work / "questions.json"
    records = fsvqa_tf.prepare(
        table, work / "records", val=table, features=work / "features", base_min=1, bits=bits
    )
    stored = sum(file.stat().st_size for file in records.path.rglob("*.*"))
    return {"disk": stored / (4 * images * paper.REGIONS * paper.DIM)}


def _open(work: Path) -> Any:
    records = fsvqa_tf.Records(work / "records")
    words = records.tokeniser.vocabulary
    filler = [f"w{i}" for i in range(paper.VOCABULARY - records.tokeniser.size)]
    records.tokeniser = Tokeniser(words + filler, paper.WORDS)
    return records


def _rates(name: str, run: Callable[[Any], Any], dataset: Any, passes: int) -> dict[str, float]:
    """Of the first pass, in which oneDNN prepares each shape, and of the median later one."""
    questions = sum(int(inputs["question_mask"].numpy().sum()) for inputs, _ in dataset)
    run(dataset.take(1))  # This traces. The baseline's first step is not timed either.
    first, *later = (questions / seconds(lambda: run(dataset)) for _ in range(1 + passes))
    return {f"first_{name}": first, name: statistics.median(later)}


def fit_and_predict(work: Path, precision: str, packed: bool) -> dict[str, Any]:
    """Questions per second over whole epochs; unpacked batches are all alike, so three do."""
    records = _open(work)
    model = fsvqa_tf.build_model(records, "an", "paper", precision=precision)
    batching = (
        Batching() if packed else replace(Batching(), questions_per_row=1, strips=(paper.WORDS,))
    )
    dataset = records.dataset("train", batching=batching)  # Each pass is shuffled anew.
    dataset = dataset if packed else dataset.take(3)
    rates = _rates("train", lambda data: model.fit(data, verbose=0), dataset, 1)
    if packed:
        same = records.dataset("val")
        rates |= _rates("predict", lambda data: model.predict(data, verbose=0), same, 3)
    return {**rates, "precision": model.compute_dtype, "flops": _useful_flops(records, model)}


def _useful_flops(records: Any, model: Any) -> float:
    """The matrix products of a training step, per question, with no padding counted."""
    questions, c, g = records.questions("train"), paper.WIDTH, model.settings.glimpses
    words = np.count_nonzero(records.tokeniser.ids([q.text for q in questions])) / len(questions)
    images = len({q.image for q in questions}) / len(questions)
    regions = images * paper.REGIONS * paper.DIM * c * (1 + g)  # no gradient flows into them
    per_word = 4 * c * (600 + c) + c * c * (3 + 5 * g + 2) + 2 * g * c * (paper.REGIONS + words)
    heads = 2 * c * (c + len(model.sizes.answers) + len(model.sizes.attributes))
    return float(2 * (2 * regions + 3 * (words * per_word + heads)))


def pipeline(work: Path) -> dict[str, float]:
    """Questions per second of processor time, which is per core."""
    dataset = _open(work).dataset("train", batching=Batching(), epochs=range(8))
    next(iter(dataset))
    start = time.process_time()
    questions = sum(int(inputs["question_mask"].numpy().sum()) for inputs, _ in dataset)
    return {"rate": questions / (time.process_time() - start)}


def matrix_product() -> dict[str, float]:
    import tensorflow as tf

    matrix = tf.random.normal((4096, 4096))
    return {"flops": 2 * 4096**3 / min(seconds(lambda: matrix @ matrix) for _ in range(3))}
