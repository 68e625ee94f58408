import io
import struct

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from fsvqa_tf.encoders import decoding
from fsvqa_tf.encoders.decoding import decode_photos
from tests.photos import encoded, exif, picture, turned

SIZE = 32
RGB, RGBA = picture(), picture(channels=4)
CLEAR = RGB.quantize(4).convert("RGB").getpixel((0, 0))


def masked_bmp(*masks):
    """A BMP of 32 bits a pixel, with masks for red, green, blue and alpha."""
    header = struct.pack("<2sI4xIIiiHHI20x", b"BM", 0, 70, 56, *RGBA.size, 1, 32, 3)
    return header + struct.pack("<4I", *masks) + RGBA.tobytes()


ANIMATED = {"save_all": True, "append_images": [picture(seed=1)]}
FILES = {
    "jpeg": encoded(RGB, "JPEG"),
    "jpeg grey": encoded(RGB.convert("L"), "JPEG"),
    "jpeg cmyk": encoded(RGB.convert("CMYK"), "JPEG"),
    "jpeg progressive": encoded(RGB, "JPEG", progressive=True),
    "png": encoded(RGB, "PNG"),
    "png enlarged": encoded(picture(9, 5), "PNG"),
    "png one pixel": encoded(picture(1, 1), "PNG"),
    "png one bit": encoded(RGB.convert("1"), "PNG"),
    "png alpha": encoded(RGBA, "PNG"),
    "png grey alpha": encoded(RGBA.convert("LA"), "PNG"),
    "png palette": encoded(RGB.quantize(16), "PNG"),
    "png palette alpha": encoded(RGB.quantize(16), "PNG", transparency=3),
    "png one bit, black clear": encoded(RGB.convert("1"), "PNG", transparency=0),
    "png one colour clear": encoded(RGB.quantize(4).convert("RGB"), "PNG", transparency=CLEAR),
    "webp": encoded(RGB, "WEBP"),
    "webp lossless": encoded(RGB, "WEBP", lossless=True),
    "webp alpha": encoded(RGBA, "WEBP"),
    "bmp": encoded(RGB, "BMP"),
    "bmp grey": encoded(RGB.convert("L"), "BMP"),
    "bmp palette": encoded(RGB.quantize(16), "BMP"),
    "bmp 32 bits": encoded(RGBA, "BMP"),
    "bmp masks, alpha first": masked_bmp(0xFF000000, 0xFF0000, 0xFF00, 0xFF),
    "bmp masks, no alpha": masked_bmp(0xFF000000, 0xFF0000, 0xFF00, 0),
    "gif": encoded(RGB, "GIF"),
    "gif clear": encoded(RGB.quantize(16), "GIF", transparency=3, comment=b"!," * 300),
    "gif clear, own palette": encoded(
        RGB.quantize(16), "GIF", transparency=5, include_color_table=True
    ),
    "gif animated, clear": encoded(RGB.quantize(16), "GIF", transparency=3, loop=0, **ANIMATED),
    "gif animated": encoded(RGB, "GIF", **ANIMATED),
}


def by_pillow(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BILINEAR), np.float32)


def decode(*files):
    pixels, decoded = decode_photos(tf.constant(files, tf.string), SIZE)
    return pixels.numpy(), decoded.numpy().tolist()


def assert_shows(data, expected, tolerance=1):
    pixels, decoded = decode(data)
    assert decoded == [True]
    np.testing.assert_allclose(pixels[0], expected, atol=tolerance)


@pytest.mark.parametrize("name", FILES)
def test_matches_pillow(name):
    assert_shows(FILES[name], by_pillow(FILES[name]))


def test_a_first_photo_is_decoded_as_later_ones_are(monkeypatch):
    files = [*FILES.values(), turned(RGB, 6), b"", *(data[:40] for data in FILES.values())]
    pixels, decoded = decode(*files)
    monkeypatch.setattr(decoding, "WORTH_TRACING", float("inf"))
    first_pixels, first_decoded = decode(*files)
    np.testing.assert_array_equal(first_pixels, pixels)
    assert first_decoded == decoded


def test_the_canvas_around_a_clear_gifs_frame_is_white():
    data = FILES["gif clear"]
    frame = b"," + struct.pack("<4H", 0, 0, *RGB.size)
    moved = data.replace(frame, b"," + struct.pack("<4H", 20, 10, *RGB.size))
    wider = moved[:6] + struct.pack("<HH", 120, 100) + moved[10:]
    assert by_pillow(wider)[0, 0].tolist() == [255] * 3
    assert_shows(wider, by_pillow(wider))


