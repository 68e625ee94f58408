"""TFRecord feature shards: writing them, finding them again, and reading one image."""

import contextlib
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path

import tensorflow as tf

from fsvqa_tf.encoders.features import Features
from fsvqa_tf.encoders.spec import EncoderSpec
from fsvqa_tf.files import DIGEST_LENGTH, atomic, digest, read_json, write_json
from fsvqa_tf.records.region_codes import decode_regions, encode_regions

FOLDER = "shards"
SHARD_IMAGES = 512
FRAME_BYTES = 16  # a TFRecord's length and two checksums
BITS = (16, 8)


@dataclass(frozen=True)
class Storage:
    """Whose features a shard holds, and in how many bits a region's value."""

    spec: EncoderSpec
    bits: int

    @property
    def name(self) -> str:
        return digest(self.spec.identity if self.bits == 16 else [self.spec.identity, self.bits])

    def bytes_per_image(self, regions: float) -> int:
        per_channel = 2 * regions if self.bits == 16 else regions + 4
        boxes = 0 if self.spec.grid else 16 * regions
        return round(per_channel * self.spec.region_dim + 2 * self.spec.image_dim + boxes)


@dataclass(frozen=True)
class Shard:
    """A shard and its index, the JSON file beside it. The index is written last."""

    path: Path
    encoder: str
    keys: list[str]
    offsets: list[int]
    regions: list[int]
    size: int
    crc32: int

    @classmethod
    def open(cls, path: Path) -> "Shard":
        return cls(path, **read_json(path.with_suffix(".json")))

    def save_index(self) -> None:
        index = asdict(self)
        del index["path"]
        write_json(self.path.with_suffix(".json"), index)

    def fault(self, thorough: bool) -> str:
        """What is wrong with the file, if anything. Only a thorough check reads it."""
        if not self.path.is_file():
            return "missing"
        if self.path.stat().st_size != self.size:
            return "truncated" if self.path.stat().st_size < self.size else "altered"
        return "altered" if thorough and _checksum(self.path) != self.crc32 else ""


def _checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            crc = zlib.crc32(block, crc)
    return crc


def _serialise(key: str, features: Features, bits: int) -> bytes:
    arrays = dict(vars(features))
    if bits == 8:
        arrays |= encode_regions(arrays.pop("regions"))
    fields = {name: value.tobytes() for name, value in arrays.items()}
    example = tf.train.Example()
    for name, content in {"key": key.encode(), **fields}.items():
        example.features.feature[name].bytes_list.value.append(content)
    return example.SerializeToString(deterministic=True)


@contextlib.contextmanager
def _record_writer(path: Path) -> Iterator[tf.io.TFRecordWriter]:
    try:
        with tf.io.TFRecordWriter(str(path)) as writer:
            yield writer
    except tf.errors.OpError as error:  # a full disk, as Python would report it
        raise OSError(error.message) from error


def write_shards(
    records: Path, storage: Storage, images: Iterable[tuple[str, Features]]
) -> Iterator[Shard]:
    """Each shard appears whole or not at all, so a killed run loses at most one."""
    images = iter(images)
    for first in images:
        path = records / FOLDER / f"{digest([storage.name, first[0]])}.tfrecord"
        keys, offsets, regions, size = [], [], [], 0
        with atomic(path) as scratch, _record_writer(scratch) as writer:
            for key, features in chain([first], islice(images, SHARD_IMAGES - 1)):
                record = _serialise(key, features, storage.bits)
                writer.write(record)
                keys.append(key)
                offsets.append(size)
                regions.append(len(features.regions))
                size += len(record) + FRAME_BYTES
        shard = Shard(path, storage.name, keys, offsets, regions, size, _checksum(path))
        shard.save_index()
        yield shard


def neighbours(records: Path) -> list[Path]:
    """This records folder, then the others beside it, whose features can be reused."""
    records = records.resolve()
    others = (shards.parent for shards in sorted(records.parent.glob(f"*/{FOLDER}")))
    return [records, *(folder for folder in others if folder != records)]


def find_shards(records: Path, storage: Storage, keys: Iterable[str]) -> Iterator[Shard]:
    """Sound shards that hold any of these images, here or in a neighbour."""
    wanted, encoder = set(keys), storage.name
    for folder in neighbours(records):
        for index in sorted((folder / FOLDER).glob("?" * DIGEST_LENGTH + ".json")):
            shard = Shard.open(index.with_suffix(".tfrecord"))
            if shard.encoder == encoder and wanted & set(shard.keys) and not shard.fault(True):
                wanted -= set(shard.keys)
                yield shard


def adopt(shard: Shard, records: Path) -> Shard:
    """Hard-link a neighbour's shard, so that either folder can be deleted.

    Where the file system has no hard links, as on Google Drive, it is used where it lies.
    """
    path = records.resolve() / FOLDER / shard.path.name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):
            os.link(shard.path, path)
    if not (path.exists() and path.samefile(shard.path)):
        return shard
    linked = Shard(**{**vars(shard), "path": path})
    linked.save_index()
    return linked


def read_features(
    files: Sequence[str] | tf.Tensor,
    offsets: tf.Tensor,
    regions: int | tf.Tensor,
    storage: Storage,
) -> dict[str, tf.Tensor]:
    """Seek to these images and read them, padded with zeros to `regions` regions.

    Seeking lets every epoch shuffle all images with no buffer, and lets a split or a subset
    read only its own images. Each record's checksum is verified.
    """

    def seek(file: tf.Tensor, offset: tf.Tensor) -> tf.data.Dataset:
        reader = tf.raw_ops.TFRecordDatasetV2(
            filenames=file, compression_type="", buffer_size=0, byte_offsets=offset
        )
        return tf.data.experimental.from_variant(reader, tf.TensorSpec([], tf.string)).take(1)

    places = tf.data.Dataset.from_tensor_slices((files, offsets))
    records = places.flat_map(seek).batch(tf.size(offsets, tf.int64)).get_single_element()
    names = ["image", "boxes", *(["regions"] if storage.bits == 16 else ["codes", "limits"])]
    string = tf.io.FixedLenFeature([], tf.string)
    fields = tf.io.parse_example(records, dict.fromkeys(names, string))

    def unpack(name: str, dtype: tf.DType, *shape: int | tf.Tensor) -> tf.Tensor:
        length = tf.cast(tf.reduce_prod(tf.stack(shape)), tf.int32) * dtype.size
        # The padding decoder has no float16 kernel.
        whole = {1: tf.uint8, 2: tf.int16, 4: tf.int32}[dtype.size]
        raw = tf.io.decode_raw(fields[name], whole, True, length)
        return tf.reshape(tf.bitcast(raw, dtype), (-1, *shape))

    dim = storage.spec.region_dim
    if storage.bits == 16:
        values = unpack("regions", tf.float16, regions, dim)
    else:
        codes = unpack("codes", tf.uint8, regions, dim)
        values = decode_regions(codes, unpack("limits", tf.float16, 2, dim))
        present = tf.sequence_mask(tf.strings.length(fields["codes"]) // dim, regions)
        values = tf.where(present[..., None], values, tf.zeros((), tf.float16))
    return {
        "regions": values,
        "image": unpack("image", tf.float16, storage.spec.image_dim),
        "boxes": unpack("boxes", tf.float32, regions, 4),
    }
