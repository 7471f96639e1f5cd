"""A proof as a commit status, which a branch rule can require. Only a commit that may be merged on it passes."""

from dataclasses import dataclass
from typing import Literal

from brevi.protocol.work.runs import Run
from brevi.rules.lifecycle import approvals


@dataclass(frozen=True)
class CommitStatus:
    """What a forge shows beside one commit, under the name `ci.PROOF_CHECK`."""

    commit: str
    state: Literal["success", "pending", "failure"]
    description: str  # plain ASCII, within GitHub's 140 characters, and with none of the agent's words


def proof_status(run: Run) -> CommitStatus | None:
    """The status of the commit that the run has pushed. None if its proof is of another commit, or shows nothing."""
    proof = run.proof
    if not (proof and run.result and proof.commit == run.result.commit):
        return None
    match proof.status:
        case "green":
            return CommitStatus(proof.commit, "success", "Verified: the checks pass in a fresh sandbox")
        case "weakened" if approvals.is_accepted(run):
            return CommitStatus(proof.commit, "success", "It weakens the checks, and a person accepted that")
        case "weakened":
            return CommitStatus(proof.commit, "pending", "It weakens the checks, and needs a person's approval")
        case "red":
            return CommitStatus(proof.commit, "failure", "The checks fail")
        case "unverified":
            # A missing status holds up a rule that requires it, and troubles nobody else. GitHub's "neutral" and
            # Gitea's "warning" would satisfy the rule, and "pending" would promise a verdict that never comes.
            return None
