import base64
import gzip
import os
import pickle
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources.features import open_features
from fsvqa_tf.sources.question import Question
from tests.data import real
from tests.properties import seeded

WIDTH, HEIGHT = 200, 100
FRACTIONS = np.array([0.1, 0.2, 0.5, 0.8], np.float32)
IMAGES = {i: np.random.default_rng(i).random((3, 8), np.float32) for i in (9, 25, 30)}


def boxes(regions):
    return np.tile(FRACTIONS * np.float32([WIDTH, HEIGHT, WIDTH, HEIGHT]), (len(regions), 1))


def coco(image):
    return f"COCO_train2014_{image:012}"


def row(image, regions, wrap="{}"):
    arrays = (
        wrap.format(base64.b64encode(a.tobytes()).decode()) for a in (boxes(regions), regions)
    )
    return "\t".join(map(str, [image, WIDTH, HEIGHT, len(regions), *arrays])) + "\r\n"


def bottom_up(folder):
    (folder / "set.tsv.0").write_text(row(9, IMAGES[9]) + row(25, IMAGES[25], "b'{}'"))
    (folder / "set.tsv.1.gz").write_bytes(gzip.compress(row(30, IMAGES[30]).encode()))


def lxmert(folder):
    with (folder / "obj36.tsv").open("w") as file:
        for image, regions in IMAGES.items():
            rest = row(image, regions).split("\t")[3:]
            file.write("\t".join([coco(image), str(HEIGHT), str(WIDTH), *["AAAA"] * 4, *rest]))


def npz(folder):
    for image, regions in IMAGES.items():
        x = regions.T if image == 9 else regions
        path = folder / f"{coco(image)}.jpg.npz"
        np.savez(path, x=x, bbox=boxes(regions), image_w=WIDTH, image_h=HEIGHT)


def npy(folder):
    for image, regions in IMAGES.items():
        np.save(folder / f"{coco(image)}.npy", regions)
        np.save(folder / f"{coco(image)}_info.npy", {"objects": []})


def hdf5(folder, flat=False):
    join = np.concatenate if flat else np.stack
    with h5py.File(folder / "train.hdf5", "w") as file:
        file["image_features"] = join(list(IMAGES.values()))
        file["image_bb"] = join([boxes(regions) for regions in IMAGES.values()])
        file["spatial_features"] = join([np.tile([*FRACTIONS, 0.4, 0.6], (3, 1))] * 3)
        if flat:
            file["pos_boxes"] = [[0, 3], [3, 6], [6, 9]]
    (folder / "train_imgid2idx.pkl").write_bytes(pickle.dumps({30: 2, 9: 0, 25: 1}, protocol=0))


def flat_hdf5(folder):
    hdf5(folder, flat=True)


def asking(*images):
    return [Question(i, image, "Q?", where=f"row {i}") for i, image in enumerate(images, 1)]


@pytest.mark.parametrize("archive", [None, "zip", "tar", "gztar"])
@pytest.mark.parametrize("write", [bottom_up, lxmert, npz, npy, hdf5, flat_hdf5])
def test_every_layout_in_every_container(tmp_path, write, archive):
    path = tmp_path / "features"
    path.mkdir()
    write(path)
    (path / "README.txt").write_text("Features.")
    source = open_features(
        shutil.make_archive(path, archive, tmp_path, path.name) if archive else path
    )
    asked = {"30": 30, "9": 9, f"train2014/{coco(9)}.jpg": 9, "000000000025.jpg": 25}
    source.check(asking(*asked))
    assert [source.key(image) for image in asked] == ["30", "9", "9", "25"]
    assert len({source.identity(image) for image in asked}) == 3
    assert (source.dim, source.typical_regions) == (8, 3)

    found = list(source.read(asked))
    assert sorted(image for image, _ in found) == sorted(asked)
    for image, features in found:
        expected = IMAGES[asked[image]].astype(np.float16)
        np.testing.assert_array_equal(features.regions, expected, strict=True)
        expected = np.tile(FRACTIONS, (0 if write is npy else 3, 1))
        np.testing.assert_allclose(features.boxes, expected, rtol=1e-6, strict=True)
    with pytest.raises(UserError, match="no features for '77'"):
        list(source.read(["9", "77"]))


