"""The fonts of a plot, and what to say when they lack a script."""

import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from fsvqa_tf.progress import say

WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
WIDE_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH")


@contextmanager
def _unwarned() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing|Matplotlib currently does not")
        yield


class QuietFigure(Figure):
    """Leaves missing characters to `report_missing_glyphs`, even when a notebook draws it."""

    @_unwarned()
    def draw(self, *args: Any, **kwargs: Any) -> Any:
        return super().draw(*args, **kwargs)

    @_unwarned()
    def get_tightbbox(self, *args: Any, **kwargs: Any) -> Any:
        return super().get_tightbbox(*args, **kwargs)


def families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(font for font in WIDE_FONTS if font in installed)]


def report_missing_glyphs(figure: Figure) -> None:
    """One remark, in place of Matplotlib's warning for each character at each drawing."""
    missing = {c for text in figure.findobj(Text) for c in text.get_text() if c.isprintable()}
    for family in families():
        font = font_manager.get_font(font_manager.findfont(family))
        missing = {c for c in missing if not font.get_char_index(ord(c))}
    if missing:
        _remark(any(unicodedata.name(c, "").startswith(WIDE_SCRIPTS) for c in missing))


@cache
def _remark(wide: bool) -> None:
    if wide:
        say(
            "No font here has Chinese, Japanese or Korean, so plots show boxes for them. Install "
            "Noto Sans CJK (`apt install fonts-noto-cjk`), then delete the fontlist files in "
            "Matplotlib's cache (~/.cache/matplotlib, or ~/.matplotlib on macOS)."
        )
    else:
        say("The plots' fonts lack some of these characters, which show as boxes.")
