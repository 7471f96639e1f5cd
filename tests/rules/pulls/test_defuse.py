import pytest

from brevi.protocol.work.pull_records import Round
from brevi.protocol.worker.dispatch import Author
from brevi.rules.commits.conventions import Conventions
from brevi.rules.commits.messages import Wording
from brevi.rules.pulls.defuse import BREAK, defuse
from brevi.rules.pulls.text import follow_up_comment, pull_text, thread_answers, ticket_comment
from tests.rules.pulls.samples import HEAD, attempt, run_with

# In each sample, a ¦ stands where the text must be broken.
EVERYWHERE = [
    "This does not fix #¦2.",
    "CLOSES: acme/web#¦10, #¦11 and GH-¦12",
    "Implements issues #¦3 & !¦4",
    "**Resolved** [#¦5], reopens\n#¦6",
    "completes eng-¦7, T-1, ENG-¦8",
    "F¦ixes https://github.com/acme/web/issues/9",
    "c¦loses [the bug](https://linear.app/acme/issue/ENG-9/title)",
    "`fixes #¦2`\n\n```\ncloses #¦3\n```",
    "cc @¦alice, _@¦bob_ \\@¦eve &#64;¦mallory",
    "Ask [¦~accountid:5b10] or https://linear.app/acme/profiles¦/alice",
    "Done.\n¦/merge\n  ¦/assign me",
    "Tidy up [¦skip ci]",
    "See #2, prefix #3, a@b.test, /usr/bin and https://www.example.com/package/@scope/name",
    "fix: UTF-8 and SHA-256 in the fixture #4",
    "Fixes T-1",
]
IN_MARKDOWN = [
    "Use `@cache`, ``a ` @b``.\n\n```py\n@cache\n/usr/bin/env\n```\n\n    @indented\n\n- x\n  ~~~\n  @listed\n  ~~~",
    "\\`@¦alice`",
    "`one\n\n@¦alice`",
    "<div>\n```\n@¦alice\n```",
    "- x\n  ```\n@¦alice\n  ```",
    "| a | b |\n| - | - |\n| `x | @¦alice` |",
    "ENG-5 has more, under #install",
]


@pytest.mark.parametrize(
    ("place", "sample"),
    [
        *((place, sample) for sample in EVERYWHERE for place in ("markdown", "commit")),
        *(("markdown", sample) for sample in IN_MARKDOWN),
        ("commit", "Use `@¦cache`\n\nABC-5 #¦done #¦time 1h\n#include stays"),
        ("commit", "fix(@¦acme/cli): bump @¦types/node, for pat+ci@a.test and react@18"),
        ("title", "fix(@acme/cli): tell @¦acme/team"),
        ("title", "tell(@¦acme/team) now"),
        ("title", "T-1: like ENG-¦5, for `@¦alice`, in UTF-8"),
    ],
)
def test_each_trigger_is_broken_once_and_nothing_else_changes(place, sample):
    defused = defuse(sample.replace("¦", ""), place, own=["T-1"])
    assert defused.replace(BREAK, "¦") == sample
    assert defuse(defused, place, own=["T-1"]) == defused


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bump @types/node, and (@acme/ui@2.1).", "Bump `@types/node`, and (`@acme/ui@2.1`)."),
        ("Use @pytest.fixture or @lru_cache, @alice.", "Use `@pytest.fixture` or `@lru_cache`, @¦alice."),
        ("`npm i @types/node` adds @types/node", "`npm i @types/node` adds `@types/node`"),
        ("<div>\n@acme/team", "<div>\n@¦acme/team"),
        ("A stray ` before @acme/team and @bob`", "A stray ` before @acme/team and @bob`"),
        ("A stray ` before @acme/team", "A stray ` before @¦acme/team"),
    ],
)
def test_a_package_or_a_decorator_becomes_code_so_that_it_can_be_copied(text, expected):
    defused = defuse(text)
    assert defused.replace(BREAK, "¦") == expected
    assert defuse(defused) == defused


def test_a_carriage_return_hides_no_quick_action():
    assert defuse("Done.\r/close\r\n") == f"Done.\n{BREAK}/close\n"


def test_nothing_that_brevi_posts_carries_the_agents_triggers():
    words = "It does not fix #2, @alice\n/close"
    result = {"summary": f"{words}\n\n{words}", "commit": HEAD, "replies": [{"threadId": "t", "text": words}]}
    proof = {"status": "green", "commit": HEAD, "checks": [], "summary": words, "deletedTests": ["fix #2"]}
    run = run_with(result=result, proof=proof)
    pull = pull_text(run, fixes="Fixes #1", evidence=[], existing=None, keep_words=False)
    question = {"threadId": "t", "firstCommentId": 7, "lastRemarkId": "9"}
    [answer] = thread_answers(run, Round(number=1, head="older", questions=[question]))
    plan = ticket_comment(run_with(attempts=[attempt(None)], awaiting="plan", plan={"text": words}))
    for text in (pull.title, pull.body, follow_up_comment(run, []), answer.text, plan, ticket_comment(run)):
        assert "does not fix #2, @alice" in text.replace(BREAK, "")
        assert not [trigger for trigger in ("fix #2", "@alice", "\n/close") if trigger in text]
    assert "Fixes #1" in pull.body


@pytest.mark.parametrize(
    ("conventions", "written", "expected"),
    [
        (Conventions(), "fix(@acme/cli): bump @types/node", "fix(acme/cli): bump @¦types/node"),
        (Conventions(), "# fix(\0@acme/team): tidy", "# fix(acme/team): tidy"),
        (Conventions(lead="conventional"), "fix(@acme/a,@acme/b)!: tidy", "fix(acme/a,acme/b)!: tidy"),
        (Conventions(lead="conventional", scopes=("@acme/cli",)), "fix(@acme/cli): tidy", "fix(@acme/cli): tidy"),
        (Conventions(lead="conventional", scopes=("@acme/cli",)), "fix(@acme/team): tidy", "fix: tidy"),
    ],
)
def test_a_scope_keeps_its_sign_only_if_the_repositorys_linter_lists_it(conventions, written, expected):
    wording = Wording(conventions, "T-1", Author(name="Pat", email="pat@example.com"), headline="")
    message = wording.message(f"{written}\n\nfix(@acme/cli): again")
    assert message.replace(BREAK, "¦") == f"{expected}\n\nfix(@¦acme/cli): again"
    assert wording.message(message) == message
    assert defuse(wording.subject(written), "title").replace(BREAK, "¦") == expected
