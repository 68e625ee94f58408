"""Puts the page, the JSON API and TF Serving's calls together as one ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from fsvqa_tf.errors import UserError
from fsvqa_tf.web.api import Api
from fsvqa_tf.web.exports import Exports
from fsvqa_tf.web.guard import Guard
from fsvqa_tf.web.messages import refusal
from fsvqa_tf.web.queues import Queues
from fsvqa_tf.web.served import ServedModel
from fsvqa_tf.web.tf_serving import TfServing

STATIC = Path(__file__).parent / "static"
EXPIRY_SECONDS = 30


def build_app(model: ServedModel, token: str | None = None) -> ASGIApp:
    """With a `token`, every call needs it."""
    queues = Queues()
    api = Api(model, queues)

    async def expire_uploads() -> None:
        while True:
            await asyncio.sleep(EXPIRY_SECONDS)
            api.uploads.drop()

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        expiring = asyncio.create_task(expire_uploads())
        yield
        expiring.cancel()
        queues.close()

    routes = [
        Route("/", lambda request: FileResponse(STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=STATIC)),
        Mount("/api", routes=[*api.routes(), *Exports(model, queues.exports).routes()]),
        Mount("/v1/models", routes=TfServing(model, queues.questions).routes()),
    ]
    errors = (HTTPException, UserError, ClientDisconnect, OSError, Exception)
    handlers = dict.fromkeys(errors, _refuse)
    return Guard(Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan), token)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.detail, error.status_code)
    if isinstance(error, UserError | ClientDisconnect):
        return refusal(str(error), 400)
    if isinstance(error, OSError):
        return refusal(f"The server could not use its disk: {error}", 507)
    return refusal("The server met a fault. The terminal where it runs has the details.", 500)
