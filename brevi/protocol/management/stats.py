"""What became of brevi's pull requests."""

from pydantic import Field

from brevi.protocol.v1.entity import Answer


class Outcomes(Answer):
    """How a group of pull requests fared. A rate is from 0 to 1, and a figure is null while it has no data."""

    name: str | None = Field(description="The repository or the model. Null for the total, and for no model.")
    pull_requests: int
    open: int
    merged: int
    closed: int = Field(description="Without a merge.")
    merge_rate: float | None = Field(description="Of those that were merged or closed.")
    first_pass_green_rate: float | None = Field(
        description="Of those with checks: passed the first verification, and CI did not fail on the first delivery."
    )
    edited_rate: float | None = Field(description="Of the merged ones: someone else pushed to the branch.")
    median_seconds_to_merge: float | None = Field(description="From the opening of the pull request.")
    cost_per_merged_usd: float | None = Field(description="The mean, with every attempt and follow-up.")


class Stats(Answer):
    """How pull requests fared: in all, by repository and by model."""

    days: int = Field(description="It covers the pull requests opened in this many days.")
    total: Outcomes
    repos: list[Outcomes]
    models: list[Outcomes] = Field(description="A pull request counts for the model that wrote the most tokens.")
