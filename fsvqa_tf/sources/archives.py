"""Reads the files inside zip, tar and gzip archives without unpacking them."""

import gzip
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsvqa_tf.sources.image_names import is_visible

COMPRESSED_TAR = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
ARCHIVES = (".zip", ".tar", *COMPRESSED_TAR)

# What a damaged or cut-short file raises. zipfile's RuntimeError is for a password or a
# compression method that it lacks.
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)


@dataclass(frozen=True)
class Member:
    """A file, on disk or in an archive. One in an archive is valid while that is being listed."""

    stored_name: str
    archive: str
    opener: Callable[[str], Any]
    """Opens a stored name of the same folder tree or archive."""

    @property
    def name(self) -> str:
        return self.stored_name.removesuffix(".gz")

    @property
    def where(self) -> str:
        return f"{self.stored_name} in {self.archive}" if self.archive else self.stored_name

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        with self.opener(self.stored_name) as stored:
            stream = gzip.GzipFile(fileobj=stored) if self.name != self.stored_name else stored
            # Feature rows run to a megabyte, and the archives' own readline is slow on those.
            yield io.BufferedReader(stream, 1 << 20)

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def beside(self, name: str) -> "Member":
        """Another file of the same folder. If absent, it raises KeyError or OSError when opened."""
        folder = posixpath.dirname(self.stored_name)
        return Member(posixpath.join(folder, name), self.archive, self.opener)


def members(root: Path, name: str) -> Iterator[Member]:
    """The files in the archive `root / name` in stored order, or that file if it is no archive."""
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(root / name) as archive:
            for stored in archive.namelist():
                if not stored.endswith("/") and is_visible(stored):
                    yield Member(stored, name, archive.open)
    elif name.lower().endswith(ARCHIVES):
        with tarfile.open(root / name) as tar:
            # Opening by name would read the whole archive first, so use the entries met so far.
            met: dict[str, tarfile.TarInfo] = {}
            for info in tar:
                if (info.isfile() or info.islnk()) and is_visible(info.name):
                    met[info.name] = info
                    yield Member(info.name, name, lambda n: tar.extractfile(met.get(n, n)))
    else:
        yield Member(name, "", lambda stored: (root / stored).open("rb"))