def test_real_lxmert():
    path = real("formats/lxmert_obj36.tsv")
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    found = dict(open_features(path).read(fields[0] for fields in rows))
    for name, height, width, *_, corners, regions in rows:
        regions, corners = (np.frombuffer(base64.b64decode(f), "<f4") for f in (regions, corners))
        np.testing.assert_array_equal(found[name].regions.ravel(), regions.astype(np.float16))
        pixels = found[name].boxes * ([int(width), int(height)] * 2)
        np.testing.assert_allclose(pixels.ravel(), corners, atol=1e-3)


def test_real_arrays():
    ((_, features),) = open_features(real("formats/npz")).read(["58350"])
    stored = np.load(real("formats/npz/COCO_val2014_000000058350.jpg.npz"))
    np.testing.assert_array_equal(features.regions, stored["x"].astype(np.float16))
    np.testing.assert_allclose(features.boxes * [640, 480, 640, 480], stored["boxes"], atol=1e-3)
    path = real("formats/mmf/COCO_test2015_000000000001.npy")
    ((_, features),) = open_features(path).read(["1"])
    np.testing.assert_array_equal(features.regions, np.load(path).astype(np.float16))


def test_bad_features_are_reported_together_and_only_if_wanted(tmp_path):
    good = IMAGES[9]
    bad = {
        "NaN": good * np.nan,
        "half precision": good * -1e6,
        "have 4 values": good[:, :4],
        "1025 regions": np.ones((1025, 8), np.float32),
    }
    rows = [row(i, regions) for i, regions in enumerate([*bad.values(), good], 1)]
    (tmp_path / "f.tsv").write_text("".join(rows) + row(6, good)[:-9])
    source = open_features(tmp_path)
    assert list(dict(source.read(["5"]))) == ["5"]
    with pytest.raises(UserError, match="5 problems") as error:
        list(source.read("123456"))
    for number, problem in zip("12346", [*bad, "cut short"], strict=True):
        assert error.match(rf"f\.tsv, row {number} .*{problem}")


@seeded
@given(st.integers(1, 6), st.integers(1, 9), st.floats(0, 1))
def test_a_row_cut_anywhere_gives_way_to_its_whole_copy(tmp_path, count, dim, share):
    regions = np.arange(count * dim, dtype=np.float32).reshape(count, dim)
    whole = row(9, regions)
    (tmp_path / "f.tsv").write_text(whole[: int(share * len(whole))] + "\n" + whole)
    ((_, features),) = open_features(tmp_path / "f.tsv").read(["9"])
    np.testing.assert_array_equal(features.regions, regions)


def test_a_row_that_runs_into_the_next_is_named(tmp_path):
    rows = [row(image, regions) for image, regions in IMAGES.items()]
    (tmp_path / "f.tsv").write_text(rows[0][:-20] + rows[1] + rows[2])
    with pytest.raises(UserError, match=r"no row that begins with '25'.*f\.tsv, row 1"):
        list(open_features(tmp_path).read(["25"]))


def test_a_truncated_archive_is_named(tmp_path):
    data = gzip.compress("".join(row(i, regions) for i, regions in IMAGES.items()).encode())
    (tmp_path / "f.tsv.gz").write_bytes(data[:-60])
    with pytest.raises(UserError, match=r"Cannot read .*f\.tsv\.gz"):
        list(open_features(tmp_path).read(["30"]))


