"""From whatever names an image to batches of embedded questions."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from fsvqa_tf.backbones.backbone import Backbone, Batches, Image, Need, Photo
from fsvqa_tf.encoders.features import Features
from fsvqa_tf.encoders.spec import imported_spec
from fsvqa_tf.errors import UserError, raise_problems
from fsvqa_tf.files import PathLike, digest
from fsvqa_tf.hardware import announce
from fsvqa_tf.progress import progress
from fsvqa_tf.records.records import MANIFEST, Records
from fsvqa_tf.sources.features import open_features
from fsvqa_tf.sources.photos import check_photo, find_photos
from fsvqa_tf.sources.pixels import PhotoSource, photo_bytes, photo_name
from fsvqa_tf.sources.question import Question, image_names

ImageLike = PhotoSource | Features
Keyed = Iterable[tuple[Hashable, Image]]
OnProgress = Callable[[int, int], object]
RECORDS_CHUNK, WATCHED_CHUNK = 128, 8
LONG_JOB = 12  # images


def as_image(source: ImageLike, keep: bool = True) -> Image:
    """Unless `keep`, a file is checked now and read again when it is needed."""
    if isinstance(source, Features):
        return source
    if isinstance(source, str | os.PathLike) and not keep:
        return Photo(str(source), check_photo(Path(source)).key, Path(source).read_bytes)
    content = photo_bytes(source)
    return Photo(photo_name(source), digest(content), lambda: content)


def digest_of(image: Image) -> str:
    """The same for a copy of a photo, or of its features."""
    return image.digest if isinstance(image, Photo) else digest(image.regions.tobytes())


def named_images(
    backbone: Backbone,
    questions: Sequence[Question],
    images: PathLike | None,
    features: PathLike | None,
    skip_bad: bool = False,
) -> Iterable[tuple[str, Image]]:
    """Each image that the questions name, once. `features` may be a records folder.

    `skip_bad` leaves out the photos that are missing or unreadable.
    """
    if (images is None) == (features is None):
        raise UserError("Give either --images, a folder of photos, or --features.")
    names = image_names(questions)
    if images is not None:
        photos = find_photos(questions, images, skip_bad)
        return [(name, Photo(str(p.path), p.key, p.path.read_bytes)) for name, p in photos.items()]
    assert features is not None
    if (Path(features) / MANIFEST).exists():
        records = Records(features)
        return backbone.checked(records.encoder, _stored(records, questions), features)
    source = open_features(features)

    def imported() -> Iterator[tuple[str, Features]]:
        source.check(questions)
        yield from ((name, Features.imported(found)) for name, found in source.read(names))

    return backbone.checked(imported_spec(source.dim), imported(), features)


def _stored(records: Records, questions: Sequence[Question]) -> Iterator[tuple[str, Features]]:
    absent = (q for q in questions if q.image not in records.image_keys)
    raise_problems([f"{q.where}: {records.path} has no image {q.image}." for q in absent])
    names = iter(image_names(questions))
    while chunk := list(islice(names, RECORDS_CHUNK)):
        yield from zip(chunk, records.features(chunk), strict=True)


def embed_all(
    backbone: Backbone,
    texts: Sequence[str],
    keys: Sequence[Hashable],
    images: Keyed,
    need: Need,
    on_progress: OnProgress | None = None,
) -> Batches:
    """`keys` has each question's key in `images`. Only a few images are in memory at once."""
    about = defaultdict(list)
    for index, key in enumerate(keys):
        about[key].append(index)
    need, images = need._replace(photos=len(about)), iter(images)
    size, done = min(backbone.chunk, WATCHED_CHUNK) if on_progress else backbone.chunk, 0
    if len(about) >= LONG_JOB:
        announce(f"Reading questions about {len(about):,} images", "float32")
    with progress(None, len(texts), "Looking", "questions") as bar:
        while chunk := list(islice(images, size)):
            asked = np.concatenate([about[key] for key, _ in chunk])
            owners = np.repeat(range(len(chunk)), [len(about[key]) for key, _ in chunk])
            own = [image for _, image in chunk]
            for ids, embedded in backbone.embed(own, [texts[i] for i in asked], owners, need):
                yield asked[ids], embedded
                if len(about) > 1:  # Or a server would draw a bar for each slow question.
                    bar.update(len(ids))
            if on_progress:
                on_progress(done := done + len(chunk), len(about))
