import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from fsvqa_tf.blip.blip import Blip
from fsvqa_tf.encoders.checkpoint import Checkpoint
from fsvqa_tf.errors import UserError
from tests.blip import VOCABULARY, tiny_blip
from tests.photos import encoded, picture
from tests.pretrained.blip_reference import END, Reference, ids_of
from tests.properties import seeded

PHOTOS = [encoded(picture(32, 32, seed), "PNG") for seed in range(3)]
# Each question's photo, its text and its pieces. Nothing is asked about the middle photo.
ASKED = [
    (2, "What colour is the circle?", "what colour is the circle ?"),
    (0, "", ""),
    (2, "How many red CATS are there", "how many red c ##a ##t ##s are there"),
    (0, "Name this.", "name this ."),
]
INDEX, QUESTIONS, _ = map(list, zip(*ASKED, strict=True))
STRINGS, INTEGERS = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_blip(tmp_path_factory.mktemp("blip"))


@pytest.fixture(scope="module")
def blip(folder):
    return Blip(Checkpoint(str(folder), "", "BLIP-VQA"))


@pytest.fixture(scope="module")
def read(blip):
    return blip.read(blip.see(PHOTOS), QUESTIONS, INDEX)


@pytest.fixture(scope="module")
def reference(folder):
    return Reference(folder)


@pytest.fixture(scope="module")
def states(reference):
    return [reference.question(PHOTOS[photo], pieces) for photo, _, pieces in ASKED]


@pytest.fixture(scope="module")
def saved(blip, tmp_path_factory):
    def answer(photos, questions, photo_index, choices, question_index):
        seen = blip.see(photos)
        read = blip.read(seen, questions, photo_index)
        scores = blip.score(read, choices, question_index)
        return *blip.propose(read, 2), read.answer_state, scores, seen.decoded

    module, folder = tf.Module(), tmp_path_factory.mktemp("saved")
    module.resources = blip.resources
    signature = [STRINGS, STRINGS, INTEGERS, STRINGS, INTEGERS]
    module.answer = tf.function(answer, input_signature=signature, autograph=False)
    tf.saved_model.save(module, str(folder))
    return folder


@pytest.fixture(scope="module")
def loaded(saved):
    return tf.saved_model.load(str(saved))


def test_reading_agrees_with_numpy(read, reference, states):
    for row, expected in enumerate(states):
        close(read.states[row][read.mask[row]], expected)
        [state], [first_word] = reference.decode(expected, [])
        close(read.answer_state[row], state)
        close(read.first_word[row], first_word)
    assert not read.states.numpy()[~read.mask].any()


def test_proposals_continue_the_likeliest_first_words(blip, read, reference, states):
    answers, scores = blip.propose(read, 4)
    starts = np.array([i for i, piece in enumerate(VOCABULARY) if piece[0] not in "[#"])
    lengths = set()
    for row, question in enumerate(states):
        first_word = reference.decode(question, [])[1][0]
        for rank, first in enumerate(starts[np.argsort(-first_word[starts])[:4]]):
            ids = reference.greedy(question, first)
            assert answers[row, rank] == " ".join(VOCABULARY[i] for i in ids if i != END)
            close(scores[row, rank], reference.score(question, ids))
            lengths.add(len(ids))
    assert len(lengths) > 2  # Some answers went on after others had left the batch.
    np.testing.assert_array_equal(blip.propose(read)[0], answers[:, :1])


def test_whole_answers_are_scored_as_in_numpy(blip, read, reference, states):
    choices = {"Yes": "yes", "": "", "small red circle": "small red circle", "42": "4 ##2"}
    index = [3, 3, 0, 2]
    expected = [
        reference.score(states[row], [*ids_of(pieces), END])
        for row, pieces in zip(index, choices.values(), strict=True)
    ]
    close(blip.score(read, list(choices), index), expected)


@settings(seeded, max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2), st.text(max_size=90)), max_size=4), st.integers(0, 3))
def test_a_saved_model_answers_alike_whatever_shares_the_batch(loaded, others, row):
    def ask(photos, questions, index):
        return loaded.answer(photos, questions, index, ["red circle"], [len(questions) - 1])

    alone = ask([PHOTOS[INDEX[row]]], [QUESTIONS[row]], [0])
    index, questions = map(list, zip(*others, (INDEX[row], QUESTIONS[row]), strict=True))
    together = ask(PHOTOS, questions, index)
    np.testing.assert_array_equal(together[0][-1], alone[0][0])
    for found, expected in zip(together[1:4], alone[1:4], strict=True):
        close(found[-1], expected[0])


def test_a_saved_model_agrees_and_bears_bad_and_empty_input(blip, read, loaded):
    questions = [*QUESTIONS, b"\xff" + b"what " * 10_000]
    answers, scores, *_, decoded = loaded.answer([*PHOTOS, b"no"], questions, [*INDEX, 3], [], [])
    np.testing.assert_array_equal(answers[:-1], blip.propose(read, 2)[0])
    close(scores[:-1], blip.propose(read, 2)[1])
    assert decoded.numpy().tolist() == [True, True, True, False] and np.isfinite(scores).all()
    for photos in (PHOTOS, []):
        assert loaded.answer(photos, [], [], [], [])[0].shape == (0, 2)


def test_a_saved_model_holds_each_weight_once_and_needs_no_python_or_xla(folder, saved):
    stored = tf.train.list_variables(str(saved / "variables" / "variables"))
    published = sum(tensor.size for tensor in load_file(folder / "model.safetensors").values())
    assert sum(np.prod(shape) for _, shape in stored if shape) == published
    graph = (saved / "saved_model.pb").read_bytes()
    assert b"PyFunc" not in graph and b"_XlaMustCompile" not in graph


def edit_config(folder):
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["num_hidden_layers"] = 12
    (folder / "config.json").write_text(json.dumps(config))


def drop_decoder(folder):
    tensors = load_file(folder / "model.safetensors").items()
    save_file({n: v for n, v in tensors if "decoder" not in n}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "vocab.txt").unlink(), "lacks vocab.txt"),
        (lambda folder: (folder / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]"), "vocabulary"),
        (lambda folder: (folder / "config.json").write_text("[]"), "not a model's"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "cannot be read"),
        (shutil.rmtree, "cannot be read"),
        (edit_config, "num_hidden_layers 12"),
        (drop_decoder, "lack text_decoder"),
    ],
)
def test_a_folder_that_is_not_whole_is_refused(tmp_path, damage, cause):
    damage(tiny_blip(tmp_path / "blip"))
    with pytest.raises(UserError, match=cause):
        Blip(Checkpoint(str(tmp_path / "blip"), "", "BLIP-VQA"))
