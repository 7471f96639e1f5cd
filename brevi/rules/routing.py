"""Which repository an outside ticket belongs to."""

from collections.abc import Iterable, Mapping

from brevi.protocol.config import RepoConfig

UNROUTED = "No repository matches; add a `repo:<key>` label, or list its project under that repo's `projects`."


def route(labels: Iterable[str], project: str | None, repos: Mapping[str, RepoConfig]) -> str | None:
    """The repository's key: by a `repo:` label, else by a label that is a key, else by the ticket's project."""
    keys = {key.casefold(): key for key in repos}
    names = [label.casefold() for label in labels]
    if named := [name.removeprefix("repo:").strip() for name in names if name.startswith("repo:")]:
        # A misspelt repo label must not send the ticket to some other repository.
        return next((keys[name] for name in named if name in keys), None)
    matches = [keys[name] for name in names if name in keys]
    if project:
        project = project.casefold()
        matches += [key for key, repo in repos.items() if project in map(str.casefold, repo.projects)]
        matches += [keys[project]] if project in keys else []
    return matches[0] if matches else None
