"""The JSON API behind the page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import astuple
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fsvqa_tf.answerer import Answerer
from fsvqa_tf.answers.normalise import normalise
from fsvqa_tf.lessons.lesson import Lesson
from fsvqa_tf.sources.spreadsheets import table_bytes
from fsvqa_tf.web import bodies
from fsvqa_tf.web.messages import read_body, read_json, reply
from fsvqa_tf.web.photos import PHOTO_BYTES, Upload, Uploads
from fsvqa_tf.web.queues import Queues
from fsvqa_tf.web.served import ServedModel, rehearsed

Body = TypeVar("Body")


@dataclass
class Job:
    """The progress of one call to teach, in photos."""

    total: int
    done: int = 0
    cancelled: bool = False

    def advance(self, done: int, total: int) -> None:
        """Note the progress, or stop the teaching if it was cancelled."""
        self.done, self.total = done, total
        if self.cancelled:
            raise HTTPException(409, "The teaching was cancelled, and nothing changed.")


class Api:
    """One method for each call."""

    def __init__(self, model: ServedModel, queues: Queues) -> None:
        self.model, self.queues = model, queues
        self.uploads = Uploads()
        self.jobs: dict[object, Job] = {}

    def routes(self) -> list[Route]:
        """The calls, by their paths under /api."""
        return [
            Route("/state", self.state),
            Route("/reopen", self.reopen, methods=["POST"]),
            Route("/photos", self.upload, methods=["POST"]),
            Route("/photos/{id}", self.photo),
            Route("/photos/{id}", self.remove_photo, methods=["DELETE"]),
            Route("/ask", self.ask, methods=["POST"]),
            Route("/teach", self.teach, methods=["POST"]),
            Route("/rehearse", self.rehearse, methods=["POST"]),
            Route("/jobs/{id}", self.job, methods=["GET", "DELETE"]),
            Route("/lessons", self.lessons),
            Route("/held-out", self.held_out),
            Route("/undo", self.undo, methods=["POST"]),
            Route("/rename", self.rename, methods=["POST"]),
            Route("/forget", self.forget, methods=["POST"]),
            Route("/table", self.table, methods=["POST"]),
        ]

    async def state(self, request: Request) -> Response:
        """Whether the model is ready, and what the page may offer."""
        return reply({**await run_in_threadpool(self.model.state), "photo_bytes": PHOTO_BYTES})

    async def reopen(self, request: Request) -> Response:
        """Try again to load a model that failed to."""
        if self.model.status == "failed":
            self.model.open_in_background()
        return reply({})

    async def upload(self, request: Request) -> Response:
        """Hold a photo in memory, and give the id by which other calls name it."""
        with self.queues.photos.place():
            data = await read_body(request, PHOTO_BYTES)
            return reply({"photo": (await self.queues.photos.run(self.uploads.add, data)).id})

    async def photo(self, request: Request) -> Response:
        """The preview of a lesson's photo, or of one that is held."""
        name = request.path_params["id"]
        if (preview := await run_in_threadpool(self.model.photos.read, name)) is None:
            with self.queues.photos.place():
                preview = await self.queues.photos.run(self._held(name).preview)
        return Response(preview, media_type="image/jpeg")

    async def ask(self, request: Request) -> Response:
        """The best answers, each with the lessons that decided it."""

        def answer(asked: bodies.Ask, photo: Upload) -> list[dict[str, Any]]:
            answerer = self.model.answerer
            answers = answerer.ask(photo.data, asked.question, asked.top, asked.min_score)
            wanted = {number for answer in answers for number in answer.lessons}
            lessons = {x.id: _lesson(x) for x in answerer.lessons if x.id in wanted}
            return [
                {
                    "answer": answer.answer,
                    "score": answer.score,
                    "lessons": [lessons[number] for number in answer.lessons if number in lessons],
                }
                for answer in answers
            ]

        with self.queues.questions.place():
            asked = await read_json(request, bodies.Ask)
            answers = await self.queues.questions.run(answer, asked, self._held(asked.photo))
        return reply({"answers": answers})

    async def teach(self, request: Request) -> Response:
        """Learn all of the examples or none, and reply once they are saved."""
        self.model.check_writable()
        with self.queues.changes.place():
            body = await read_json(request, bodies.Teach)
            photos = {example.photo: self._held(example.photo) for example in body.examples}
            if body.job in self.jobs:
                raise HTTPException(409, f"A job named {body.job} is running. Use another name.")
            name = body.job or object()
            job = self.jobs[name] = Job(len(photos))

            def learn(answerer: Answerer) -> list[int]:
                job.advance(0, job.total)
                files = {e.photo: photos[e.photo].named(e.image) for e in body.examples}
                examples = [(files[e.photo], e.question, e.answer) for e in body.examples]
                return answerer.teach(examples, body.answers, on_progress=job.advance)

            try:
                taught = await self.queues.changes.run(self.model.change, learn, photos.values())
            finally:
                self.jobs.pop(name).cancelled = True  # The server may be stopping.
        return reply({"lessons": taught})

    async def rehearse(self, request: Request) -> Response:
        """Do the slow part of a first lesson while its answer is being typed. Nothing changes."""
        self.model.check_writable()
        with self.queues.changes.place():
            asked = await read_json(request, bodies.Ask)
            photo = self._held(asked.photo).data
            await self.queues.changes.run(
                lambda: rehearsed(self.model.answerer, photo, asked.question)
            )
        return reply({})

    async def job(self, request: Request) -> Response:
        """The progress of a call to teach. DELETE cancels it."""
        if (job := self.jobs.get(request.path_params["id"])) is None:
            raise HTTPException(404, "No such job is running.")
        job.cancelled |= request.method == "DELETE"
        return reply(job)

    async def lessons(self, request: Request) -> Response:
        """The lessons in force. Those that spelt one answer in several ways get one spelling."""

        def listed() -> list[dict[str, Any]]:
            answerer, rule = self.model.answerer, self.model.rule
            spelt = {normalise(answer, rule): answer for answer in answerer.answers}
            return [
                _lesson(lesson) | {"answer": spelt[normalise(lesson.answer, rule)]}
                for lesson in answerer.lessons
            ]

        with self.queues.questions.place():
            return reply({"lessons": await run_in_threadpool(listed)})

    async def held_out(self, request: Request) -> Response:
        """The accuracy on each taught photo when that photo is left out."""
        with self.queues.reports.place():
            return reply(await self.queues.reports.run(lambda: self.model.answerer.held_out()))

    async def undo(self, request: Request) -> Response:
        """Remove lessons. Any that they replaced return."""
        return await self._change(request, bodies.Undo, lambda a, body: a.undo(body.lessons))

    async def rename(self, request: Request) -> Response:
        """Give an answer another name."""
        return await self._change(request, bodies.Rename, lambda a, b: a.rename(b.old, b.new))

    async def forget(self, request: Request) -> Response:
        """Remove answers' lessons, and those that they replaced. What training taught stays."""
        return await self._change(request, bodies.Forget, lambda a, b: a.unteach(b.answers))

    async def remove_photo(self, request: Request) -> Response:
        """Remove a photo with all of its lessons, the replaced ones too."""
        name = request.path_params["id"]

        def remove(answerer: Answerer) -> None:
            if not (ids := [lesson.id for lesson in answerer.history if lesson.digest == name]):
                raise HTTPException(404, "No lesson has that photo.")
            answerer.undo(ids)

        self.model.check_writable()
        with self.queues.changes.place():
            await self.queues.changes.run(self.model.change, remove)
        self.uploads.drop(name)
        return reply({})

    async def table(self, request: Request) -> Response:
        """A review as a spreadsheet."""
        with self.queues.reports.place():
            table = await read_json(request, bodies.Table)
            headings, rows = bodies.Row.__struct_fields__, map(astuple, table.rows)
            data = await self.queues.reports.run(table_bytes, headings, rows, f".{table.format}")
        disposition = {"Content-Disposition": f'attachment; filename="review.{table.format}"'}
        return Response(data, headers=disposition, media_type="application/octet-stream")

    async def _change(
        self, request: Request, shape: type[Body], make: Callable[[Answerer, Body], object]
    ) -> Response:
        self.model.check_writable()
        with self.queues.changes.place():
            body = await read_json(request, shape)
            await self.queues.changes.run(self.model.change, lambda answerer: make(answerer, body))
        return reply({})

    def _held(self, name: str) -> Upload:
        if (upload := self.uploads.get(name)) is None:
            raise HTTPException(410, "The server does not hold that photo. Upload it again.")
        return upload


def _lesson(lesson: Lesson) -> dict[str, Any]:
    return {**lesson.summary(), "photo": lesson.digest}
