import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import fsvqa_tf
from fsvqa_tf import UserError
from fsvqa_tf.encoders.features import PhotoEncoder
from fsvqa_tf.sources.features import open_features
from tests.data import real
from tests.tables import write_table


@pytest.fixture
def few(tmp_path):
    fsvqa_tf.draw_scenes(tmp_path, train=40, val=5)
    return tmp_path


def prepare(folder, out="records", **options):
    options = {"images": folder / "images", "encoder": "pixels", **options}
    return fsvqa_tf.prepare(folder / "train.jsonl", folder / out, **options)


def test_one_table_is_cut_by_photo_and_copies_stay_together(few):
    rows = [json.loads(line) for line in (few / "train.jsonl").read_text().splitlines()]
    for name in {row["image"] for row in rows}:
        shutil.copy(few / "images" / name, few / "images" / f"copy-{name}")
    copies = [
        {**r, "image": f"copy-{r['image']}", "question_id": -1 - r["question_id"]} for r in rows
    ]
    write_table(few / "train.jsonl", rows + copies)
    records = prepare(few)
    splits = [records.questions(split) for split in ("train", "dev", "val")]
    assert [len({q.image.removeprefix("copy-") for q in split}) for split in splits] == [29, 3, 8]
    assert sum(map(len, splits)) == 2 * len(rows)
    assert sum(len(shard.keys) for shard in records.shards) == 40


def test_features_are_neither_encoded_nor_copied_again(few, monkeypatch):
    first = prepare(few)
    monkeypatch.setattr(PhotoEncoder, "run", lambda *_: pytest.fail("encoded again"))
    assert prepare(few, base_min=2).answers.base != first.answers.base
    beside = prepare(few, "beside", base_min=2)
    assert beside.shards[0].path.samefile(first.shards[0].path)
    shutil.rmtree(few / "records")
    assert len(list(fsvqa_tf.Records(few / "beside").dataset("train")))


def test_a_changed_photo_is_encoded_again(few):
    before = prepare(few).features(["train00000.png"])[0].regions
    shutil.copy(few / "images" / "val00000.png", few / "images" / "train00000.png")
    assert not np.array_equal(prepare(few).features(["train00000.png"])[0].regions, before)


def test_parts_add_up_to_the_whole(few, monkeypatch):
    assert [prepare(few, part=(index, 2)) for index in (1, 2)] == [None, None]
    monkeypatch.setattr(PhotoEncoder, "run", lambda *_: pytest.fail("encoded again"))
    counts = [len(shard.keys) for shard in prepare(few).shards]
    assert len(counts) == 2 and sum(counts) == 40


@pytest.mark.parametrize("fault", ["missing", "truncated", "altered"])
def test_a_damaged_shard_is_named_and_prepare_restores_it(few, fault):
    path = prepare(few).shards[0].path
    content = path.read_bytes()
    path.unlink()
    if fault != "missing":
        path.write_bytes(content[:-9] + b"x" * (9 if fault == "altered" else 0))
    with pytest.raises(UserError, match=f"{path.name} is {fault}"):
        fsvqa_tf.train(few / "records", few / "model")
    assert prepare(few).shards[0].path.read_bytes() == content


def test_mistakes_are_named_before_any_work(few, monkeypatch):
    (few / "images" / "train00003.png").unlink()
    with pytest.raises(UserError, match=r"train\.jsonl.*train00003"):
        prepare(few)
    with pytest.raises(UserError, match="nowhere"):
        prepare(few, images=few / "nowhere")
    with pytest.raises(UserError, match="holds other files"):
        prepare(few, out="images")
    with pytest.raises(UserError, match="fixes --base-min"):
        prepare(few, protocol="paper", base_min=3)
    assert not (few / "records").exists()


def test_a_disk_that_is_too_small_is_refused_first(few, monkeypatch):
    usage = shutil.disk_usage(few)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(UserError, match="GB free"):
        prepare(few)


def test_the_papers_protocol_keeps_no_dev_photos(scenes):
    options = {"val": scenes / "val.jsonl", "protocol": "paper"}
    records = prepare(scenes, "paper-records", **options)
    assert (records.answers.base_min, records.answers.novel_min) == (40, 10)
    assert (records.questions("dev"), records.tokeniser.max_words, records.rule) == ([], 15, "vqa")


def test_every_pass_is_a_new_order_and_a_given_epoch_repeats(records):
    def order(dataset):
        return [i for x, _ in dataset for i in x["question_id"].numpy().ravel() if i >= 0]

    dataset = records.dataset("train")
    first, second = order(dataset), order(dataset)
    assert sorted(first) == sorted(second)
    assert abs(np.corrcoef(np.argsort(first), np.argsort(second))[0, 1]) < 0.3
    assert order(records.dataset("train", epochs=range(1, 2))) == second


