"""What brevi tells a pull request's readers after a round, beside its summary."""

from brevi.protocol.pull_records import Post, Question, Round
from brevi.protocol.runs import Run
from brevi.rules.pulls.markdown import code


def thread_answers(run: Run, ended: Round) -> list[Post]:
    return [_answer(run, ended, question) for question in ended.questions]


def giving_up(run: Run, rounds: int, reason: str) -> Post:
    command = code(f"brevi autopilot {run.ticket.identifier} on")
    text = f"**brevi's autopilot has stopped.** {reason}\n\nThis needs a person now. {command} lets it try again."
    return Post(key=f"gave-up-{rounds}", text=text)


def _answer(run: Run, ended: Round, question: Question) -> Post:
    key, result = f"answer-{question.last_remark_id}", run.result
    if run.status != "completed" or not (result and result.commit):
        text = f"brevi could not settle this. Its round failed: {code(run.error or 'no reason given')}"
        return Post(key=f"{key}-failed", text=text, reply_to=question.first_comment_id)
    said = next((reply.text.strip() for reply in result.replies or () if reply.thread_id == question.thread_id), "")
    # brevi's own line comes first, where the agent's words cannot hide it.
    fact = "brevi changed nothing in this round." if result.commit == ended.head else f"brevi pushed {result.commit}."
    text = f"{fact}\n\n{said or 'The agent gave no answer for this thread, so it may not have been addressed.'}"
    return Post(key=key, text=text, reply_to=question.first_comment_id)
