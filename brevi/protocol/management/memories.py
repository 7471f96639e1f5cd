"""What earlier runs learned about a repository, as the dashboard lists it."""

from brevi.protocol.base import Shape


class RepoMemory(Shape):
    """One fact about a repository. `hits` counts the runs that reported it, and `ident` names the last one's ticket."""

    id: str
    text: str
    created_at: str
    updated_at: str
    hits: int
    ident: str | None = None


class MemoriesResponse(Shape):
    """Every repository's facts, by its remote."""

    repos: dict[str, list[RepoMemory]]


class ForgetRequest(Shape):
    """The fact to delete."""

    id: str
