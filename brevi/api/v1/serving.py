"""What happens around every handler: admission, validation, idempotency, ETags."""

import json
import re
from codecs import BOM_UTF8
from functools import partial
from typing import Any

from pydantic import ValidationError
from quart import Response, g, request
from quart_trio.wrappers import TrioResponse

from brevi.api.v1.paging import View, shown
from brevi.api.v1.routing import ApiCall, Route
from brevi.protocol.base import explain
from brevi.protocol.errors import BreviError, ForbiddenError, InvalidError
from brevi.protocol.v1.entity import Entity, V1Shape, digest
from brevi.protocol.v1.problems import ProblemError
from brevi.services.access.callers import Caller
from brevi.services.access.idempotency import WriteResult
from brevi.services.api_wiring import ApiServices
from brevi.services.feeds.timeline import event_id

KEY_PATTERN = r"^[!-~]{1,255}$"


async def serve(api: ApiServices, route: Route, **path: str) -> Response:
    """Answer one request. An action that is refused goes into the audit, as does one that is carried out."""
    caller: Caller | None = request.scope["state"]["caller"]
    try:
        return await _serve(api, route, caller, path)
    except BreviError as error:
        if caller and route.action and not g.get("is_applied"):
            api.audit.record(caller.actor, route.action, " ".join(path.values()), refusal=str(error))
        raise


async def _serve(api: ApiServices, route: Route, caller: Caller | None, path: dict[str, str]) -> Response:
    """Check a request's access, read its query, and call its handler as a read or as a write."""
    content = await _take_body() if caller and route.is_write else b""  # before any refusal, which would cut it off
    _check_access(route, caller)
    query = _read_query(route.query)
    names = query.names(route.returned) if isinstance(query, View) else None
    offered = {"api": api, "query": query, "call": caller and ApiCall(api, caller, request.headers)}
    arguments = path | {name: value for name, value in offered.items() if name in route.hints}
    if route.is_write:
        assert caller
        return await _write(api, route, caller, content, arguments, names)
    return await _read(api, route, arguments, names)


def leaves_body_unread() -> bool:
    """Whether the request has a body that nothing has read."""
    return bool(request.content_length or "Transfer-Encoding" in request.headers) and not g.get("has_read_body")


async def _take_body() -> bytes:
    content = await request.get_data(cache=False, as_text=False, parse_form_data=False)
    g.has_read_body = True
    return content


def _check_access(route: Route, caller: Caller | None) -> None:
    if route.access == "open":
        return
    if caller is None:
        raise ProblemError("unauthorized", "The request has no token, or one that is unknown or revoked.")
    if route.access != "person":
        caller.require(route.access)
    elif caller.role is None:
        raise ForbiddenError("Only the host's launch token, or a person's own, may manage tokens.")


async def _read(api: ApiServices, route: Route, arguments: dict[str, Any], names: set[str] | None) -> Response:
    """Answer a read, with an ETag, and only with what is already on disk."""
    await api.core.store.caught_up()
    as_of = event_id(api.timeline.committed)
    result = await route.handler(**arguments)
    if isinstance(result, Response):
        return result
    body = _encode(shown(result, names))
    etag = result.etag() if isinstance(result, Entity) else digest(body)
    await api.core.store.caught_up()  # after a crash, a version that never reached the disk would be given out again
    response = _answer(b"", 304, etag) if request.if_none_match.contains_weak(etag) else _answer(body, 200, etag)
    if route.access != "open":
        response.headers["Timeline-Cursor"] = as_of
    return response


async def _write(
    api: ApiServices, route: Route, caller: Caller, content: bytes, arguments: dict[str, Any], names: set[str] | None
) -> Response:
    """Answer a write once it is on disk. A repeat of its Idempotency-Key gets the first answer."""
    key = _idempotency_key(caller)
    body = _read_body(route.body or V1Shape, content)
    write = partial(_apply, api, route, caller, arguments | ({"body": body} if route.body else {}), names)
    # Spacing and the order of keys may differ between a request and its retry.
    request_hash = digest(_encode([request.method, request.path, body.model_dump(mode="json", exclude_unset=True)]))
    written = await (api.idempotency.once(caller, key, request_hash, write) if key else write())
    await api.core.store.committed()
    response = _answer(written.body, route.status, written.etag)
    if written.is_replay:
        response.headers["Idempotency-Replayed"] = "true"
    return response


async def _apply(
    api: ApiServices, route: Route, caller: Caller, arguments: dict[str, Any], names: set[str] | None
) -> WriteResult:
    """Call a write's handler. Returns its answer, and a copy without secrets that is kept for repeats."""
    caller.require_live()
    if not route.works_on_full_disk:
        api.core.store.require_writable()
    entity: Entity = await route.handler(**arguments)
    g.is_applied = True
    if route.action:
        api.audit.record(caller.actor, route.action, entity.audit_subject())
    content = shown(entity, names)
    kept = {name: None if name in entity.SHOWN_ONCE else value for name, value in content.items()}
    return WriteResult(entity.etag(), _encode(content), _encode(kept))


def _idempotency_key(caller: Caller) -> str | None:
    """The request's Idempotency-Key. Only the operator and people may go without."""
    key = request.headers.get("Idempotency-Key")
    if key is None and caller.role:
        return None
    if key is None or not re.fullmatch(KEY_PATTERN, key):
        message = "A write needs an Idempotency-Key header of 1 to 255 ASCII characters, without spaces."
        raise ProblemError("idempotency_key_required", message)
    return key[1:-1] if re.fullmatch(r'".+"', key) else key


def _read_query(shape: type[V1Shape]) -> V1Shape:
    given = {name: values for name, values in request.args.lists() if name != "token" and any(values)}
    if repeated := [name for name, values in given.items() if len(values) > 1]:
        raise InvalidError(f"{repeated[0][:80]}: must be given only once")
    try:
        return shape.model_validate({name: value for name, (value,) in given.items()})
    except ValidationError as error:
        raise InvalidError(explain(error)) from error


def _read_body(shape: type[V1Shape], content: bytes) -> V1Shape:
    try:
        return shape.model_validate_json(content.removeprefix(BOM_UTF8) or b"{}", strict=True)
    except ValidationError as error:
        is_json = error.errors(include_input=False)[0]["type"] != "json_invalid"
        raise ProblemError("invalid_request" if is_json else "malformed_json", explain(error)) from error


def _encode(content: object) -> bytes:
    """Compact JSON. An agent's output may hold half of a surrogate pair, which is written as an escape."""
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _answer(body: bytes, status: int, etag: str) -> Response:
    response = TrioResponse(body, status, content_type="application/json")
    response.set_etag(etag)
    if status == 304:
        del response.headers["Content-Length"]  # a 304 may carry only the length of the body that it omits
    return response
