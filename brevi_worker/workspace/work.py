"""Every way in which a run's head and the agent's tree change. They are here together, as they must keep in step."""

from dataclasses import replace

from brevi_worker.sandbox.spec import SandboxSpec
from brevi_worker.workspace.journal import AgentTree, Journal, Rebase

TERMINAL_SUBJECT = "Keep the changes made in the terminal"


def move_head(journal: Journal, head: str) -> None:
    """Move the head to a commit whose files the tree lacks, so that the agent's next turn gets a new tree."""
    journal.work = replace(journal.work, head=head)


def rewrite_head(journal: Journal, head: str) -> None:
    """Put a cleaned commit in the head's place. A tree that held the old one counts as holding the new."""
    tree = journal.work.tree
    if tree and tree.holds == journal.head:
        tree = replace(tree, holds=head)
    journal.work = replace(journal.work, head=head, tree=tree)


def adopt_collected(journal: Journal, head: str) -> None:
    """Move the head to the commit that was made of the tree's files, which also ends any rebase."""
    assert journal.work.tree is not None
    tree = replace(journal.work.tree, holds=head, is_touched=False)
    journal.work = replace(journal.work, head=head, tree=tree, rebase=None)


def start_from_rebase(journal: Journal, head: str, unfinished: Rebase | None) -> None:
    """Move the head to where a follow-up starts. With conflicts, the rebase stays `unfinished` until a collection."""
    journal.work = replace(journal.work, head=head, rebased_head=head, rebase=unfinished)


def start_from_draft(journal: Journal, head: str, draft: Rebase) -> None:
    """Move the head to a scratch commit that is never pushed. The next collection puts a real one in its place."""
    journal.work = replace(journal.work, head=head, rebase=draft)


def set_tree(journal: Journal, tree: AgentTree | None) -> None:
    journal.work = replace(journal.work, tree=tree)


def lend_tree_to_agent(journal: Journal, spec: SandboxSpec, *, may_write: bool) -> None:
    """Note that an agent gets the tree, and in what sandbox."""
    tree = journal.work.tree
    assert tree is not None
    hosts = tuple(spec.egress.allowed) if spec.egress else ()
    tree = replace(tree, env=dict(spec.env), hosts=hosts, services=tuple(spec.services))
    set_tree(journal, replace(tree, is_touched=tree.is_touched or may_write))


def lend_tree_to_person(journal: Journal) -> None:
    """Note that a terminal opens in the tree, so that the run's next attempt keeps what is done there."""
    assert journal.work.tree is not None
    journal.work = replace(journal.work, tree=replace(journal.work.tree, is_touched=True), has_terminal_work=True)


def mark_tree_bundled(journal: Journal) -> None:
    """Note that all that the tree holds is in a bundle or on a remote."""
    if journal.work.tree:
        set_tree(journal, replace(journal.work.tree, is_touched=False))


def settle_terminal_work(journal: Journal) -> None:
    """Note that a person's edits need no more care: they are pushed, bundled, or about to be collected."""
    journal.work = replace(journal.work, has_terminal_work=False)
