"""The whole path on drawn scenes, with no download."""

from pathlib import Path
from typing import Any

from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike
from fsvqa_tf.progress import say
from fsvqa_tf.workflows import scenes
from fsvqa_tf.workflows.fewshot import fewshot_table
from fsvqa_tf.workflows.prepare import prepare
from fsvqa_tf.workflows.train import train

SETTINGS: dict[str, Any] = {"width": 96, "word_dim": 32, "epochs": 12, "batch_questions": 64}
MARKER = ".fsvqa-demo"


def demo(out: PathLike) -> list[dict[str, Any]]:
    """Leaves out/images, out/train.jsonl, out/val.jsonl, out/records and out/model."""
    out = Path(out)
    ours = [out / name for name in ("images", "train.jsonl", "val.jsonl", "records", "model")]
    if not (out / MARKER).exists() and (taken := [path for path in ours if path.exists()]):
        raise UserError(f"The demo would write over {taken[0]}. Choose another --out.")
    images, questions, val, records, model = ours
    out.mkdir(parents=True, exist_ok=True)
    (out / MARKER).touch()
    say(f"Drawing scenes in {images}.")
    scenes.draw_scenes(out)
    thresholds: dict[str, Any] = {"base_min": scenes.BASE_MIN, "novel_min": scenes.NOVEL_MIN}
    prepare(
        questions, records, val=val, images=images, encoder="pixels", novel="composed", **thresholds
    )
    train(records, model, **SETTINGS)
    say("Teaching the novel answers.")
    return fewshot_table(model, records, heads=("paper-lambda-0", "paper", "bayes"))
