"""brevi stats"""

from collections.abc import Callable

import click

from brevi.cli.host.client import Host, route
from brevi.cli.output.screen import Screen, StyledText, json_option, print_json
from brevi.cli.output.words import count, dollars, duration
from brevi.protocol.documents import Json

FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "PRs": ("pull_requests", "{:,}".format),
    "open": ("open", "{:,}".format),
    "merged": ("merge_rate", "{:.0%}".format),
    "first pass": ("first_pass_green_rate", "{:.0%}".format),
    "edited": ("edited_rate", "{:.0%}".format),
    "to merge": ("median_seconds_to_merge", duration),
    "cost": ("cost_per_merged_usd", dollars),
}
LEGEND = (
    "MERGED is of those merged or closed. FIRST PASS: green with no fix. EDITED: someone else pushed before the merge. "
    "TO MERGE is the median, and COST the mean of a merged one."
)


@click.command()
@click.option("--days", type=click.IntRange(1, 3660), default=90, show_default=True, help="How far back to go.")
@json_option
def stats(days: int, as_json: bool) -> None:
    """Show what became of brevi's pull requests, by repository and by model."""
    with Host() as host:
        report = host.get(route("/api/v1/stats", days=days))
    if as_json:
        print_json(report)
        return
    screen = Screen()
    if not report["total"]["pull_requests"]:
        screen.line(f"brevi opened no pull request in the last {count(days, 'day')}.")
        return
    total = [_row(("total", "bold"), report["total"])] if len(report["repos"]) > 1 else []
    for kind, last in (("repo", total), ("model", [])):
        rows = [_row(each["name"] or "(none)", each) for each in report[f"{kind}s"]]
        screen.table([*FIGURES, kind], rows + last, spare=["open", "edited"])
        screen.line()
    screen.paragraph("", LEGEND, "dim")


def _row(name: StyledText, outcomes: Json) -> list[StyledText]:
    return [*("-" if outcomes[field] is None else show(outcomes[field]) for field, show in FIGURES.values()), name]
