"""Starts the server: its folder, its address and its token."""

import os
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
import uvicorn

from fsvqa_tf.destinations import check_folder
from fsvqa_tf.errors import UserError
from fsvqa_tf.progress import say
from fsvqa_tf.store.claims import claimed
from fsvqa_tf.store.model_folder import PRETRAINED, is_pretrained, read_model_manifest
from fsvqa_tf.web.app import build_app
from fsvqa_tf.web.guard import is_loopback
from fsvqa_tf.web.served import ServedModel

HOST, PORT = "127.0.0.1", 8501  # TF Serving's port for REST
STOPPING_SECONDS = 5


class Prepared(NamedTuple):
    """A server that has its port, and is ready to `run` on `listener`."""

    server: uvicorn.Server
    listener: socket.socket
    url: str
    token: str | None
    model: ServedModel


def serve(**options: Any) -> None:
    """Serve a model folder until Ctrl+C. The options are those of `prepared`."""
    with prepared(**options) as ready:
        folder, read_only = ready.model.folder, ready.model.read_only
        say(f"Serving {folder}, read-only." if read_only else f"Lessons are kept in {folder}")
        # The part after # stays in the browser. A token that the user chose is never printed.
        made = ready.token and "FSVQA_TOKEN" not in os.environ
        say(f"Open {ready.url}/{f'#token={ready.token}' if made else ''}  (Ctrl+C stops)")
        with suppress(KeyboardInterrupt):
            ready.server.run([ready.listener])


@contextmanager
def prepared(
    model: str = PRETRAINED,
    port: int = PORT,
    host: str = HOST,
    read_only: bool = False,
    encoder: str | None = None,
) -> Iterator[Prepared]:
    """Take the port, claim the folder and open the model. Port 0 takes any that is free."""
    named = model != PRETRAINED or not is_pretrained(model)
    folder = Path(os.path.abspath(model)) if named else default_folder()  # noqa: PTH100
    if named:
        read_model_manifest(Path(model))
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        address, port = listener.getsockname()[:2]
        token = token_for(address)
        if not read_only:
            try:
                check_folder(folder)
            except UserError as error:
                raise UserError(f"{error} Or add --read-only.") from error
            stack.enter_context(claimed(folder))
        served = ServedModel(folder, read_only, encoder)
        if named:
            served.open()
        else:
            served.open_in_background()
        config = uvicorn.Config(
            build_app(served, token),
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=STOPPING_SECONDS,
        )
        shown = socket.gethostname() if address in ("0.0.0.0", "::") else address
        url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
        yield Prepared(uvicorn.Server(config), listener, url, token, served)


def default_folder() -> Path:
    """Where the lessons go when no model is named."""
    return platformdirs.user_data_path("fsvqa-tf") / "vqa"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    # asyncio sets this only on sockets of its own making. Without it, each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def token_for(address: str) -> str | None:
    """FSVQA_TOKEN if it is set, and else a new token for any address but loopback."""
    token = os.environ.get("FSVQA_TOKEN")
    if token is None:
        return None if is_loopback(address) else secrets.token_urlsafe(24)
    if not re.fullmatch(r"[!-~]{16,}", token):
        raise UserError("FSVQA_TOKEN must be 16 or more ASCII characters, with no spaces.")
    return token