def test_sixteen_bits_are_scaled_down():
    grey = RGB.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert_shows(encoded(deep, "PNG"), by_pillow(encoded(grey, "PNG")))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP"])
def test_a_photo_of_the_right_size_is_unchanged(kind):
    noise = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), dtype=np.uint8)
    data = encoded(Image.fromarray(noise), kind)
    assert_shows(data, np.asarray(Image.open(io.BytesIO(data))), tolerance=0)


@pytest.mark.parametrize("height", [136, 264, 520])
def test_a_jpeg_shrunk_while_decoding_stays_close(height):
    data = encoded(picture(2 * height, height), "JPEG", quality=95)
    assert_shows(data, by_pillow(data), tolerance=5)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("order", "<>")
def test_every_exif_orientation(kind, order):
    for orientation in range(1, 9):
        data = turned(RGB, orientation, kind, order)
        assert_shows(data, by_pillow(data))
        assert np.abs(by_pillow(data) - by_pillow(FILES["png"])).mean() < 8


@pytest.mark.parametrize(
    "block", [exif(0), exif(9), exif(6)[:12], b"Exif\0\0II*\0" + b"\xff" * 20, b"Exif\0\0"]
)
def test_damaged_exif_leaves_the_photo_as_stored(block):
    assert_shows(encoded(RGB, "JPEG", exif=block), by_pillow(FILES["jpeg"]))


def test_an_appended_pictures_orientation_is_not_the_photos():
    assert_shows(FILES["jpeg"] + turned(RGB, 6), by_pillow(FILES["jpeg"]))


def test_bad_files_give_zeros_and_spare_their_batch():
    bad = [b"", b"B", b"BMW", b"no image", b"RIFF\0\0\0\0WAVEfmt ", encoded(RGB, "TIFF")]
    bad.append(encoded(RGB, "WEBP", **ANIMATED))
    stills = [data for name, data in FILES.items() if "animated" not in name]
    bad += [data[:length] for data in stills for length in (2, 20, len(data) // 2)]
    pixels, decoded = decode(FILES["png"], *bad, FILES["png"])
    assert decoded == [True, *[False] * len(bad), True]
    assert not pixels[1:-1].any()
    np.testing.assert_allclose(pixels[-1], by_pillow(FILES["png"]), atol=1)


def test_the_header_alone_refuses_a_photo_with_too_many_pixels():
    assert decode(encoded(Image.new("1", (12_000, 10_001)), "PNG"))[1] == [False]


def test_the_pixel_limit_is_exact_in_every_format(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 90 * 60)

    def files(image):
        bmp = encoded(image, "BMP")
        return [
            *(encoded(image, kind) for kind in ("JPEG", "PNG", "GIF", "BMP", "WEBP")),
            encoded(image, "WEBP", lossless=True),
            encoded(image, "WEBP", exif=exif(1)),
            bmp[:22] + struct.pack("<i", -image.height) + bmp[26:],
        ]

    allowed, refused = files(RGB), files(picture(90, 61))
    # A size that no other test uses, since the limit is traced into each size's graph.
    _, decoded = decode_photos(tf.constant(allowed + refused), 3)
    assert decoded.numpy().tolist() == [True] * len(allowed) + [False] * len(refused)


def test_runs_in_a_function_and_in_a_dataset():
    files = [FILES["jpeg"], b"no image", FILES["png alpha"]]
    expected, flags = decode(*files)
    dataset = tf.data.Dataset.from_tensor_slices(files).repeat(2).batch(3)
    dataset = dataset.map(lambda data: decode_photos(data, SIZE), num_parallel_calls=2)
    assert dataset.element_spec[0].shape.as_list() == [None, SIZE, SIZE, 3]
    for pixels, decoded in [*dataset, tf.function(decode_photos)(tf.constant(files), SIZE)]:
        np.testing.assert_array_equal(pixels, expected)
        assert decoded.numpy().tolist() == flags


def test_an_empty_batch():
    assert decode()[0].shape == (0, SIZE, SIZE, 3)


@pytest.mark.parametrize("sides", [(23, 31), (90, 200)])
def test_bicubic_resizing_is_pillows_even_where_it_overshoots(sides):
    """Not on a tall photo, where it depends on Pillow's version which axis is resized first."""
    stripes = 255 * np.random.default_rng(0).integers(0, 2, (*sides, 3), dtype=np.uint8)
    image = Image.fromarray(stripes)
    [pixels], _ = decode_photos(tf.constant([encoded(image, "PNG")]), 48, "bicubic")
    errors = abs(pixels.numpy() - np.array(image.resize((48, 48), Image.Resampling.BICUBIC)))
    assert errors.max() <= 1 and errors.mean() < 0.01
