"""The model folder that is being served. A change is on the disk before it is acknowledged."""

import copy
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import constants
from starlette.exceptions import HTTPException

from fsvqa_tf.answerer import Answerer
from fsvqa_tf.backbones.backbone import grey_photo
from fsvqa_tf.errors import UserError
from fsvqa_tf.files import file_digest, peek_json
from fsvqa_tf.progress import say
from fsvqa_tf.store.claims import as_owner
from fsvqa_tf.store.model_folder import MANIFEST, PRETRAINED
from fsvqa_tf.web.photos import LessonPhotos, Upload

OPENING_SECONDS = 60
Result = TypeVar("Result")


class ServedModel:
    """An `Answerer` and its folder. A folder with no model in it starts from `pretrained`.

    Unless it is `read_only`, the caller has claimed the folder, and makes one change at a time.
    """

    def __init__(self, folder: Path, read_only: bool = False, encoder: str | None = None) -> None:
        self.folder, self.read_only, self.encoder = folder, read_only, encoder
        self.photos = LessonPhotos(folder)
        self.problem = ""
        self._answerer: Answerer | None = None
        self._settled, self._saving = threading.Event(), threading.Lock()
        self._stamp = self._read_stamp()
        manifest = peek_json(folder / MANIFEST) or {}
        self.reads_photos = (manifest.get("encoder") or {}).get("kind") != "imported"
        self.rule: str = manifest.get("normalise", "plain")
        self._cached_at_start = _cached_bytes()

    def open(self) -> None:
        """Load the model, and try a copy of it, so that the first question and lesson are quick."""
        stamp = self._read_stamp()
        answerer = Answerer.load(self.folder if stamp else PRETRAINED, self.encoder)
        if self.reads_photos:
            photos, question = [grey_photo(size).numpy()[0] for size in (64, 65)], "What is this?"
            trial = answerer if self.read_only else rehearsed(answerer, photos[0], question)
            for photo in photos:  # The second has BLIP traced.
                trial.ask(photo, question)
        self._stamp = stamp
        if not self.read_only:
            if not stamp:
                self._save(answerer)
            self._sweep(answerer)
        self._answerer = answerer
        self._settled.set()

    def open_in_background(self) -> None:
        """Meanwhile the page says that it is loading, and afterwards what went wrong."""

        def attempt() -> None:
            try:
                self.open()
                say("The model is ready.")
            except Exception as error:
                expected = isinstance(error, UserError | OSError)
                say(f"fsvqa: {error}" if expected else traceback.format_exc())
                self.problem = str(error) or type(error).__name__
                self._settled.set()

        self.problem = ""
        self._settled.clear()
        threading.Thread(target=attempt, daemon=True).start()

    @property
    def status(self) -> str:
        """One of loading, failed and ready."""
        return "ready" if self._answerer is not None else "failed" if self.problem else "loading"

    @property
    def answerer(self) -> Answerer:
        """Waits a while for a model that is loading, so it is for worker threads."""
        self._settled.wait(OPENING_SECONDS)
        if (answerer := self._answerer) is None:
            raise HTTPException(503, self.problem or "The model is still loading. Try again soon.")
        return answerer

    def state(self) -> dict[str, Any]:
        """What the page shows of the server. It never waits for the model."""
        answerer = self._answerer
        return {
            "status": self.status,
            "problem": self.problem,
            "downloaded": max(0, _cached_bytes() - self._cached_at_start) if not answerer else 0,
            "name": self.folder.name,
            "folder": str(self.folder),
            "read_only": self.read_only,
            "reads_photos": self.reads_photos,
            "outdated": answerer is not None and self._is_outdated(),
            "lessons": len(answerer.lessons) if answerer else 0,
        }

    def check_writable(self) -> None:
        """Refuse a request that would write to a folder that is served read-only."""
        if self.read_only:
            raise HTTPException(403, "This server is read-only. Start it without --read-only.")

    def change(self, make: Callable[[Answerer], Result], photos: Iterable[Upload] = ()) -> Result:
        """Call `make`, keep the `photos` of its lessons, and save.

        It changes a copy, which is served only once it is saved.
        """
        draft = copy.copy(self.answerer)
        if self._is_outdated():
            raise HTTPException(
                409, f"Something else has changed {self.folder}. Start the server again."
            )
        result = make(draft)
        try:
            for photo in photos:
                self.photos.add(photo)
            self._save(draft)
            self._answerer = draft
        except (OSError, UserError) as error:
            raise HTTPException(
                507, f"The change could not be saved: {error}. Mend that, and try again."
            ) from error
        finally:
            self._sweep(self.answerer)
        return result

    def _save(self, answerer: Answerer) -> None:
        with self._saving, as_owner(self.folder):
            answerer.save(self.folder, overwrite=True)
            self._stamp = self._read_stamp()

    def _sweep(self, answerer: Answerer) -> None:
        self.photos.keep_only({lesson.digest for lesson in answerer.history})

    def _is_outdated(self) -> bool:
        with self._saving:
            return self._read_stamp() != self._stamp

    def _read_stamp(self) -> str:
        """Tells one saved model from another. It is empty where the folder has none."""
        try:
            return file_digest(self.folder / MANIFEST)
        except FileNotFoundError:
            return ""


def rehearsed(answerer: Answerer, photo: bytes, question: str) -> Answerer:
    """A copy that has a lesson. Until there is one, asking skips some of what teaching needs."""
    trial = copy.copy(answerer)
    if not trial.lessons:
        trial.teach([(photo, question, (trial.answers or ["nothing"])[0])])
    return trial


def _cached_bytes() -> int:
    """The size of the Hugging Face cache, whose growth is the progress of a download."""
    total = 0
    for blob in Path(constants.HF_HUB_CACHE).glob("models--*/blobs/*"):
        with suppress(FileNotFoundError):  # A file is renamed once it is whole.
            total += blob.stat().st_size
    return total
