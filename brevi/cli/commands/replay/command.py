"""brevi replay"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from brevi.cli.commands.replay import contest, proving
from brevi.cli.commands.replay.contest import ReplayContestant
from brevi.cli.commands.replay.fixes import Fix, find_fixes
from brevi.cli.host.client import Host
from brevi.cli.host.errands import errand_progress, run_errand, verbose_option
from brevi.cli.host.lending import lend_credential
from brevi.cli.inputs.checkout import inspect_checkout, repo_option
from brevi.cli.output.progress import progress_screen
from brevi.cli.output.screen import Screen, print_json
from brevi.protocol.documents import Json
from brevi.protocol.settings.config import AgentCredentials
from brevi.protocol.v1.tasks import MAX_DESCRIPTION_CHARS, Checkout, RunOrder, RunRequest
from brevi.protocol.work.errands import Errand
from brevi.rules.agents import CLI_AGENTS, list_names
from brevi.system.config_file import load_config

MAX_TITLE_CHARS = 1000


@click.command()
@click.argument("wanted", metavar="[N]", type=click.IntRange(1, 1000), default=5)
@repo_option
@click.option(
    "--agent", "agents", multiple=True, metavar="NAME", help=f"Have {list_names(CLI_AGENTS)} try. Repeatable."
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="[AGENT:]MODEL",
    help="Have this model try. Repeatable.",
)
@click.option(
    "--exec",
    "commands",
    multiple=True,
    metavar="CMD",
    help="Have this shell command try. Repeatable.",
)
@verbose_option
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON, progress to stderr.")
def replay(
    wanted: int,
    repo: Path,
    agents: tuple[str, ...],
    models: tuple[str, ...],
    commands: tuple[str, ...],
    verbose: bool,
    as_json: bool,
) -> None:
    """Show whether brevi proves this repository's last N fixes (default 5).

    Each fix is applied to its parent commit and verified. Nothing is pushed, and the repository is not touched.

    With --agent, --model or --exec, that agent gets only the commit's message, and the commit's own tests judge its
    work. Each attempt may cost as much as a ticket.

    \b
    brevi replay 10
    brevi replay --model claude-sonnet-5 --model codex:gpt-5

    Exits 0 when every fix is proved, or solved by some agent; otherwise 1. Bad input is 2, and an interrupt 130.
    """
    checkout = inspect_checkout(repo)
    fixes = find_fixes(Path(checkout.path), checkout.commit, wanted)
    with Host() as host:
        contestants = contest.line_up(agents, models, commands, load_config(host.home).agent)
        if contestants:
            checkout = contest.without_own_programs(checkout)
        session = _Replay(host, checkout, fixes, progress_screen(as_json=as_json), verbose=verbose, as_json=as_json)
        has_no_miss = session.compare(contestants) if contestants else session.prove()
    sys.exit(0 if has_no_miss else 1)


@dataclass(frozen=True)
class _Replay:
    """One call of the command. However it ends, the results so far are shown."""

    host: Host
    checkout: Checkout
    fixes: list[Fix]  # newest first
    screen: Screen
    verbose: bool
    as_json: bool

    def prove(self) -> bool:
        """Apply each fix to its parent and verify it. Returns whether all were proved."""
        results: list[Json] = []
        try:
            for fix in self.fixes:
                order = RunOrder(
                    errand=Errand(kind="replay", fix=fix.commit), agent="exec", agent_args=[proving.patch_command(fix)]
                )
                run = self._run(fix, order, None, f"{len(results) + 1}/{len(self.fixes)} {fix.commit[:7]}")
                results.append(proving.result_of(fix, run))
        finally:
            proved = sum(result["verdict"] == "green" for result in results)
            if results:
                proving.show_results(self.screen, results)
            if results and self.as_json:
                print_json({"proved": proved, "total": len(results), "fixes": results})
        return proved == len(results)

    def compare(self, contestants: list[ReplayContestant]) -> bool:
        """Have every contestant try every fix. Returns whether each fix was solved by one of them."""
        results: list[Json] = []
        try:
            for result in self._attempts(contestants):
                results.append(result)
        finally:
            totals = contest.totals_of(contestants, results)
            if results:
                contest.show_results(self.screen, results, totals)
            if results and self.as_json:
                print_json({"totals": totals, "attempts": results})
        solved = {result["commit"] for result in results if result["outcome"] == "solved"}
        return len(solved) == len(self.fixes)

    def _attempts(self, contestants: list[ReplayContestant]) -> Iterator[Json]:
        """Make each attempt, and yield its result.

        The oldest fix is first, as an agent may have only earlier caches.
        """
        agents = dict.fromkeys(contestant.agent for contestant in contestants)
        credentials = {agent: lend_credential(agent, self.screen) for agent in agents}
        able = [*contestants]
        for number, fix in enumerate(reversed(self.fixes), 1):
            for contestant in [*able]:
                order = RunOrder(
                    errand=Errand(kind="solve", fix=fix.commit),
                    agent=contestant.agent,
                    agent_args=[contestant.command] if contestant.command else None,
                    model=contestant.model,
                )
                label = f"{number}/{len(self.fixes)} {fix.commit[:7]} {contestant.model or contestant.agent}"
                result = contest.result_of(fix, contestant, self._run(fix, order, credentials[contestant.agent], label))
                yield result
                if result["errorCode"] in contest.LASTING_FAILURES:
                    able.remove(contestant)
                if result["outcome"] == "ungraded":
                    break

    def _run(self, fix: Fix, order: RunOrder, credentials: AgentCredentials | None, label: str) -> Json:
        """Carry out `order` on the fix's parent commit. Returns the finished errand."""
        request = RunRequest(
            title=fix.subject[:MAX_TITLE_CHARS],
            description=fix.message.partition("\n")[2].strip()[:MAX_DESCRIPTION_CHARS],
            order=order.model_copy(update={"checkout": self.checkout.model_copy(update={"commit": fix.parent})}),
            credentials=credentials,
        )
        if self.verbose:
            self.screen.clipped((f"{label}  ", "accent"), (fix.subject, "bold"))
        elif not self.screen.live:  # with no status row, a job's log would be silent for minutes
            Screen(sys.stderr, optional=True).line(f"{label}  {fix.subject}")
        return run_errand(self.host, request, errand_progress(self.screen, label, verbose=self.verbose))
