"""TF Serving's REST calls, with the signatures and the replies of an export."""

import base64
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fsvqa_tf.encoders.features import Features
from fsvqa_tf.errors import UserError
from fsvqa_tf.web.messages import MEGABYTE, parse, read_body, reply
from fsvqa_tf.web.queues import Queue
from fsvqa_tf.web.served import ServedModel

PREDICT_BYTES, MAX_INSTANCES = 48 * MEGABYTE, 128
STATES = {"ready": "AVAILABLE", "loading": "LOADING", "failed": "END"}
Instance = dict[str, Any]


class TfServing:
    """The model is named after its folder, and is always version 1."""

    def __init__(self, model: ServedModel, queue: Queue) -> None:
        self.model, self.queue = model, queue

    def routes(self) -> list[Route]:
        """The calls, by their paths under /v1/models."""
        paths = ("/{name}", "/{name}/versions/{version:int}")
        return [
            *(Route(f"{path}:predict", self.predict, methods=["POST"]) for path in paths),
            *(Route(path, self.status) for path in paths),
        ]

    async def status(self, request: Request) -> Response:
        """The model status call."""
        self._check_name(request)
        problem = self.model.problem
        status = {"error_code": "UNKNOWN" if problem else "OK", "error_message": problem}
        version = {"version": "1", "state": STATES[self.model.status], "status": status}
        return reply({"model_version_status": [version]})

    async def predict(self, request: Request) -> Response:
        """The predict call, in rows ("instances") or in columns ("inputs")."""
        self._check_name(request)
        with self.queue.place():
            body = await read_body(request, PREDICT_BYTES)
            return reply(await self.queue.run(self._predict, body))

    def _check_name(self, request: Request) -> None:
        name = self.model.folder.name
        if (request.path_params["name"], request.path_params.get("version", 1)) != (name, 1):
            raise HTTPException(404, f"Servable not found. This server has {name}, version 1.")

    def _predict(self, body: bytes) -> dict[str, Any]:
        request = parse(body, dict[str, Any])
        instances = _instances(request)
        signature = request.get("signature_name") or "serving_default"
        if signature not in ("serving_default", "from_features"):
            raise UserError(f"There is no signature {signature!r}. Use from_features, or none.")
        photos = signature == "serving_default" and self.model.reads_photos
        inputs = {"question", "image_bytes" if photos else "regions"}
        if self.model.reads_photos and not photos:
            inputs.add("image")
        if not all(isinstance(row, dict) and row.keys() == inputs for row in instances):
            raise UserError(f"Each instance must have exactly: {', '.join(sorted(inputs))}.")
        asked = [
            (_bytes(row["image_bytes"]) if photos else _features(row), _bytes(row["question"]))
            for row in instances
        ]
        rows = [self._answer(image, text.decode(errors="replace")) for image, text in asked]
        if "instances" in request:
            return {"predictions": rows}
        return {"outputs": {name: [row[name] for row in rows] for name in ("answers", "scores")}}

    def _answer(self, image: bytes | Features | None, question: str) -> Instance:
        """As in an export, a photo that cannot be decoded gets empty answers and zero scores."""
        answerer = self.model.answerer
        top = answerer.model.reply_length
        try:
            best = [] if image is None else answerer.ask(image, question, top)
        except UserError:
            if not isinstance(image, bytes):
                raise
            best = []
        padding = top - len(best)
        return {
            "answers": [answer for answer, _ in best] + [""] * padding,
            "scores": [score for _, score in best] + [0.0] * padding,
        }


def _instances(request: dict[str, Any]) -> list[Instance]:
    if ("instances" in request) == ("inputs" in request):
        raise UserError("Give either 'instances' or 'inputs'.")
    rows = request.get("instances")
    if isinstance(columns := request.get("inputs"), dict):
        lengths = {len(column) if isinstance(column, list) else 0 for column in columns.values()}
        if len(lengths) != 1 or 0 in lengths:
            raise UserError("Each of the 'inputs' must be a list, and all of one length.")
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if not (isinstance(rows, list) and rows):
        raise UserError("'instances' is a list of objects, and 'inputs' an object of lists.")
    if len(rows) > MAX_INSTANCES:
        raise HTTPException(413, f"A request holds at most {MAX_INSTANCES} instances. Split it.")
    return rows


def _bytes(value: Any) -> bytes:
    """A string tensor's element: text, or {"b64": ...} in either alphabet, padded or not."""
    if isinstance(value, str):
        return value.encode()
    try:
        return base64.urlsafe_b64decode(value["b64"] + "==")
    except (TypeError, KeyError, ValueError):
        raise UserError('A string input is text, or {"b64": ...} with valid base64.') from None


def _features(row: Instance) -> Features | None:
    """None where every region is padding."""
    try:
        regions = np.array(row["regions"], "float32")
        if regions.ndim != 2:
            raise ValueError(f"'regions' has {regions.ndim} dimensions")
        regions = regions[regions.any(axis=1)].astype("float16")
        if not len(regions):
            return None
        image = np.array(row["image"] if "image" in row else regions.mean(0, "float32"), "float16")
    except (TypeError, ValueError, OverflowError) as error:
        raise UserError(f"'regions' is a matrix of numbers and 'image' a vector: {error}") from None
    return Features(regions, image, np.zeros((0, 4), "float32"))
