"""Asking a forge, before any work is paid for, whether that work could be delivered."""

from dataclasses import dataclass, field
from typing import NamedTuple

import trio

from brevi.integrations.connector import ForgeConnector
from brevi.integrations.forges.app import app_of
from brevi.integrations.forges.interface import Forge
from brevi.integrations.git_identity import operator_identity, operator_signs
from brevi.integrations.http import RefusedError, ServiceError, TokenSource
from brevi.protocol.settings.config import RepoConfig
from brevi.rules.pulls.push_plan import PushPlan, unmet_rules
from brevi.rules.pulls.push_rules import PushRules, Rights
from brevi.rules.remotes import branch_for

REPORT_SECONDS = 10  # a person is waiting
REPOS_AT_ONCE = 4


class RepoQuery(NamedTuple):
    """A repository, with what decides which of its rules apply."""

    remote: str
    branch_prefix: str
    base: str | None


@dataclass(frozen=True)
class RepoFacts:
    """What a forge has said of one repository. The defaults stand for a forge that would not say."""

    rights: Rights = field(default_factory=Rights)
    rules: PushRules = field(default_factory=PushRules)

    def obstacles(self, plan: PushPlan, remote: str) -> list[str]:
        """Why these commits could not be delivered, each with its fix."""
        return [self.rights.denial] if self.rights.denial else unmet_rules(plan, self.rules, remote)


@dataclass
class ForgeReport:
    """What a person should know of one forge's account."""

    obstacles: list[str] = field(default_factory=list)  # each holds the runs of one repository
    limits: list[str] = field(default_factory=list)


async def read_facts(forge: Forge, query: RepoQuery) -> RepoFacts:
    rights = await forge.rights(query.remote)
    if rights.denial:
        return RepoFacts(rights)
    try:
        return RepoFacts(rights, await forge.push_rules(query.remote, branch_for("1", query.branch_prefix), query.base))
    except RefusedError:
        return RepoFacts(rights)


async def report_on(connector: ForgeConnector, tokens: TokenSource) -> ForgeReport:
    """Ask about the account, and about each repository that the settings have on this forge."""
    config = connector.host.config
    forge = connector.forge(tokens)
    report = ForgeReport()
    failures = []
    at_once = trio.CapacityLimiter(REPOS_AT_ONCE)
    author = await operator_identity()
    git_signs = await operator_signs()

    async def ask_about(remote: str, repo: RepoConfig) -> None:
        commits = config.commits.overridden(repo.commits)
        try:
            async with at_once:
                facts = await read_facts(forge, RepoQuery(remote, commits.branch_prefix, repo.default_branch))
                app_author = await forge.author() if app_of(connector) else None
        except ServiceError as error:
            failures.append(str(error))
            return
        report.obstacles += facts.obstacles(PushPlan(commits, None, author, git_signs, app_author=app_author), remote)
        report.limits += facts.rights.limits

    with trio.move_on_after(REPORT_SECONDS) as waiting:
        try:
            rights = await forge.rights(None)
        except ServiceError as error:
            return ForgeReport(limits=[f"Could not check the token's rights. {error}"])
        report.obstacles += [rights.denial] if rights.denial else []
        report.limits += rights.limits
        async with trio.open_nursery() as nursery:
            for repo in config.repos.values():
                if remote := connector.repo_at(repo.remote):
                    nursery.start_soon(ask_about, remote, repo)
    if waiting.cancelled_caught:
        failures.append(f"{connector.title} did not answer in {REPORT_SECONDS} seconds.")
    if failures:
        report.limits.append(f"Could not check every repository. {failures[0]}")
    return ForgeReport(sorted(set(report.obstacles)), [*dict.fromkeys(report.limits)])
