import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest

from fsvqa_tf.errors import UserError
from fsvqa_tf.sources import word_vectors
from fsvqa_tf.sources.word_vectors import read_word_vectors
from tests.data import real

TEXT = "The 1 1\n. . . 2 2\nParis 3 3\nthe 4 4\nzebra 5 5\nTHE 6 6\nokapi 7 7\nparis 8 8\n"


def check(source):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(word_vectors, "COMMONEST_WORDS", 3)
        table = read_word_vectors(str(source), needed=["Okapi", "absent"])
    assert table.words == ["the", ". . .", "paris", "okapi"]
    assert table.vectors.dtype == np.float16
    found = table.lookup(["THE", "paris", "okapi", "zebra", ". . ."])
    expected = np.float32([[4, 4], [8, 8], [7, 7], [0, 0], [2, 2]])
    np.testing.assert_array_equal(found, expected, strict=True)


def test_glove_and_gzipped_fasttext(tmp_path):
    (tmp_path / "glove.txt").write_text(TEXT)
    check(tmp_path / "glove.txt")
    fasttext = "8 2\n" + TEXT.replace("\n", " \r\n")
    (tmp_path / "cc.vec.gz").write_bytes(gzip.compress(fasttext.encode()))
    check(tmp_path / "cc.vec.gz")


def test_zip_with_one_file_or_several(tmp_path):
    path = tmp_path / "glove.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("2d.txt", TEXT)
    check(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("1d.txt", "the 1\n")
    with pytest.raises(UserError, match="Choose one"):
        read_word_vectors(str(path))
    check(path / "2d.txt")


@pytest.mark.parametrize("start", ["./", "/"])
def test_the_path_that_is_advised_for_a_tar_can_be_read(tmp_path, start):
    path = tmp_path / "g.tar"
    with tarfile.open(path, "w") as tar:
        for name, text in {"a.txt": "the 1\n", "b.txt": TEXT}.items():
            entry = tarfile.TarInfo(start + name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    with pytest.raises(UserError, match=r"as in .*g\.tar/b\.txt"):
        read_word_vectors(str(path))
    check(path / "b.txt")


def test_spacy_pipeline(tmp_path):
    import spacy

    pipeline = spacy.blank("xx")
    pipeline.to_disk(tmp_path)
    with pytest.raises(UserError, match="no table of word vectors"):
        read_word_vectors(str(tmp_path))
    for line in TEXT.splitlines():
        pipeline.vocab.set_vector(line[:-4], np.float32(line.split()[-2:]))
    pipeline.to_disk(tmp_path)
    check(tmp_path)
    with pytest.raises(UserError, match="neither a file nor a spaCy pipeline"):
        read_word_vectors(str(tmp_path / "absent.txt"))


def test_real_glove():
    path = real("formats/glove.6B.300d.head.txt")
    stored = np.loadtxt(path, str, comments=None, encoding="utf-8")
    found = read_word_vectors(str(path)).lookup(list(stored[:, 0]))
    np.testing.assert_allclose(found, stored[:, 1:].astype(float), rtol=1e-3, atol=1e-7)


def test_damaged_lines_are_reported_together(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 1\nb 1\nc nan 1\nd 1 1\ne 1 x\n")
    with pytest.raises(UserError, match=r"(?s)3 problems.*line 2.*line 3.*line 5"):
        read_word_vectors(str(tmp_path / "v.txt"))
