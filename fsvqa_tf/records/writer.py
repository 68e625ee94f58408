"""Writes a records folder's tables and, last of all, its manifest."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from fsvqa_tf.answers.split import AnswerSplit, soft_labels
from fsvqa_tf.encoders.spec import EncoderSpec
from fsvqa_tf.files import DIGEST_LENGTH, atomic, digest, write_json
from fsvqa_tf.records.answer_vectors import write_answer_vectors
from fsvqa_tf.records.records import FORMAT_VERSION, MANIFEST
from fsvqa_tf.records.shards import Shard, adopt
from fsvqa_tf.sources.question import Question
from fsvqa_tf.text.tokeniser import build_vocabulary


def write_records(
    out: Path,
    splits: Mapping[str, Sequence[Question]],
    keys: Mapping[str, str],
    shards: Sequence[Shard],
    spec: EncoderSpec,
    answers: AnswerSplit,
    settings: dict[str, Any],
) -> None:
    """Join the questions to the shards, which hold every image of `keys`."""
    shards = [adopt(shard, out) for shard in sorted(shards, key=lambda s: s.path.name)]
    write_answer_vectors(out, spec, answers.counts)

    encoder = msgspec.json.Encoder()
    tables = {
        name: _write_table(out, name, "jsonl", encoder.encode_lines(map(_stored, questions)))
        for name, questions in splits.items()
    }
    vocabulary = build_vocabulary([question.text for question in splits["train"]])
    for name, value in {"images": keys, "vocabulary": vocabulary}.items():
        tables[name] = _write_table(out, name, "json", encoder.encode(value))

    manifest = {
        "format_version": FORMAT_VERSION,
        "encoder": asdict(spec),
        "settings": settings,
        "counts": {
            name: _count(questions, keys, answers, settings["normalise"])
            for name, questions in splits.items()
        },
        "tables": tables,
        "shards": [
            {"file": os.path.relpath(shard.path, out.resolve()), "count": len(shard.keys)}
            for shard in shards
        ],
        "answers": asdict(answers),
    }
    write_json(out / MANIFEST, manifest)
    for name, file in tables.items():
        for earlier in set(out.glob(f"tables/{name}-{'?' * DIGEST_LENGTH}.json*")) - {out / file}:
            earlier.unlink()


def _stored(question: Question) -> Question:
    return msgspec.structs.replace(question, where="")


def _write_table(out: Path, name: str, extension: str, content: bytes) -> str:
    """Named by its content, so that an earlier manifest stays valid until it is replaced."""
    file = f"tables/{name}-{digest(content)}.{extension}"
    with atomic(out / file) as scratch:
        scratch.write_bytes(content)
    return file


def _count(
    questions: Sequence[Question], keys: Mapping[str, str], answers: AnswerSplit, rule: str
) -> dict[str, int]:
    counts = {"images": len({keys[q.image] for q in questions}), "questions": len(questions)}
    sets = {"base": set(answers.base), "novel": set(answers.novel)}
    counts |= dict.fromkeys(sets, 0)
    for question in questions:
        given = soft_labels(question.answers, rule)
        for name, members in sets.items():
            counts[name] += not members.isdisjoint(given)
    return counts
