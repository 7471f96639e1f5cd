"""What brevi writes about sub-tasks, in Markdown. The titles and descriptions are an agent's, so they stay text."""

from collections.abc import Sequence

from brevi.protocol.work.runs import Run
from brevi.protocol.work.splitting import MAX_DESCRIPTION_CHARS, ChecklistItem, SubTask
from brevi.rules.pulls.defuse import defuse
from brevi.rules.pulls.markdown import code, paragraphs, plain

_HEADINGS = {
    "completed": "brevi finished this: its last sub-task is done.",
    "cancelled": "brevi's run was cancelled, and its open sub-tasks with it.",
}
_UNDER_WAY = "brevi has split this into sub-tasks. It is complete when the last is merged."


def proposal_text(sub_tasks: Sequence[SubTask]) -> str:
    """All that an approval would create."""
    lines = []
    for number, sub_task in enumerate(sub_tasks, 1):
        after = f", after {', '.join(map(str, sub_task.after))}" if sub_task.after else ""
        description = plain(sub_task.description, MAX_DESCRIPTION_CHARS)
        lines.append(f"{number}. **{plain(sub_task.title)}** in {code(sub_task.repo)}{after}. {description}".rstrip())
    return paragraphs("Approving it creates these sub-tasks:", "\n".join(lines))


def checklist_comment(run: Run) -> str:
    """The status comment of a ticket that is split."""
    lines = []
    for number, item in enumerate(run.checklist or (), 1):
        box = "[x]" if item.state == "done" else "[ ]"
        facts = filter(None, [code(item.task_id), item.remark, item.pr_url])
        lines.append(f"- {box} {number}\\. {_name_of(item)}: {' · '.join(facts)}")
    return defuse(paragraphs(_HEADINGS.get(run.status, _UNDER_WAY), "\n".join(lines), f"Run {code(run.id)}."))


def links_for_pull(parent: Run, task_id: str) -> str:
    """Links from one sub-task's pull request to its ticket and to the others.

    No tracker closes a ticket for the words "Part of", so the first merge leaves it open.
    """
    ticket = parent.ticket
    name = f"[{plain(ticket.identifier)}]({ticket.url})" if ticket.url else code(ticket.identifier)
    lines = []
    for number, item in enumerate(parent.checklist or (), 1):
        where = "this one" if item.task_id == task_id else item.pr_url or "no pull request yet"
        lines.append(f"{number}. {_name_of(item)}: {where}")
    return defuse(paragraphs(f"Part of {name}, whose sub-tasks merge in this order:", "\n".join(lines)))


def _name_of(item: ChecklistItem) -> str:
    return f"{plain(item.title)} in {code(item.repo)}"
