"""The repository and agent settings of one run: config.json, with what the operator chose for that run on top."""

import json
from collections.abc import Collection
from itertools import chain

from pydantic.alias_generators import to_snake

from brevi.protocol.settings.config import AgentConfig, AgentCredentials, Config, Recipe, RepoConfig
from brevi.protocol.v1.tasks import RunOrder
from brevi.protocol.work.runs import Run
from brevi.rules import subscription
from brevi.rules.agents import AGENTS, agent_kind, command_of, credential_fields, switch_agent
from brevi.rules.recipes import merge_recipes
from brevi.rules.scheduling.labels import LabelChoices, choices_of
from brevi.rules.scheduling.races import winner_of
from brevi.rules.settings.marks import secret_settings

# The fields that hold a CLI's login file, whose refresh token must stay on the host.
_LOGIN_FILES = [to_snake(each.key) for each in secret_settings() if each.secret and each.secret.is_login_file]
# The fields that hold a gateway's headers, each with the connector whose credential they go with.
_HEADERS = {
    to_snake(each.key): each.secret.goes_with for each in secret_settings() if each.secret and each.secret.goes_with
}


def repo_for(config: Config, repo_key: str | None, order: RunOrder) -> RepoConfig | None:
    """The repository that a run works on, with its checkout's and its order's recipe on top. None if there is none."""
    repo = config.repos.get(repo_key or "")
    if order.is_empty:
        return repo
    recipes: list[Recipe] = [repo, order.recipe] if repo else [order.recipe]
    changes: dict[str, object] = {"default_branch": order.base} if order.base else {}
    if checkout := order.checkout:
        repo = repo or RepoConfig(remote=checkout.path)
        recipes.insert(0, checkout.recipe)
        changes = {
            "remote": remote_for(config, repo_key, order),
            "path": checkout.path,
            "default_branch": order.base if checkout.forge_remote else checkout.branch,
        }
    if order.errand and order.errand.kind == "write-recipe":
        changes["setup_secrets"] = {}  # an agent writes the set-up
    return repo.model_copy(update=dict(merge_recipes(*recipes)) | changes) if repo else None


def remote_for(config: Config, repo_key: str | None, order: RunOrder) -> str | None:
    """Where a run delivers. None once its repository is no longer configured."""
    if order.checkout:
        return order.checkout.forge_remote or order.checkout.path
    repo = config.repos.get(repo_key or "")
    return repo.remote if repo else None


def choices_for(run: Run) -> LabelChoices:
    """What the run's labels choose. After a race the agent is the winner's, since that one has the conversation."""
    choices = choices_of(run.ticket.labels)
    winner = winner_of(run.race)
    return choices._replace(agent=winner.agent) if winner else choices


def agent_for(
    config: Config,
    order: RunOrder,
    discovered: AgentCredentials | None,
    labels: LabelChoices,
    *,
    with_review: bool = True,
    rivals: Collection[str] = (),
) -> AgentConfig:
    """The agent settings to send to a worker, with no credential but those that it, its rivals or its reviewer use.

    The operator's order wins over a ticket's labels.
    """
    agent = config.agent
    chosen = order.agent or labels.agent
    kind = agent_kind(chosen or agent.command)
    is_configured = not chosen or chosen == kind == agent_kind(agent.command)
    agent = switch_agent(agent, chosen if chosen and not is_configured else agent.command)
    # Any command can spend what it is given, so `exec` gets only what the operator has saved.
    if discovered and kind != "exec":
        lent = discovered.model_dump(exclude_unset=True, by_alias=False)
        # An empty table counts, or the saved gateway's headers would go to the one that is lent.
        agent = agent.model_copy(update={name: value for name, value in lent.items() if value != ""})
    if order.agent_args is not None:
        agent.args = order.agent_args
    agent.model = order.model or labels.model or agent.model
    if order.errand and not order.errand.needs_agent:
        return AgentConfig(command="exec", args=order.agent_args or ["true"], verify_rounds=0)
    users = {kind, *rivals}
    if agent.codex_review and with_review:
        users |= {adapter.reviewer for name, adapter in AGENTS.items() if name in users}
    if kind != "exec":
        _keep_only_credentials_of(users, agent)
    _withhold_subscription(users, agent)
    for name in _LOGIN_FILES:
        if auth_json := getattr(agent, name):
            setattr(agent, name, _without_refresh_token(auth_json))
    return agent


def _keep_only_credentials_of(users: Collection[str | None], agent: AgentConfig) -> None:
    """Blank each credential that none of these agents needs. Several agents may share a provider's."""
    needed = {name for user, names in credential_fields().items() if user in users for name in names}
    for name in chain.from_iterable(credential_fields().values()):
        if name not in needed and getattr(agent, name):
            setattr(agent, name, "")
    for name, connector in _HEADERS.items():
        if getattr(agent, name) and not any(user in users for user in AGENTS if AGENTS[user].connector == connector):
            setattr(agent, name, {})


def _withhold_subscription(users: Collection[str | None], agent: AgentConfig) -> None:
    """Blank a Claude subscription, unless it was chosen and Claude Code itself is among these agents."""
    command = command_of(subscription.PROGRAM, agent) if subscription.PROGRAM in users else agent.command
    for name in subscription.barred_fields(agent, command):
        setattr(agent, name, "")
    if agent.anthropic_headers:
        headers = agent.anthropic_headers.items()
        agent.anthropic_headers = {name: value for name, value in headers if not subscription.is_token(value)}


def has_any_credential(agent: AgentConfig) -> bool:
    return any(getattr(agent, name) for names in credential_fields().values() for name in names)


def _without_refresh_token(auth_json: str) -> str:
    try:
        return json.dumps(json.loads(auth_json, object_hook=_drop_refresh_token))
    except ValueError:
        return ""


def _drop_refresh_token(part: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in part.items() if not name.lower().startswith("refresh")}
