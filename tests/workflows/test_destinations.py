"""We replace only what we can tell that we wrote."""

import warnings

import pytest
from PIL import Image

import fsvqa_tf
from fsvqa_tf import UserError
from fsvqa_tf.reports import fonts
from tests.workflows.running import refused

ROWS = [{"head": "bayes", "shots": 1, "top1": 50, "top5": 80, "top1_std": 1, "top5_std": 1}]


@pytest.mark.parametrize("kind", ["png", "pdf", "svg", "eps", "jpg", "tiff", "webp"])
def test_a_plot_replaces_a_plot_and_nothing_else(tmp_path, kind):
    plot, photo = tmp_path / f"plot.{kind}", tmp_path / f"photo.{kind}"
    (link := tmp_path / f"link.{kind}").symlink_to(plot)
    for _ in range(2):
        fsvqa_tf.plot_shots(ROWS, link)
    assert link.is_symlink() and plot.exists()
    Image.new("RGB", (4, 4)).save(photo, "PNG")
    before = photo.read_bytes()
    with pytest.raises(UserError, match="left as it is"):
        fsvqa_tf.plot_shots(ROWS, photo)
    assert photo.read_bytes() == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("tune", "settings.json"),
        ("tune", "lambda.png"),
        ("tables", "tables.md"),
        ("tables", "tables.json"),
    ],
)
def test_someones_file_is_refused_before_the_work(
    capsys, records, tmp_path, monkeypatch, command, name
):
    monkeypatch.setattr("keras.Model.fit", lambda *_, **__: pytest.fail("It trained."))
    (tmp_path / name).write_text('{"editor.tabSize": 4}')
    assert "left as it is" in refused(capsys, command, records.path, "--out", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"editor.tabSize": 4}']


def test_scenes_replace_scenes_and_nothing_else(tmp_path):
    for seed in (0, 1):
        fsvqa_tf.draw_scenes(tmp_path, train=2, val=1, seed=seed)
    (tmp_path / "val.jsonl").write_text("mine")
    with pytest.raises(UserError, match=r"val\.jsonl"):
        fsvqa_tf.draw_scenes(tmp_path, train=2, val=1)
    assert (tmp_path / "val.jsonl").read_text() == "mine"


def test_chinese_with_no_font_says_once_which_to_install(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "WIDE_FONTS", ())
    fonts._remark.cache_clear()
    with warnings.catch_warnings(record=True) as warned:
        for name in ("猫", "狗"):
            figure = fsvqa_tf.plot_shots([{**ROWS[0], "head": name}], tmp_path / "plot.png")
        figure.savefig(tmp_path / "as_a_notebook_does.png", bbox_inches="tight")
        assert not [one for one in warnings.filters if "Glyph" in str(one[1])]
    assert capsys.readouterr().err.count("fonts-noto-cjk") == 1
    assert not [w for w in warned if "Glyph" in str(w.message)]
