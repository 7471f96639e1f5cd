"""Which repository a ticket or a task belongs to."""

from collections.abc import Iterable, Mapping

from brevi.protocol.settings.config import Config, RepoConfig
from brevi.protocol.v1.problems import ProblemError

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


def repo_key(config: Config, name: str | None) -> str:
    """The key of `repos` that a person means by `name`, in any case. With no name, the only one."""
    keys = [*config.repos]
    matches = [key for key in keys if name is None or key.casefold() == name.casefold()]
    if len(matches) == 1:
        return matches[0]
    if not keys:
        fix = "add one under `repos` in config.json, or use `brevi run`"
        raise ProblemError("unknown_repo", f"No repository is configured; {fix}.")
    problem = "Say which repository" if name is None else f"There is no repository {name[:200]!r}"
    raise ProblemError("unknown_repo", f"{problem}; choose one of {', '.join(keys)}.")
