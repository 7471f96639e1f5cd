"""From a recipe's `tools` to the list of what has to be provided."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace

from brevi.protocol.errors import InvalidError
from brevi.rules.tools import bounds, normal_name, normal_requirement
from brevi_worker.failure import RunFailedError
from brevi_worker.runlog import RunLog
from brevi_worker.toolchains.catalog import Tool, tool_named


@dataclass(frozen=True)
class ToolRequest:
    """A tool that a recipe asks for, with the versions that will do."""

    tool: Tool
    requirement: str = ""
    is_written: bool = False  # by a person, so nothing else will do

    def __str__(self) -> str:
        return f"{self.tool.name} {self.requirement}".strip()


def read_requests(tools: Mapping[str, str], written: Container[str], log: RunLog) -> list[ToolRequest]:
    """Each tool comes after those that it needs, which are added if they were not asked for."""
    asked = _normalise(tools, written, log)
    names = [needed for name in sorted(asked) for needed in _with_needs(name)]
    names.sort(key=lambda name: name != "cc")  # first, as others are set to use it if it is there
    requests = {name: asked.get(name) or ToolRequest(tool_named(name)) for name in names}
    for request in asked.values():
        if oldest := _oldest_node_for(request):
            requests["node"] = _at_least(requests["node"], oldest)
    return list(requests.values())


def _normalise(tools: Mapping[str, str], written: Container[str], log: RunLog) -> dict[str, ToolRequest]:
    """A brevi.toml's are already in normal form, but not those from config.json or from detection."""
    requests: dict[str, ToolRequest] = {}
    for given_name, given_requirement in tools.items():
        is_written = given_name in written
        name = None
        requirement = ""
        try:
            name = normal_name(given_name)
            requirement = normal_requirement(name, given_requirement)
        except InvalidError as error:
            if is_written:
                raise RunFailedError("recipe", f"There is a bad value in `tools`: {error}.") from error
            instead = f"any {name} will do" if name else "it is left out"
            log.system(f"What was detected cannot be read ({error}), so {instead}.")
        if name and (is_written or name not in requests):
            requests[name] = ToolRequest(tool_named(name), requirement, is_written)
    return requests


def _with_needs(name: str) -> Iterator[str]:
    for needed in tool_named(name).needs:
        yield from _with_needs(needed)
    yield name


def _oldest_node_for(request: ToolRequest) -> str | None:
    """The oldest Node on which the package manager that is asked for starts, where that is known."""
    asked = min(bounds(request.requirement), default=())
    reached = [node for major, node in request.tool.oldest_node.items() if asked >= (major,)]
    return reached[-1] if reached else None


def _at_least(request: ToolRequest, oldest: str) -> ToolRequest:
    """Only a requirement with no upper end is narrowed, as any other might then admit nothing."""
    clauses = [clause for clause in request.requirement.split(",") if clause]
    if all(clause.startswith(">") and "||" not in clause for clause in clauses):
        return replace(request, requirement=",".join([*clauses, f">={oldest}"]))
    return request