@pytest.mark.parametrize("seed", range(3))
def test_any_regions_come_back_beside_their_questions_and_labels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(41, 60))
    written = {
        f"p{i}": rng.normal(0, 9, (rng.integers(1, 40), dim)).astype("float32") for i in range(30)
    }
    (tmp_path / "features").mkdir()
    for name, regions in written.items():
        np.save(tmp_path / "features" / name, regions)
    votes = (["a"] * 6 + ["b"] * 2, ["b"])
    rows = [{"image": n, "question": f"is {n} é?", "answers": v} for n in written for v in votes]
    table = write_table(tmp_path / "q.jsonl", rows)
    records = fsvqa_tf.prepare(table, tmp_path / "records", features=tmp_path / "features")
    assert records.answers.base == ["b", "a"]
    for inputs, labels in records.dataset("train").as_numpy_iterator():
        for row, slot in zip(*np.where(inputs["question_mask"]), strict=True):
            question = records.questions("train")[inputs["question_id"][row, slot]]
            regions = inputs["regions"][row][inputs["region_mask"][row]]
            np.testing.assert_array_equal(regions, written[question.image].astype("float16"))
            many = len(question.answers) > 1
            np.testing.assert_allclose(labels["soft"][row, slot], [2 / 3, 1] if many else [1, 0])
            assert labels["majority"][row, slot] == many
        assert not labels["soft"][~inputs["question_mask"]].any()
    stock = tf.data.TFRecordDataset([str(shard.path) for shard in records.shards])
    assert sum(1 for _ in stock) == 30


@pytest.mark.parametrize(
    ("sample", "images"),
    [
        ("lxmert_obj36.tsv", [132417, 573195, 578174]),
        ("npz", [58350, 124629]),
        ("mmf", ["COCO_test2015_000000000001.jpg"]),
    ],
)
def test_real_features_read_back_equal(tmp_path, sample, images):
    source, names = real(f"formats/{sample}"), list(map(str, images))
    table = write_table(
        tmp_path / "q.jsonl", [{"image": i, "question": "what?", "answer": "x"} for i in images]
    )
    records = fsvqa_tf.prepare(table, tmp_path / "records", features=source)
    originals = dict(open_features(source).read(names))
    for name, stored in zip(names, records.features(names), strict=True):
        np.testing.assert_array_equal(stored.regions, originals[name].regions)
        np.testing.assert_array_equal(stored.boxes, originals[name].boxes)


@pytest.mark.parametrize("seed", range(3))
def test_8_bits_are_within_half_a_step_and_never_mix_with_16(tmp_path, seed):
    rng, originals = np.random.default_rng(seed), {}
    (tmp_path / "features").mkdir()
    for name, count in zip("abcd", (1, 7, 36, 100), strict=True):
        values = rng.normal(size=(count, 64)) * 10 ** rng.uniform(-3, 4, 64)
        values[:, :8], values[:, 8] = np.maximum(values[:, :8], 0), 3
        originals[name] = values.astype("float16")
        np.save(tmp_path / "features" / name, originals[name])
    table = write_table(
        tmp_path / "q.jsonl", [{"image": i, "question": "what?", "answer": "x"} for i in originals]
    )
    options = {"val": table, "features": tmp_path / "features"}
    small = fsvqa_tf.prepare(table, tmp_path / "small", bits=8, **options)
    half = fsvqa_tf.prepare(table, tmp_path / "half", **options)
    assert small.shards[0].size < 0.6 * half.shards[0].size
    np.testing.assert_array_equal(half.features(["d"])[0].regions, originals["d"])

    [(batch, _)] = small.dataset("val")
    for row, index in enumerate(batch["question_id"].numpy()[:, 0]):
        exact = originals[small.questions("val")[index].image].astype("float64")
        read, padding = np.split(batch["regions"][row].numpy(), [len(exact)])
        assert (abs(read - exact) <= np.ptp(exact, axis=0) / 509 + abs(exact) / 1000 + 1e-7).all()
        assert not read[:, :8][exact[:, :8] == 0].any()
        assert not padding.any()


@pytest.mark.parametrize(
    ("files", "photos", "count"),
    [
        ("formats/vqa_v2/*train2014*", "coco14k/images", 578),
        ("formats/cocoqa/train", "coco14k/images", 400),
    ],
)
def test_official_layouts_with_real_photos(tmp_path, files, photos, count):
    paths = sorted(real("").glob(files))
    records = fsvqa_tf.prepare(paths, tmp_path / "records", images=real(photos), encoder="pixels")
    assert sum(split["questions"] for split in records.manifest["counts"].values()) == count
