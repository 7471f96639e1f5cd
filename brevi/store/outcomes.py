"""The outcome columns of the `runs` table, counted."""

import json

from brevi.rules.stats import Tally
from brevi.store.store import Store

_TALLIES = """
    SELECT
        pr_repo, pr_model, count(*), sum(pr_state IS 'merged'), sum(pr_state IS 'closed'),
        count(pr_first_pass_green), sum(pr_first_pass_green IS 1), count(pr_edited), sum(pr_edited IS 1),
        count(pr_cost_usd), total(pr_cost_usd), group_concat(pr_seconds_to_merge)
    FROM runs INDEXED BY pull_outcomes WHERE pr_opened_at >= ? GROUP BY pr_repo, pr_model
"""


def tallies_since(store: Store, moment: str) -> list[Tally]:
    return [Tally._make([*row, json.loads(f"[{seconds or ''}]")]) for *row, seconds in store.query(_TALLIES, moment)]
