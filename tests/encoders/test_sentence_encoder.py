import numpy as np
import pytest
import tensorflow as tf

from fsvqa_tf.encoders.checkpoint import Checkpoint
from fsvqa_tf.encoders.sentence_encoder import SentenceEncoder
from tests.blip import HEADS, VOCABULARY, tiny_sentence_encoder
from tests.encoders.equations import Equations


@pytest.fixture(scope="module")
def published():
    return SentenceEncoder.load()


def test_agrees_with_numpy_in_a_saved_model(tmp_path):
    folder, module = tiny_sentence_encoder(tmp_path / "tiny"), tf.Module()
    encoder = SentenceEncoder(Checkpoint(str(folder), "", "a sentence encoder"))
    module.resources = encoder.resources
    signature = [tf.TensorSpec([None], tf.string)]
    module.encode = tf.function(encoder.__call__, input_signature=signature, autograph=False)
    tf.saved_model.save(module, str(tmp_path / "saved"))

    texts = ["what is this ?", "", "yes"]
    loaded = tf.saved_model.load(str(tmp_path / "saved"))
    vectors = loaded.encode(texts)
    for text, vector in zip(texts, vectors, strict=True):
        ids = [VOCABULARY.index(piece) for piece in f"[CLS] {text} [SEP]".split()]
        mean = Equations(folder, "", HEADS, 1e-12).bert(ids).mean(0)
        np.testing.assert_allclose(vector, mean / np.linalg.norm(mean), atol=1e-5)


def test_the_published_model_agrees_with_transformers(published):
    vectors = published(["Which product is this?", "Name this product.", "How many are there?"])
    np.testing.assert_allclose(
        (vectors.numpy() @ vectors.numpy()[0])[1:], [0.69443, 0.23327], atol=1e-4
    )


# The ids are those of Transformers' tokeniser.
@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (
            "What's the man’s T-shirt?",
            [2054, 1005, 1055, 1996, 2158, 1521, 1055, 1056, 1011, 3797, 1029],
        ),
        ("CAFÉ Straße ½", [7668, 2358, 27807, 1092]),
        ("a\tb\xa0c\u200bd\n", [1037, 1038, 3729]),
        ("猫は何色？", [100, 1672, 100, 100, 1994]),
        ("$4.50+x_y 🙂", [1002, 1018, 1012, 2753, 1009, 1060, 1035, 1061, 100]),
        ("unaffable " + "x" * 101, [14477, 20961, 3468, 100]),
    ],
)
def test_splits_as_transformers_does(published, text, ids):
    assert published.pieces.split(tf.constant([text])).to_list() == [ids]


@pytest.mark.parametrize(
    "answer",
    [
        *("2:50", "1:02:03 pm", "$4.50", "10,000", "50%", "t-shirt", "man's hat", "6 o'clock"),
        *("red, white, and blue", "st. louis", "and/or", "skateboarding", "example.com", "1, 2"),
    ],
)
def test_joins_as_people_write(published, answer):
    ids = published.pieces.sentences(tf.constant([answer])).ids
    assert published.pieces.join(ids).numpy().decode() == answer
