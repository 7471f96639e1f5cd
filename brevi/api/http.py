"""What every HTTP route shares: reading requests, writing answers, and turning errors into them."""

import logging
from collections.abc import AsyncIterator, Iterable
from http import HTTPStatus
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from quart import Response, request
from quart_trio import QuartTrio
from quart_trio.wrappers import TrioResponse
from werkzeug.exceptions import HTTPException

from brevi.protocol.base import Shape, explain
from brevi.protocol.errors import BreviError, InvalidError

log = logging.getLogger(__name__)

Body = TypeVar("Body", bound=BaseModel)

MAX_BODY_BYTES = 16 * 2**20


def new_app() -> QuartTrio:
    app = QuartTrio("brevi", static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, RESPONSE_TIMEOUT=None)
    app.url_map.merge_slashes = False
    app.register_error_handler(Exception, _answer_error)
    return app


def answer(content: Shape | bytes | dict[str, object], status: int = 200) -> Response:
    body = (
        content if isinstance(content, bytes) else content.to_json() if isinstance(content, Shape) else to_json(content)
    )
    return TrioResponse(body, status, content_type="application/json")


def answer_array(pieces: Iterable[bytes]) -> Response:
    """Stream a JSON array. Each piece is one or more of its items, joined by commas."""

    async def body() -> AsyncIterator[bytes]:
        opener = b"["
        for piece in pieces:
            yield opener + piece
            opener = b","
        yield b"[]" if opener == b"[" else b"]"

    return TrioResponse(body(), content_type="application/json")


async def read_body(shape: type[Body]) -> Body:
    try:
        return shape.model_validate_json(await request.get_data() or b"{}")
    except ValidationError as error:
        raise InvalidError(explain(error)) from error


def number_argument(name: str) -> int | None:
    text = request.args.get(name)
    if text and not (text.isascii() and text.isdigit() and len(text) <= 15):
        raise InvalidError(f"{name}: must be a whole number, 0 or more")
    return int(text) if text else None


async def _answer_error(error: Exception) -> Response:
    if isinstance(error, BreviError):
        status, message = error.status, str(error)
    elif isinstance(error, HTTPException):
        status = error.code or 500
        too_big = f"The body is over {MAX_BODY_BYTES // 2**20} MiB."
        message = too_big if status == 413 else f"{error.name}: {request.method} {request.path[:200]}"
    else:
        log.error("%s %.200r failed", request.method, request.path, exc_info=error)
        status, message = 500, "brevi met a fault of its own; the host's log has the details."
    if not request.path.startswith("/api/v1/"):
        return answer({"error": message}, status)
    response = answer({"title": HTTPStatus(status).phrase, "status": status, "detail": message}, status)
    response.content_type = "application/problem+json"
    return response
