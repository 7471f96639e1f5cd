"""What the journal remembers of the working tree that the agent edits."""

from pydantic import Field

from brevi.protocol.base import Shape
from brevi_worker.git.sources import Part


class AgentTree(Shape):
    """The agent's working tree, once it is checked out and set up."""

    parts: list[Part]
    holds: str  # the commit whose files it had when last collected
    base: str | None = None  # the run's, when the tree was made
    after_setup: str | None = None  # only in journals of the first release: set-up's changes, as a commit
    submodule_edits: str = ""  # those that set-up made
    submodule_files: list[str] = Field(default_factory=list)  # likewise
    setup_failure: str = ""  # for the prompt
    is_touched: bool = False  # an agent has had it since it was last collected or bundled
    is_stale: bool = False  # left by an earlier attempt, and not fit for this one's agent

    # The agent's last sandbox, for a terminal to have the same.
    env: dict[str, str] = Field(default_factory=dict)
    hosts: list[str] = Field(default_factory=list)
    services: list[str] = Field(default_factory=list)
