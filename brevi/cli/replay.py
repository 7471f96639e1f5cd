"""brevi replay"""

import sys
from pathlib import Path

import click

from brevi.cli.checkout import inspect_checkout, repo_option
from brevi.cli.client import Host, Json
from brevi.cli.errands import errand_progress, run_errand
from brevi.cli.replaying import proofs
from brevi.cli.replaying.fixes import Fix, find_fixes
from brevi.cli.screen import print_json
from brevi.cli.watch import progress_screen
from brevi.protocol.errands import Errand
from brevi.protocol.tasks import Checkout, RunOrder, RunRequest


@click.command()
@click.argument("wanted", metavar="[N]", type=click.IntRange(1, 1000), default=5)
@repo_option
@click.option("-v", "--verbose", is_flag=True, help="Show each step as it happens.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON, progress to stderr.")
def replay(wanted: int, repo: Path, verbose: bool, as_json: bool) -> None:
    """Show whether brevi proves this repository's last N fixes (default 5).

    Each fix is applied to its parent commit and verified. Nothing is pushed, and the repository is not touched.

    Exits 0 when every fix is proved, 1 when one is not, 2 on bad input and 130 when interrupted.
    """
    checkout = inspect_checkout(repo)
    fixes = find_fixes(Path(checkout.path), checkout.commit, wanted)
    screen = progress_screen(as_json=as_json)
    results: list[Json] = []
    try:
        with Host() as host:
            for number, fix in enumerate(fixes, 1):
                label = f"{number}/{len(fixes)} {fix.commit[:7]}"
                run = run_errand(host, _request(checkout, fix), errand_progress(screen, label, verbose=verbose))
                results.append(proofs.result_of(fix, run))
    finally:
        if results:
            proofs.show_results(screen, results)
        if as_json and results:
            proved = sum(result["verdict"] == "green" for result in results)
            print_json({"proved": proved, "total": len(results), "fixes": results})
    sys.exit(0 if all(result["verdict"] == "green" for result in results) else 1)


def _request(checkout: Checkout, fix: Fix) -> RunRequest:
    order = RunOrder(
        checkout=checkout.model_copy(update={"commit": fix.parent}),
        errand=Errand(kind="replay", fix=fix.commit),
        agent="exec",
        agent_args=[proofs.patch_command(fix)],
    )
    return RunRequest(title=fix.subject[:1000], description=fix.message.partition("\n")[2].strip(), order=order)
