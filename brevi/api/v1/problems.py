"""Every failure as application/problem+json."""

from quart import Response, request
from quart_trio.wrappers import TrioResponse
from werkzeug.exceptions import MethodNotAllowed, NotFound

from brevi.api.http import describe_error
from brevi.api.v1.routing import BASE
from brevi.protocol.v1.problems import KINDS, ProblemError, code_of_status
from brevi.protocol.v1.views import Problem

PROBLEM_JSON = "application/problem+json"
MAX_DETAIL_CHARS = 1000  # a detail may quote the request


async def answer_problem(error: Exception) -> Response:
    status, detail = describe_error(error)
    code = "unknown_route" if isinstance(error, NotFound) else code_of_status(status)
    extras = {}
    if isinstance(error, ProblemError):
        code = error.code
        extras = error.extras
    kind = KINDS[code]
    url = f"{request.scheme}://{request.headers.get('Host', 'localhost')}{BASE}/errors/{code}"
    fields = {"type": url, "code": code, "detail": detail[:MAX_DETAIL_CHARS], "docs_url": url}
    problem = Problem.model_validate(kind._asdict() | fields | extras)
    response = TrioResponse(problem.model_dump_json(exclude_none=True), kind.status, content_type=PROBLEM_JSON)
    if kind.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, MethodNotAllowed):
        response.headers["Allow"] = ", ".join(sorted(error.valid_methods or ()))
    return response
