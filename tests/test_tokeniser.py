import numpy as np

from fsvqa_tf.sources.word_vectors import WordTable
from fsvqa_tf.text.tokeniser import Tokeniser, build_vocabulary
from fsvqa_tf.text.word_vectors import word_matrix


def test_words():
    words = Tokeniser([], 8).words
    assert words("What's the CAFE\u0301, 3+4?") == ["what", "s", "the", "café", "3", "+", "4"]
    assert words("这是 Fanta") == ["这", "是", "fanta"]
    assert words(" ?! ") == []
    assert words("word " * 100_000) == ["word"] * 8


def test_unknown_words_differ_from_each_other():
    tokeniser = Tokeniser(build_vocabulary(["is this it", "is"]), 4)
    fanta, pepsi = tokeniser.ids(["Is this Fanta?", "Is this Pepsi?"])
    assert fanta[[0, 1, 3]].tolist() == pepsi[[0, 1, 3]].tolist() == [1, 3, 0]
    assert 3 < fanta[2] != pepsi[2] > 3


def test_known_words_keep_their_vectors_and_others_get_their_own():
    table = WordTable(["cat", "dog"], np.array([[1, 0], [0, -1]], "float16"))
    matrix = word_matrix(Tokeniser(["dog", "zork", "cat"], 4), table, 3)
    np.testing.assert_allclose(matrix[[0, 1, 3]] / matrix[3, 0], [[0, 0, 0], [0, -1, 0], [1, 0, 0]])
    assert len(np.unique(matrix, axis=0)) == len(matrix)
