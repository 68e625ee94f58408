import numpy as np
import pytest

from fsvqa_tf.records.packing import Batching, Packing


@pytest.mark.parametrize("seed", range(20))
def test_every_question_appears_once_whole_and_beside_its_image(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 400))
    words = rng.integers(1, 99, (count, 32)) * (np.arange(32) < rng.integers(0, 33, (count, 1)))
    images = rng.integers(0, rng.integers(1, 100), count)
    batching = Batching(int(rng.integers(1, 64)), int(rng.integers(1, 9)), replicas=1 + seed % 3)
    packing, seen = Packing(words, images, batching), []
    batches = list(packing.batches(rng, rng.integers(10, 100, 100)))
    assert len(batches) == len(packing)
    for rows in batches:
        assert len(rows.image) % batching.replicas == 0
        assert (rows.words > 0).tolist() == (rows.word_slot >= 0).tolist()
        for row, slot in zip(*np.where(rows.question_id >= 0), strict=True):
            index = rows.question_id[row, slot]
            seen.append(index)
            assert rows.image[row] == images[index]
            assert rows.words[row][rows.word_slot[row] == slot].tolist() == [
                w for w in words[index] if w
            ]
    assert sorted(seen) == list(range(count))


def test_shapes_are_few_and_little_is_padding():
    rng = np.random.default_rng(0)
    words = (np.arange(15) < rng.integers(4, 11, (20_000, 1))).astype(int)
    batches = list(Packing(words, rng.integers(0, 8000, 20_000), Batching()).batches(rng))
    assert len({(rows.words.shape, rows.question_id.shape) for rows in batches}) <= 16
    assert words.sum() / sum(rows.words.size for rows in batches) > 0.92
    assert 20_000 / len(batches) == pytest.approx(128, abs=3)


def test_a_small_set_has_full_batches_too():
    rng = np.random.default_rng(0)
    words = (np.arange(15) < rng.integers(4, 11, (1280, 1))).astype(int)
    batches = Packing(words, rng.integers(0, 500, 1280), Batching()).batches()
    sizes = [(rows.question_id >= 0).sum() for rows in batches]
    assert len(sizes) == 10
    assert min(sizes) > 100
