"""An agent's own words on a ticket or a pull request: its question, or how it ended a turn that changed nothing."""

import re
import textwrap

from brevi.protocol.work.runs import AgentQuestion, Run
from brevi.rules.pulls.defuse import defuse
from brevi.rules.pulls.markdown import code, paragraphs, without_hidden_parts
from brevi.rules.run_names import name_in_advice

REPLY_DAYS = 7  # for so long, the ticket of an agent that changed nothing is read for a reply
LINE_CHARS = 90  # a code block does not wrap by itself


def question_comment(run: Run, question: AgentQuestion) -> str:
    """The comment that asks a question. It is one of its own, since an edit to a comment notifies nobody."""
    name = name_in_advice(run.id, run.ticket.source, run.ticket.identifier)
    command = code(f'brevi steer {name} "YOUR ANSWER"')
    how = f"Reply here, or use {command}."
    return paragraphs(f"**brevi's agent has a question,** and waits for the answer. {how}", as_text(question.text))


def last_words_section(run: Run) -> str:
    """What an agent that changed nothing said. Empty for any other run."""
    if not run.last_words:
        return ""
    invitation = f"A reply here within {REPLY_DAYS} days gives it another try."
    return paragraphs("The agent's last words:", as_text(run.last_words), invitation)


def as_text(words: str) -> str:
    """The words as a code block that they cannot close, so that no link, image or markup in them takes effect."""
    lines = without_hidden_parts(words).splitlines()
    wrapped = (textwrap.fill(line, LINE_CHARS, break_long_words=False, break_on_hyphens=False) for line in lines)
    text = defuse("\n".join(wrapped), "commit")  # as plain text, since a bot takes no notice of the block
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
