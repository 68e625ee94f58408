"""Asking and teaching `pretrained`, on coco14k's real questions."""

import json
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image

import fsvqa_tf
from benchmarks.answering import medians, photos_in, seconds
from fsvqa_tf.files import digest

WHICH = "Which product is this?"


def write_questions(table: Path, out: Path, photos: int) -> list[dict[str, Any]]:
    """All the questions about the last few photos of a table, a photo at a time."""
    rows = sorted(map(json.loads, table.read_text().splitlines()), key=lambda row: row["image"])
    groups = groupby(reversed(rows), lambda row: row["image"])
    chosen = [row for _, own in islice(groups, photos) for row in own]
    out.write_text("".join(json.dumps(row) + "\n" for row in chosen))
    return chosen


def enlarged(images: Path, rows: list[dict[str, Any]], out: Path) -> Path:
    """The rows' photos at the size that a phone takes."""
    out.mkdir()
    for name in {row["image"] for row in rows}:
        Image.open(images / name).resize((4000, 3000)).save(out / name, quality=92)
    return out


def answering(questions: Path, images: Path) -> dict[str, Any]:
    """As the peer is timed: with the weights paged in, `predict` whole and `ask` row by row."""
    vqa, rows = fsvqa_tf.Answerer.load("pretrained"), fsvqa_tf.read_questions(questions).questions
    vqa.predict(rows[-1:], images)
    start = time.perf_counter()
    answers = [given.answer for given in vqa.predict(rows, images)]
    whole = time.perf_counter() - start
    each = [seconds(lambda q=q: vqa.ask(images / q.image, q.text)) for q in rows[:60]]
    last = images / rows[len(each) - 1].image
    best = [seconds(lambda q=q: vqa.ask(last, q.text, top=1)) for q in rows[:20]]
    return {"answers": answers, "whole": whole, "each": each, "best_only": statistics.median(best)}


def first_and_further(rows: list[dict[str, Any]], each: list[float]) -> tuple[float, float]:
    """The median seconds of a photo's first question, and of its others."""
    first = [i == 0 or row["image"] != rows[i - 1]["image"] for i, row in enumerate(rows)]
    pairs = list(zip(first, each, strict=False))
    new, further = ([s for is_first, s in pairs if is_first == wanted] for wanted in (True, False))
    return statistics.median(new), statistics.median(further)


def exported(questions: Path, images: Path, work: Path) -> dict[str, float]:
    """The SavedModel beside `ask`, with a name taught for every third photo."""
    import tensorflow as tf

    vqa, rows = fsvqa_tf.Answerer.load("pretrained"), fsvqa_tf.read_questions(questions).questions
    photos = sorted({images / row.image for row in rows})
    vqa.teach((photo, WHICH, f"SKU-{number}") for number, photo in enumerate(photos[::3]))
    pairs = sorted([*((images / q.image, q.text) for q in rows), *((p, WHICH) for p in photos)])
    expected = np.array([vqa.ask(*pair)[0].answer for pair in pairs])
    loaded = tf.saved_model.load(vqa.export(work / "served"))

    def serve(batch: list[tuple[Path, str]]) -> list[str]:
        reply = loaded.signatures["serving_default"](
            image_bytes=tf.constant([photo.read_bytes() for photo, _ in batch]),
            question=tf.constant([question for _, question in batch]),
        )
        return [answer.decode() for answer in reply["answers"].numpy()[:, 0]]

    result: dict[str, float] = {"questions": len(pairs)}
    for size in (1, 8):
        given = [one for at in range(0, len(pairs), size) for one in serve(pairs[at : at + size])]
        result[f"equal_at_{size}"] = int((expected == given).sum())
    fresh = iter(photos_in(images, 16))
    return result | medians(
        7, served=lambda: serve([(next(fresh), WHICH)]), ask=lambda: vqa.ask(next(fresh), WHICH)
    )


def lessons(images: Path) -> dict[str, float]:
    """The 5,000 lessons are real ones' vectors with noise, for 500 answers."""
    from fsvqa_tf.answering.inputs import as_image
    from fsvqa_tf.backbones.backbone import Need

    photos: Iterator[Path] = iter(photos_in(images, 300))
    many = fsvqa_tf.Answerer.load("pretrained")
    few, backbone = fsvqa_tf.Answerer(many.model), many.model.backbone
    few.teach([(next(photos), WHICH, f"SKU-{number}") for number in range(5)])

    spent, embed = [], type(backbone).embed

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        batches = list(embed(*arguments))
        spent.append(time.perf_counter() - start)
        return iter(batches)

    examples = [(next(photos), WHICH, f"SKU-{i // 5}") for i in range(200)]
    with mock.patch.object(type(backbone), "embed", timed):
        teach = seconds(lambda: many.teach(examples))

    rng, real = np.random.default_rng(0), many.lessons

    def copied(number: int) -> Any:
        lesson = real[number % len(real)]
        vectors = lesson.vectors.mapped(lambda part: part + rng.normal(0, 0.005, part.shape))
        return replace(
            lesson,
            labels={f"N{number % 500}": 1.0},
            digest=digest(number),
            vectors=vectors.stored(),
        )

    many.model = many.model.taught(many.model.history.added(map(copied, range(4800))))
    return {"teach_40": teach, "encoding_40": sum(spent)} | medians(
        7,
        ask_5=lambda: few.ask(next(photos), WHICH),
        ask_5000=lambda: many.ask(next(photos), WHICH),
        one_more=lambda: many.teach([(next(photos), WHICH, "N1")]),
        encoding=lambda: list(
            backbone.embed([as_image(next(photos))], [WHICH], np.zeros(1, int), Need())
        ),
    )
