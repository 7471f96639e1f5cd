"""An agent's question, and the message that answers it.

The answer is steering that quotes the question, so it stands alone: an agent on another worker, or one whose
conversation retention has cleared away, is told both.
"""

from textwrap import indent

from brevi.protocol.work.runs import AgentQuestion

NO_ANSWER = "Nobody will say more than the ticket now does. Make a sensible choice, and say so in the summary."


def with_question(question: AgentQuestion, answer: str) -> str:
    """The steering that gives this answer to the question."""
    quoted = indent(question.text, "> ", lambda _line: True)
    return f"The agent asked:\n\n{quoted}\n\nThe answer:\n\n{answer}"
