"""Encoding, asking, teaching, the export and scoring, on a trained model."""

import json
import statistics
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import fsvqa_tf

QUESTIONS = ["What is on the table?", "What color is the big animal?", "Where is this?"] * 4


def seconds(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def medians(repeats: int, **runs: Callable[[], Any]) -> dict[str, float]:
    """Taken in turn, so that a change in the machine's speed touches all alike."""
    rounds = [[seconds(run) for run in runs.values()] for _ in range(1 + repeats)][1:]
    return dict(zip(runs, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def photos_in(folder: Path, count: int) -> list[Path]:
    return sorted(folder.glob("*.jpg"))[-count:]


def encoding(images: Path, count: int, precision: str) -> dict[str, float]:
    from fsvqa_tf.encoders.catalogue import open_encoder
    from fsvqa_tf.encoders.features import WORTH_COMPILING, PhotoEncoder

    encoder, photos = PhotoEncoder(open_encoder("siglip2", precision)), photos_in(images, count)

    def encode(photos: list[Path]) -> None:
        list(encoder(((str(photo), photo.read_bytes()) for photo in photos), WORTH_COMPILING))

    encode(photos[:1])
    return {"rate": count / seconds(lambda: encode(photos))}


def asking(model: Path, images: Path, work: Path) -> dict[str, float]:
    import tensorflow as tf

    from fsvqa_tf.encoders.features import WORTH_TRACING

    vqa, photos = fsvqa_tf.Answerer.load(model), cycle(photos_in(images, 32))

    def one_by_one() -> None:
        photo = next(photos)
        for question in QUESTIONS[:10]:
            vqa.ask(photo, question)

    for _ in range(WORTH_TRACING):
        vqa.ask(next(photos), QUESTIONS[0])
    python = medians(
        7,
        one=lambda: vqa.ask(next(photos), QUESTIONS[0]),
        ten=one_by_one,
        ten_at_once=lambda: vqa.ask_many(next(photos), QUESTIONS[:10]),
    )
    exporting = seconds(lambda: vqa.export(work / "served"))
    loaded = tf.saved_model.load(work / "served" / "1")

    def serve(batch: int) -> Any:
        contents = tf.constant([next(photos).read_bytes() for _ in range(batch)])
        asked = tf.constant((QUESTIONS * 3)[:batch])
        return loaded.signatures["serving_default"](image_bytes=contents, question=asked)[
            "scores"
        ].numpy()

    backbone, regression = vqa.model.backbone, vqa.model.training.examples.regression
    size, alone = backbone.spec.size, tf.function(backbone.encoders.encoder)
    served = medians(
        15, served=lambda: serve(1), encoder=lambda: alone(tf.zeros((1, size, size, 3)))[1].numpy()
    )
    needed = [
        *backbone.encoders.encoder.weights,
        *backbone.network.trunk.weights,
        backbone.ranking.kernel,
        regression.weights,
        *regression.vectors,
    ]
    stored = sum(file.stat().st_size for file in (work / "served").rglob("*") if file.is_file())
    return {
        **python,
        **served,
        "export_seconds": exporting,
        "export_size": stored / sum(4 * int(np.prod(weight.shape)) for weight in needed),
        "rate_at_32": 32 / seconds(lambda: serve(32)),
    }


def teaching(model: Path, images: Path, answers: int) -> dict[str, float]:
    """Five photos an answer. The encoders' own time is taken inside the same call."""
    vqa, photos = fsvqa_tf.Answerer.load(model), photos_in(images, 5 * answers)
    lessons = [(photo, QUESTIONS[i % 3], f"brand {i // 5}") for i, photo in enumerate(photos)]
    encoders = vqa.model.backbone.encoders
    encode, text, spent = encoders.encode, encoders.text, []
    encode_texts = text.answer_vectors

    def timed_photos(*arguments: Any) -> Any:
        start = time.perf_counter()
        features = list(encode(*arguments))
        spent.append(time.perf_counter() - start)
        return iter(features)

    def timed_texts(texts: list[str]) -> np.ndarray:
        start = time.perf_counter()
        vectors = encode_texts(texts)
        spent.append(time.perf_counter() - start)
        return vectors

    encoders.encode, text.answer_vectors = timed_photos, timed_texts
    whole = seconds(lambda: vqa.teach(lessons))
    return {"teach": whole, "encoding": sum(spent)}


def scoring(annotations: Path, work: Path, count: int) -> dict[str, float]:
    real = cycle(json.loads(annotations.read_text())["annotations"])
    rows = [{**next(real), "question_id": index} for index in range(count)]
    said = [
        {"question_id": i, "answer": row["answers"][i % 10]["answer"]} for i, row in enumerate(rows)
    ]
    files = work / "results.json", work / "annotations.json"
    for file, value in zip(files, (said, {"annotations": rows}), strict=True):
        file.write_text(json.dumps(value))
    del rows, said
    return {
        "load": seconds(lambda: [json.loads(file.read_text()) for file in files]),
        "score": seconds(lambda: fsvqa_tf.score(*files)),
    }
