"""An image encoder and its text tower, opened on first use, with a memory of recent photos."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

from cachetools import LRUCache

from fsvqa_tf.backbones.backbone import Image, Photo
from fsvqa_tf.encoders.catalogue import open_encoder, open_text, reopen_encoder
from fsvqa_tf.encoders.encoder import Encoder
from fsvqa_tf.encoders.features import Features, PhotoEncoder
from fsvqa_tf.encoders.siglip import SiglipText
from fsvqa_tf.encoders.spec import EncoderSpec

REMEMBERED = 4


class Recent:
    """What was computed for the last few photos, so that further questions are quick."""

    def __init__(self) -> None:
        self._values: LRUCache[Hashable, Any] = LRUCache(REMEMBERED)
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        with self._lock:
            value = self._values.get(key)
        value = compute() if value is None else value
        with self._lock:
            self._values[key] = value
        return value


class Encoders:
    """`spec` says which. With none, `name` does. `tuned` is one that training has changed."""

    def __init__(
        self, spec: EncoderSpec | None, tuned: Encoder | None = None, name: str = "siglip2"
    ) -> None:
        self.known, self.tuned, self._name, self._recent = spec, tuned, name, Recent()

    @cached_property
    def encoder(self) -> Encoder:
        if self.known is None:
            encoder = open_encoder(self._name)
            self.known = encoder.spec
            return encoder
        return self.tuned or reopen_encoder(self.known)

    @property
    def spec(self) -> EncoderSpec:
        return self.known or self.encoder.spec

    @cached_property
    def text(self) -> SiglipText | None:
        return open_text(self.spec)

    @cached_property
    def encode(self) -> PhotoEncoder:
        return PhotoEncoder(self.encoder)

    def features(self, images: Sequence[Image], photos: int = 1) -> list[Features]:
        """`photos` is how many the whole job has, which decides whether compiling pays."""
        if photos == 1 and isinstance(only := images[0], Photo):
            return [self._recent.get(only.digest, lambda: self._features(images, 1)[0])]
        return self._features(images, photos)

    def _features(self, images: Sequence[Image], photos: int) -> list[Features]:
        own = [image for image in images if isinstance(image, Photo)]
        encoded = self.encode(((p.name, p.read()) for p in own), photos) if own else iter(())
        return [next(encoded) if isinstance(image, Photo) else image for image in images]
