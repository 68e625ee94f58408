"""Plots. Each returns its figure, which a notebook shows, and saves it if given a path."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from fsvqa_tf.answering.explanation import Explanation
from fsvqa_tf.files import PathLike
from fsvqa_tf.reports import fonts
from fsvqa_tf.reports.picture_files import save_picture
from fsvqa_tf.sources.pixels import open_picture

COLUMNS, BOXES_SHOWN = 6, 3


@contextmanager
def _figure(width: float, height: float, out: PathLike | None) -> Iterator[Figure]:
    # Users' text stays text: "$5 or $6" is no formula.
    with matplotlib.rc_context({"text.parse_math": False, "font.family": fonts.families()}):
        figure = fonts.QuietFigure((width, height), layout="constrained")
        yield figure
        fonts.report_missing_glyphs(figure)
        if out is not None:
            save_picture(figure, out)


def _short(text: str, width: int, lines: int = 2) -> str:
    return textwrap.fill(text, width, max_lines=lines, placeholder="…")


def _open(photo: bytes | Path | None) -> Image.Image:
    if photo is None or (isinstance(photo, Path) and not photo.exists()):
        return Image.new("RGB", (320, 240), "whitesmoke")
    picture = open_picture(photo)
    picture.thumbnail((640, 640))
    return picture


def _show(axes: Axes, picture: Image.Image, title: str) -> None:
    axes.imshow(picture, extent=(0, 1, 1, 0), aspect=picture.height / picture.width)
    axes.set(title=title, xticks=[], yticks=[])


def _bars(axes: Axes, title: str, scored: Sequence[tuple[str, float]]) -> None:
    bars = axes.barh(range(len(scored)), [score for _, score in scored])
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set_yticks(range(len(scored)), [_short(name, 22) for name, _ in scored])
    axes.set(title=title, xlim=(0, 1.2), ylim=(4.6, -0.6), xticks=[])
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def plot_answer(seen: Explanation, out: PathLike | None = None) -> Figure:
    """Draw what `Answerer.explain` gives, as `seen`, and save it to `out` if that is given.

    It shows the photo, the best answers, and the lessons or examples that decided. For a trained
    network it adds the attributes, and where each word looked (Fig. 4).

    >>> plot_answer(vqa.explain("b.jpg", "Which product is this?"), "answer.png")
    """
    picture = _open(seen.photo)
    drawable = seen.attention is not None and (seen.grid or len(seen.boxes))
    rows = -(-len(seen.words) // COLUMNS) if drawable else 0
    heights = [3.3, 2.1 * rows or 0.01, 2.9 if seen.lessons else 0.01]
    bars = {
        "Answers": seen.answers,
        "Nearest examples": seen.examples,
        "Attributes": seen.attributes,
    }
    bars = {title: scored for title, scored in bars.items() if scored}
    with _figure(max(12, 3.6 * (1 + len(bars))), 0.3 + sum(heights), out) as figure:
        figure.suptitle(_short(seen.question, 110), fontsize=14)
        panels: Any = figure.subfigures(3, 1, height_ratios=heights)
        photo, *beside = panels[0].subplots(1, 1 + len(bars))
        _show(photo, picture, "")
        for axes, (title, scored) in zip(beside, bars.items(), strict=True):
            _bars(axes, title, scored)
        panels[2].suptitle("The lessons that decided" if seen.lessons else "")
        for index, (lesson, shown) in enumerate(seen.lessons):
            axes = panels[2].add_subplot(1, len(seen.lessons), index + 1)
            _show(axes, _open(shown), _short(f"{lesson.id}: {lesson.answer}", 36, 1))
            axes.set_xlabel(
                "\n".join(_short(text, 44, 1) for text in (lesson.question, lesson.image))
            )
        panels[1].suptitle("Where each word looked" if rows else "")
        if rows and seen.attention is not None:
            for index, (word, weights) in enumerate(zip(seen.words, seen.attention, strict=True)):
                axes = panels[1].add_subplot(rows, COLUMNS, index + 1)
                _show(axes, picture, _short(word, 18, 1))
                _draw_attention(axes, weights / max(seen.attention.max(), 4 / len(weights)), seen)
    return figure


def _draw_attention(axes: Axes, weights: np.ndarray, seen: Explanation) -> None:
    """`weights` share one scale over the words, so that a word that looks nowhere shows so."""
    if seen.grid:
        heat, aspect = weights.reshape(seen.grid, seen.grid), axes.get_aspect()
        style: dict[str, Any] = {"cmap": "inferno", "interpolation": "bicubic", "alpha": 0.6}
        axes.imshow(heat**0.5, vmin=0, vmax=1, extent=(0, 1, 1, 0), aspect=aspect, **style)
        return
    for region in np.argsort(weights)[-BOXES_SHOWN:]:
        left, top, right, bottom = seen.boxes[region]
        style = {"fill": False, "color": "red", "linewidth": 0.5 + 3 * weights[region]}
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, **style))


def plot_shots(rows: Sequence[Mapping[str, Any]], out: PathLike | None = None) -> Figure:
    """Draw top-1 against shots for the `rows` of `fewshot_table`, and save it to any `out`.

    >>> plot_shots(fewshot_table("model", "records/mine"), "shots.png")
    """
    with _figure(6.5, 4.2, out) as figure:
        axes = figure.subplots()
        for head in {row["head"]: None for row in rows}:
            own = [row for row in rows if row["head"] == head]
            shots, top1, spread = (
                [row[key] for row in own] for key in ("shots", "top1", "top1_std")
            )
            axes.errorbar(shots, top1, spread, marker="o", capsize=3, label=head)
        axes.set(xlabel="Examples per answer", ylabel="Top-1 accuracy (%)", ylim=(0, None))
        axes.set_xticks(sorted({row["shots"] for row in rows}))
        axes.legend()
    return figure


def plot_search(trials: Sequence[Mapping[str, Any]], shots: Sequence[int], out: PathLike) -> Figure:
    with _figure(1 + 3.6 * len(shots), 3.8, out) as figure:
        for axes, count in zip(
            figure.subplots(1, len(shots), squeeze=False)[0], shots, strict=True
        ):
            for kind in sorted({(trial["init"], trial["base_lambda"]) for trial in trials}):
                alike = (t for t in trials if (t["init"], t["base_lambda"]) == kind)
                points = sorted((t["lambda"], t[f"top1_{count}_shot"]) for t in alike)
                axes.plot(*zip(*points, strict=True), "o-", label="{}, base λ {}".format(*kind))
            axes.set(xscale="log", xlabel="λ", ylabel="Top-1 on dev (%)", title=f"{count}-shot")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        axes.legend()
    return figure


def plot_gallery(
    cases: Sequence[tuple[Path | None, str, Mapping[str, str]]], out: PathLike
) -> Figure:
    """Each case is a photo, a question, and the answers by who gave them (Fig. 5)."""
    rows = max(1, -(-len(cases) // 4))
    with _figure(13, 4.7 * rows, out) as figure:
        for index, (photo, question, answers) in enumerate(cases):
            axes = figure.add_subplot(rows, 4, index + 1)
            _show(axes, _open(photo), _short(question, 32))
            axes.set_xlabel(
                "\n".join(_short(f"{who}: {said}", 38, 1) for who, said in answers.items())
            )
        if not cases:
            figure.suptitle("The two heads are right on the same questions.")
    return figure
