"""A typed client for /api/v1."""

import ssl
import time
import uuid
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, Self, TypedDict, TypeVar, Unpack
from urllib.parse import quote

import httpx

from brevi.protocol.v1.entity import Entity
from brevi.protocol.v1.tasks import Task, TaskStatus
from brevi.protocol.v1.timeline import TimelineEvent
from brevi.protocol.v1.views import Artifact, Problem, Repo, RunLine, RunView, WorkerSummary
from brevi.protocol.work.runs import RunStatus
from brevi.rules.lifecycle.state import FINISHED

E = TypeVar("E", bound=Entity)

RETRY_SECONDS = (0.2, 0.5, 1, 2, 4, 8)
POLL_SECONDS = 1
GATEWAY_STATUSES = (502, 503, 504)  # a reverse proxy's, while the host restarts
SILENCE_SECONDS = 60  # a stream has a keep-alive every 15


class TaskFields(TypedDict, total=False):
    """What a task may be given beside its title."""

    description: str
    repo: str
    priority: int
    labels: list[str]
    base: str | None
    verify: list[str] | str | None
    blocked_by: list[str]
    status: TaskStatus


class ApiError(Exception):
    """The host's refusal. Branch on `problem.code`."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(f"{problem.detail} ({problem.code}) {problem.hint}")
        self.problem = problem


class Client:
    """A connection to a host's /api/v1.

    It repeats a request after a lost connection or a retryable error, and a write keeps its Idempotency-Key meanwhile.
    """

    def __init__(
        self, url: str, token: str, *, certificate: str | None = None, retry_seconds: Sequence[float] = RETRY_SECONDS
    ) -> None:
        """`certificate` is the PEM text of a host that signed its own, as `brevi token create --json` prints it."""
        self._retry_seconds = retry_seconds
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=SILENCE_SECONDS,
            verify=_trusting(certificate),
            trust_env=False,  # a proxy meant for the internet must not get the token
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def create_task(self, title: str, *, idempotency_key: str | None = None, **fields: Unpack[TaskFields]) -> Task:
        """Create a task. Give a key of your own to make it only once across restarts of your program too."""
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        return self._entity(Task, "POST", "tasks", body={"title": title, **fields}, headers=headers)

    def get_task(self, task_id: str) -> Task:
        return self._entity(Task, "GET", _path("tasks", task_id))

    def update_task(self, task: Task | str, *, title: str | None = None, **fields: Unpack[TaskFields]) -> Task:
        """Change a task. Given a Task rather than an id, this fails with `conflict_version` if it has changed since."""
        task_id = task.id if isinstance(task, Task) else task
        headers = {"If-Match": f'"{task.etag()}"'} if isinstance(task, Task) else {}
        return self._entity(Task, "PATCH", _path("tasks", task_id), body={"title": title, **fields}, headers=headers)

    def tasks(
        self, *, status: TaskStatus | None = None, repo: str | None = None, since: str | None = None
    ) -> Iterator[Task]:
        return self._each(Task, "tasks", status=status, repo=repo, since=since)

    def get_run(self, run_id: str) -> RunView:
        """Read a run. Wherever a run's id is asked for, a task's id stands for its newest run."""
        return self._entity(RunView, "GET", _path("runs", run_id))

    def runs(
        self, *, status: RunStatus | None = None, repo: str | None = None, since: str | None = None
    ) -> Iterator[RunView]:
        return self._each(RunView, "runs", status=status, repo=repo, since=since)

    def wait(self, task_id: str, *, seconds: float = inf) -> RunView:
        """The task's run, once it has finished or waits for a person of its plan or its change. Raises TimeoutError.

        A task that is held waits for its release. One that is closed before it has a run raises ApiError.
        """
        deadline = time.monotonic() + seconds
        while True:
            task = self.get_task(task_id)
            is_held = task.status == "blocked" and task.run_id is None
            if task.status != "todo" and not is_held:  # while `todo`, its newest run may be an old one
                run = self.get_run(task_id)
                if run.status in FINISHED or run.awaiting:
                    return run
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"Task {task_id} has not finished after {seconds:g} s.")
            time.sleep(min(POLL_SECONDS, left))

    def cancel(self, run_id: str) -> RunView:
        return self._entity(RunView, "POST", _path("runs", run_id, "cancel"))

    def retry(self, run_id: str) -> RunView:
        return self._entity(RunView, "POST", _path("runs", run_id, "retry"))

    def follow_up(self, run_id: str, text: str | None = None) -> RunView:
        """Take a finished run further, with any words for its agent."""
        body = {"text": text} if text else None
        return self._entity(RunView, "POST", _path("runs", run_id, "follow-up"), body=body)

    def approve(self, run_id: str, *, commit: str | None = None, attempt: int | None = None) -> RunView:
        """Approve the run's plan or its change. Given the reviewed `commit` or `attempt`, it refuses any other."""
        body = {name: value for name, value in {"commit": commit, "attempt": attempt}.items() if value} or None
        return self._entity(RunView, "POST", _path("runs", run_id, "approve"), body=body)

    def steer(self, run_id: str, text: str) -> RunView:
        return self._entity(RunView, "POST", _path("runs", run_id, "steer"), body={"text": text})

    def history(self, run_id: str) -> Iterator[RunLine]:
        return self._each(RunLine, _path("runs", run_id, "events"))

    def diff(self, run_id: str) -> str:
        return self.request("GET", _path("runs", run_id, "diff")).text

    def artifacts(self, run_id: str) -> Iterator[Artifact]:
        return self._each(Artifact, _path("runs", run_id, "artifacts"))

    def artifact(self, run_id: str, name: str) -> bytes:
        return self.request("GET", _path("runs", run_id, "artifacts", name)).content

    def repos(self) -> Iterator[Repo]:
        return self._each(Repo, "repos")

    def workers(self) -> Iterator[WorkerSummary]:
        return self._each(WorkerSummary, "workers")

    def events(self, *, since: str | None = None, types: Sequence[str] = ()) -> Iterator[TimelineEvent]:
        """The timeline, without end. It outlasts a restart of the host, and gives each event once."""
        has_connected = False
        while True:
            try:
                with self._http.stream("GET", "events/stream", params=_given(since=since, type=",".join(types))) as got:
                    if _check(got, may_retry=True):
                        has_connected = True
                        for fields in _messages(got.iter_lines()):
                            since = fields.get("id", since)
                            if "data" in fields:
                                yield TimelineEvent.model_validate_json(fields["data"])
            except httpx.TransportError:
                if not has_connected:  # more likely a wrong address than a restart
                    raise
            time.sleep(POLL_SECONDS)

    def request(
        self,
        method: str,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        body: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> httpx.Response:
        """Any route, by its path below /api/v1. Raises ApiError, or httpx's error if the host stays out of reach."""
        headers = ({} if method == "GET" else {"Idempotency-Key": str(uuid.uuid4())}) | (headers or {})
        prepared = self._http.build_request(method, path, params=query, json=body, headers=headers)
        for pause in self._retry_seconds:
            try:
                response = self._http.send(prepared)
                if _check(response, may_retry=True):
                    return response
                time.sleep(float(response.headers.get("Retry-After", pause)))
            except httpx.TransportError:
                time.sleep(pause)
        response = self._http.send(prepared)
        _check(response, may_retry=False)
        return response

    def _entity(self, shape: type[E], method: str, path: str, **options: Any) -> E:
        return shape.model_validate(self.request(method, path, query={"view": "full"}, **options).json())

    def _each(self, shape: type[E], path: str, **filters: str | None) -> Iterator[E]:
        """Every entity of a list, read a page at a time."""
        page: dict[str, Any] = {"has_more": True, "next_cursor": None}
        while page["has_more"]:
            query = _given(**filters, view="full", limit="100", cursor=page["next_cursor"])
            page = self.request("GET", path, query=query).json()
            yield from map(shape.model_validate, page["items"])


def _trusting(certificate: str | None) -> ssl.SSLContext:
    """TLS settings that trust only `certificate`, or else the system's authorities."""
    if certificate is None:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # only this one certificate is trusted, and it names no host
    context.load_verify_locations(cadata=certificate)
    return context


def _check(response: httpx.Response, *, may_retry: bool) -> bool:
    """Whether a response is a success. A failure raises, unless it is worth another try and one is left."""
    if response.is_success:
        return True
    if response.headers.get("Content-Type") != "application/problem+json":
        if may_retry and response.status_code in GATEWAY_STATUSES:
            return False
        response.raise_for_status()
    problem = Problem.model_validate_json(response.read())
    if problem.retryable and may_retry:
        return False
    raise ApiError(problem)


def _messages(lines: Iterator[str]) -> Iterator[dict[str, str]]:
    """The fields of each whole server-sent event. One that a crash cut short is dropped, and is sent again."""
    fields: dict[str, str] = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        else:
            yield fields
            fields = {}


def _path(*segments: str) -> str:
    if bad := [segment for segment in segments if "/" in segment or not segment.strip(".")]:
        raise ValueError(f"{bad[0]!r} is not an id.")
    return "/".join(quote(segment, safe="") for segment in segments)


def _given(**query: str | None) -> dict[str, str]:
    return {name: value for name, value in query.items() if value}
