"""The settings file that the λ search leaves for `train` and `fewshot`."""

from dataclasses import dataclass
from pathlib import Path

from fsvqa_tf.benchmark.paper_head import NovelSettings
from fsvqa_tf.destinations import check_file
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import PathLike, has_fields, peek_json, read_json

FILE = "settings.json"


@dataclass(frozen=True)
class Searched:
    base_constraint: float
    novel: dict[int, NovelSettings]
    """By shot count."""


def check_destination(path: Path) -> None:
    fields = ("lambda", "init", "base_lambda", "top1", "by_shots")
    check_file(path, lambda file: has_fields(peek_json(file), fields), "the result of a search")


def read_searched(path: PathLike) -> Searched:
    """`path` is the file, or the search's folder."""
    path = Path(path) / FILE if Path(path).is_dir() else Path(path)
    best = read_json(path)
    try:
        novel = {int(k): NovelSettings(v["lambda"], v["init"]) for k, v in best["by_shots"].items()}
        return Searched(best["base_lambda"], novel)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is not the {FILE} that `fsvqa tune` writes.") from error
