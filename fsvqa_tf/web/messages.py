"""Reads requests within their limits, and writes replies and refusals as JSON."""

import asyncio
from typing import Any, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from fsvqa_tf.files import storable

MEGABYTE = 2**20
JSON_BYTES = 4 * MEGABYTE
BODY_SECONDS = 120
Shape = TypeVar("Shape")


def reply(value: Any, status: int = 200) -> Response:
    """A JSON response."""
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def refusal(message: str, status: int) -> Response:
    """An error, in the form that TF Serving gives one."""
    response = reply({"error": storable(message)}, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "2"
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def read_body(request: Request, limit: int) -> bytes:
    """The request's body. One that announces more than `limit` bytes is refused unread."""
    too_large = HTTPException(413, f"That is over {limit // MEGABYTE} MB. Send something smaller.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The upload took over {BODY_SECONDS} s. Try again.") from None
    return bytes(body)


def parse(body: bytes, shape: type[Shape]) -> Shape:
    """JSON, checked against a type."""
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f"The request is not as this call expects: {error}") from None


async def read_json(request: Request, shape: type[Shape]) -> Shape:
    """The request's body, as a `shape`."""
    return parse(await read_body(request, JSON_BYTES), shape)
