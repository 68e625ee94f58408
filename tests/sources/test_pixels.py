import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.pixels import check_contents, open_picture, photo_bytes
from tests.photos import encoded, picture, turned
from tests.properties import seeded

RGB = picture()
COLOUR, GREY = np.asarray(RGB), np.asarray(RGB.convert("L"))
SCALES = {
    "uint16": lambda x: x.astype("uint16") * 257,
    "big-endian": lambda x: (x.astype("uint16") * 257).astype(">u2"),
    "int32 of 16 bits": lambda x: x.astype("int32") * 257,
    "int32 of 8 bits": lambda x: x.astype("int32"),
    "float to 1": lambda x: x / np.float32(255),
    "float to 255": lambda x: x.astype("float32"),
    "float to 65535": lambda x: x * np.float32(257),
}
JPEGS = {
    "baseline": {},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_blocks": 1},
}


def assert_shows(source, expected):
    for shown in (open_picture(source), open_picture(photo_bytes(source))):
        assert shown.mode == "RGB"
        np.testing.assert_array_equal(shown, Image.fromarray(expected).convert("RGB"))


@pytest.mark.parametrize("scale", SCALES)
def test_deep_pixels_are_scaled_to_8_bits(scale):
    grey, colour = SCALES[scale](GREY), SCALES[scale](COLOUR)
    for source in (grey, grey[..., None], Image.fromarray(grey)):
        assert_shows(source, GREY)
    assert_shows(encoded(Image.fromarray(grey), "TIFF"), GREY)
    for source in (colour, colour[None], np.moveaxis(colour, 2, 0), colour.tolist()):
        assert_shows(source, COLOUR)


@pytest.mark.parametrize(("peak", "shown"), [(250, 0), (260, 1), (4095, 15), (65535, 255)])
def test_16_bits_are_scaled_alike_however_dark_the_photo(peak, shown):
    deep = np.array([[0, peak]], "uint16")
    for source in (deep, *(encoded(Image.fromarray(deep), kind) for kind in ("TIFF", "PNG"))):
        assert_shows(source, np.array([[0, shown]], "uint8"))


@pytest.mark.parametrize(("peak", "shown"), [(250, 15), (4095, 255)])
def test_a_tiff_that_states_12_bits(peak, shown):
    image = Image.fromarray(np.array([[0, peak]], "uint16"))
    assert_shows(encoded(image, "TIFF", tiffinfo={281: 4095}), np.array([[0, shown]], "uint8"))


def test_reading_heic_changes_nothing_in_the_process():
    code = (
        "import sys, warnings; from PIL import Image; "
        "from fsvqa_tf.sources.pixels import open_picture; "
        "assert open_picture(sys.stdin.buffer.read()).size == (90, 60); "
        "assert 'HEIF' not in Image.OPEN and 'Bomb' not in str(warnings.filters)"
    )
    subprocess.run([sys.executable, "-c", code], input=turned(RGB, 6, "HEIF"), check=True)


def test_floats_that_overshoot_a_little_are_clipped():
    assert_shows(np.array([[-0.02, 0.2, 1.03]]), np.array([[0, 51, 255]], "uint8"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (COLOUR / 127.5 - 1, "values from -"),
        (COLOUR / 100, "black and white are unknown"),
        (np.full((8, 8), np.nan), "nan"),
        (np.full((8, 8), 70_000), "70000"),
        (np.zeros((2, 8, 8, 3)), r"shape \(2, 8, 8, 3\)"),
        (np.zeros((36, 2048, 5)), "shape"),
        (np.zeros((0, 8, 3)), "shape"),
        (Image.new("RGB", (0, 8)), "no pixels"),
        (None, "NoneType"),
        ([[1], [2, 3]], "list"),
        (io.StringIO("a"), '"rb"'),
    ],
)
def test_what_is_no_photo_is_refused_by_its_cause(source, cause):
    with pytest.raises(UserError, match=cause):
        photo_bytes(source)


def test_open_files_are_read_from_their_start_every_time(tmp_path):
    buffer = io.BytesIO()
    RGB.save(buffer, "PNG")
    assert_shows(buffer, COLOUR)
    RGB.save(tmp_path / "a.png")
    with (tmp_path / "a.png").open("rb") as file:
        assert_shows(file, COLOUR)
    with pytest.raises(UserError, match=r"a\.png cannot be read"):
        photo_bytes(file)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "TIFF"])
def test_transparency_is_white(kind):
    clear = Image.new("RGBA", (2, 1))
    clear.putpixel((1, 0), (200, 0, 0, 255))
    assert_shows(encoded(clear, kind), np.array([[[255, 255, 255], [200, 0, 0]]], "uint8"))


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6])
def test_a_turned_photo_is_set_upright_once(kind, orientation):
    shown = open_picture(turned(RGB, orientation, kind))
    assert shown.size == RGB.size
    assert abs(np.asarray(shown, float) - COLOUR).mean() < 10


@pytest.mark.parametrize("layout", JPEGS)
@pytest.mark.parametrize("missing", [1, 2])
def test_a_jpeg_may_lack_its_end_marker(layout, missing):
    data = encoded(RGB, "JPEG", **JPEGS[layout])
    check_contents(data[:-missing], "a.jpg")
    assert_shows(data[:-missing], np.asarray(Image.open(io.BytesIO(data))))


@seeded
@given(st.sampled_from(list(JPEGS)), st.integers(0, 99), st.floats(0, 1))
def test_a_jpeg_that_lacks_more_is_refused(layout, seed, share):
    data = encoded(picture(seed=seed), "JPEG", **JPEGS[layout])
    with pytest.raises(UserError, match=r"a\.jpg"):
        check_contents(data[: int(share * (len(data) - 8))], "a.jpg")


@pytest.mark.parametrize(("layout", "marker"), [("restarts", b"\xd3"), ("progressive", b"\xda")])
def test_a_jpeg_cut_at_a_marker_is_refused(layout, marker):
    data = encoded(RGB, "JPEG", **JPEGS[layout])
    cuts = [at for at in range(len(data)) if data.startswith(b"\xff" + marker, at)]
    assert len(cuts) > 2
    for cut in cuts:
        with pytest.raises(UserError):
            check_contents(data[:cut], "a.jpg")
