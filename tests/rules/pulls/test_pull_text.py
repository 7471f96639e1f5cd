import pytest

from brevi.protocol.work.pull_records import Round
from brevi.rules.pulls.text import (
    MAX_SUMMARY_CHARS,
    MAX_TITLE_CHARS,
    PullText,
    pull_text,
    split_summary,
    thread_answers,
    ticket_comment,
)
from tests.rules.pulls.samples import HEAD, attempt, run_with

LONG = "x" * (MAX_TITLE_CHARS + 1)


def text_of(summary, existing=None, *, fixes="Fixes T-1", keep_words=False):
    run = run_with(result={"summary": summary})
    return pull_text(run, fixes=fixes, evidence=[], existing=existing, keep_words=keep_words)


@pytest.mark.parametrize(
    ("summary", "title", "rest"),
    [
        ("## Fix   dates\n\nThey were off.\n", "Fix dates", "They were off."),
        ("", "The ticket's title", ""),
        pytest.param(f"{LONG}\nMore.", LONG[:-2] + "…", f"{LONG}\nMore.", id="a long first line"),
    ],
)
def test_the_first_line_of_a_summary_is_the_title(summary, title, rest):
    assert split_summary(run_with(result={"summary": summary})) == (title, rest)


def test_a_summary_that_is_too_long_says_where_the_rest_is():
    _, rest = split_summary(run_with(result={"summary": "Title\n" + "y" * (2 * MAX_SUMMARY_CHARS)}))
    assert rest.startswith("_Shortened; run r1 has the whole summary._")
    assert rest.endswith("\n" + "y" * MAX_SUMMARY_CHARS + "…")


@pytest.mark.parametrize(
    ("edited_title", "edited_words", "keep_words", "title", "words"),
    [
        ("Old", "Old words.", False, "New", "New words."),
        ("Old", "Old\r\nwords.", False, "New", "New words."),  # a forge's editor changes the spacing
        ("Mine", "Old words.", False, "Mine", "New words."),
        ("Old", "My words.", False, "New", "My words."),
        ("Old", "Old words.", True, "Old", "Old words."),
    ],
)
def test_what_a_person_has_edited_survives_each_rewrite(edited_title, edited_words, keep_words, title, words):
    body = text_of("Old\nOld words.").body.replace("Old words.", edited_words)
    text = PullText(edited_title, f"My note.\n{body}")
    for _ in range(2):
        text = text_of("New\nNew words.", text, fixes="Fixes T-2", keep_words=keep_words)
        assert text.title == title
        assert text.body.startswith("My note.\n<!-- brevi:proof ")
        assert text.body.endswith(f"<!-- /brevi:proof -->\n\n{words}")
        assert text.body.count("Fixes T-") == text.body.count("Fixes T-2") == 1


@pytest.mark.parametrize(
    ("run", "start"),
    [
        ({}, "brevi finished this.\n\nBranch: `brevi/t-1`"),
        ({"prUrl": "https://forge.test/1"}, "brevi finished this.\n\nPull request: https://forge.test/1"),
        ({"attempts": [attempt(None)]}, "brevi is working on this."),
        ({"attempts": [attempt(None)], "awaiting": "plan", "plan": {"text": "1. Look"}}, "brevi has a plan"),
        ({"attempts": [attempt(None)], "awaiting": "change"}, "brevi has made a change that needs"),
        ({"attempts": [attempt("limit", error="No tokens")]}, "brevi is waiting: `No tokens`"),
        ({"attempts": [attempt("limit")], "status": "cancelled"}, "brevi's run was cancelled."),
        ({"attempts": [attempt("failed", error="Red")]}, "brevi could not finish this: `Red`"),
        (
            {"attempts": [attempt("completed"), attempt("cancelled", kind="follow-up")], "status": "cancelled"},
            "brevi finished this.",
        ),
    ],
)
def test_the_tickets_comment_says_how_the_run_stands(run, start):
    assert ticket_comment(run_with(**run)).startswith(start)


@pytest.mark.parametrize(
    ("run", "started_from", "key", "start"),
    [
        (
            {"result": {"commit": HEAD, "replies": [{"threadId": "t", "text": "Renamed."}]}},
            "older",
            "answer-9",
            f"brevi pushed {HEAD}.\n\nRenamed.",
        ),
        ({}, HEAD, "answer-9", "brevi changed nothing in this round.\n\nThe agent gave no answer"),
        ({"status": "failed", "error": "Red"}, HEAD, "answer-9-failed", "brevi could not settle this."),
    ],
)
def test_a_thread_is_told_what_became_of_its_round(run, started_from, key, start):
    question = {"threadId": "t", "firstCommentId": 7, "lastRemarkId": "9"}
    [post] = thread_answers(run_with(**run), Round(number=1, head=started_from, questions=[question]))
    assert post.key == key
    assert post.reply_to == 7
    assert post.text.startswith(start)
