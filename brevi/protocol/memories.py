"""What earlier runs learned about a repository, as the dashboard lists it."""

from brevi.protocol.base import Shape


class RepoMemory(Shape):
    id: str
    text: str
    created_at: str
    updated_at: str
    hits: int
    ident: str | None = None


class MemoriesResponse(Shape):
    repos: dict[str, list[RepoMemory]]


class ForgetRequest(Shape):
    id: str