@pytest.mark.parametrize("archive", [None, "gztar"])
def test_the_same_name_in_two_folders(tmp_path, archive):
    path = tmp_path / "features"
    for folder, image in (("a", 9), ("b", 25)):
        (path / folder).mkdir(parents=True)
        np.save(path / folder / "000000000001.npy", IMAGES[image])
    source = open_features(
        shutil.make_archive(path, archive, tmp_path, path.name) if archive else path
    )
    first, second = "a/000000000001.jpg", "b/000000000001.jpg"
    assert source.key(first) != source.key(second)
    found = dict(source.read([first, second]))
    np.testing.assert_array_equal(found[second].regions, IMAGES[25].astype(np.float16))
    with pytest.raises(UserError, match="'1' could be"):
        list(source.read(["1"]))


def test_check_before_the_long_work(tmp_path):
    npy(tmp_path)
    with pytest.raises(UserError, match=r"^row 2: .*no features for '77'"):
        open_features(tmp_path).check(asking("9", "77"))
    bottom_up(tmp_path)
    with pytest.raises(UserError, match=r"^row 3: .*differ only in their extension"):
        open_features(tmp_path).check(asking("cat", "cat.jpg", "cat.png"))


@pytest.mark.parametrize(("write", "others_stay"), [(npy, True), (lxmert, False)])
def test_identity_follows_the_files_contents(tmp_path, write, others_stay):
    write(tmp_path)
    before = [open_features(tmp_path).identity(image) for image in ("9", "25")]
    os.utime(first := min(tmp_path.iterdir()), (0, 0))
    assert before == [open_features(tmp_path).identity(image) for image in ("9", "25")]
    content = bytearray(first.read_bytes())
    content[-12] = ord("A" if content[-12] != ord("A") else "B")
    first.write_bytes(content)
    os.utime(first, (0, 0))
    after = [open_features(tmp_path).identity(image) for image in ("9", "25")]
    assert before[0] != after[0]
    assert (before[1] == after[1]) == others_stay


def test_boxes_without_an_image_size_are_scaled_by_their_extent(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((2, 8)), boxes=[[0, 0, 50, 80], [50, 20, 200, 40]])
    ((_, features),) = open_features(tmp_path).read(["a.jpg"])
    assert features.boxes.tolist() == [[0, 0, 0.25, 1], [0.25, 0.25, 1, 0.5]]


def test_no_pickle_is_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    hdf5(tmp_path)
    (tmp_path / "train_imgid2idx.pkl").write_bytes(pickle.dumps({9: MakesFolder()}))
    np.save(tmp_path / "a.npy", MakesFolder())
    np.savez(tmp_path / "a.npz", x=MakesFolder())
    for name in ("train.hdf5", "a.npy", "a.npz"):
        with pytest.raises(UserError, match=r"refused|pickle"):
            open_features(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_paths_without_features(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        open_features(tmp_path / "absent")
    with pytest.raises(UserError, match="holds no features"):
        open_features(tmp_path)
    hdf5(tmp_path)
    (tmp_path / "train_imgid2idx.pkl").unlink()
    with pytest.raises(UserError, match=r"train_imgid2idx\.pkl is missing"):
        open_features(tmp_path)


@pytest.mark.parametrize(
    "shape", [(36, 1024), (36, 512), (64, 768), (196, 512), (100, 2048), (128, 2048)]
)
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_an_npz_with_no_boxes_either_way_round(tmp_path, shape, turn):
    np.savez(tmp_path / "9.npz", x=turn(np.ones(shape, np.float32)))
    ((_, features),) = open_features(tmp_path).read(["9"])
    assert features.regions.shape == shape


def test_an_npz_whose_shape_does_not_tell_its_regions(tmp_path):
    x = np.ones((768, 256), np.float32)
    np.savez(tmp_path / "9.npz", x=x)
    with pytest.raises(UserError, match="768 regions or 256, and needs `boxes` or `num_boxes`"):
        open_features(tmp_path)
    for count, dim in (x.shape, x.T.shape):
        np.savez(tmp_path / "9.npz", x=x, num_boxes=count)
        assert open_features(tmp_path).dim == dim
