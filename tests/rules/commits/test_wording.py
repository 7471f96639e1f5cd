"""From a repository's history, files and settings to the message that it gets."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.worker.dispatch import Author
from brevi.rules.commits.detection import PastCommit, detect_conventions
from brevi.rules.commits.messages import Wording

SIGN_OFF = "Signed-off-by: Pat <pat@example.com>"
CONVENTIONAL = {"package.json": '{"commitlint": {"extends": ["@commitlint/config-conventional"]}}'}
COMPUTED_SCOPES = {".commitlintrc.json": '{"extends": ["@commitlint/config-lerna-scopes"]}'}
SCRIPT = """
// 'scope-empty': [2, 'always'],
export default {
  extends: ['@commitlint/config-angular'],
  rules: {
    'type-enum': [RuleConfigSeverity.Error, 'always', ['feature', 'bug', /* 'chore' */ 'task']],
    'scope-enum': [2, 'always', [...packages, 'deps']],
    'scope-empty': [2, 'never'],
  },
};
"""
YAML = """\ufeffrules:\r
  type-enum:
    - 2
    - always
    - - fix  # of a bug
      - chore
  scope-enum: [2, always, [api]]
  subject-case: [2, always, sentence-case]
  trailer-exists: [2, always, "Signed-off-by:"]
"""


def wording(history=(), files=None, *, headline="", has_ticket_key=True, **chosen):
    past = [each if isinstance(each, PastCommit) else PastCommit("Pat", each, False) for each in history]
    contents = {path: text.encode() for path, text in (files or {}).items()}
    conventions = detect_conventions(CommitsConfig(**chosen), past, contents, has_ticket_key=has_ticket_key)
    return Wording(conventions, "ENG-7", Author(name="Pat", email="pat@example.com"), headline)


@pytest.mark.parametrize(
    ("repository", "written", "expected"),
    [
        ({"history": ["fix: a"] * 4}, "Tidy up.", "Tidy up."),
        ({"history": ["fix: a", "1.2.3", "Bump to v2.0"] * 5}, "Add dates.", "feat: add dates"),
        ({"history": ["fix(ui): A"] * 5}, "Feat(api)!: drop v1", "feat(api)!: Drop v1"),
        ({"history": ["Add a"] * 5 + [PastCommit("renovate[bot]", "chore: b", True)] * 20}, "fix: dates", "Dates"),
        ({"history": ["net/http: do a"] * 5, "headline": "os: add b"}, "Fix the checks", "os: fix the checks"),
        ({"history": ["✨ Do a"] * 5, "headline": ":bug: Mend b"}, "Fix the checks", ":bug: Fix the checks"),
        ({"history": ["[Fix] `parse`: do a"] * 5, "headline": "[New] add b"}, "Fix it", "[New] Fix it"),
        ({"history": ["fix(cli): a"] * 5, "files": COMPUTED_SCOPES}, "fix(guess): b", "fix: b"),
        ({"history": ["fix(cli): a"] * 5, "files": COMPUTED_SCOPES}, "fix(cli): b", "fix(cli): b"),
        ({"files": {".gitlint": ""}}, "Tidy up!", "Tidy up\n\nThis is part of the work on ENG-7."),
        ({"history": ["[WEB-1] Do a"] * 5}, "ENG-7: Tidy up", "[ENG-7] Tidy up"),
        ({"history": ["WEB-1: Do a"] * 5, "has_ticket_key": False}, "Tidy up", "Tidy up"),
        ({"history": [PastCommit("Pat", "Do a", True)] * 5}, "Do b\n\nRefs: 1", f"Do b\n\nRefs: 1\n{SIGN_OFF}"),
        ({"files": CONVENTIONAL}, "API keys expire", "chore: `API` keys expire"),
        ({"files": CONVENTIONAL}, "ci(a): save fix(b): c", "ci(a): save fix(b), c"),
        ({"files": CONVENTIONAL}, "Add #5, @al", "feat: add #5, @\u200bal"),
        ({"files": {"commitlint.config.ts": SCRIPT}, "headline": "bug(ui): a"}, "task!: B it", "task(ui): b it"),
        ({"files": {".commitlintrc": YAML}}, "feat(web): do it", f"chore: Do it\n\n{SIGN_OFF}"),
        (
            {"files": {".gitlint": "[general]\ncontrib=CT1\n\n[title-max-length]\nline-length=24\n"}},
            "Fix the dates of last year",
            "fix: fix the dates of…\n\nfix the dates of last year",
        ),
        ({"files": {"package.json": "{", ".pre-commit-config.yaml": "- id: ruff"}}, "Tidy up", "Tidy up"),
        ({"files": CONVENTIONAL | {"DCO": ""}, "subject": "plain", "sign_off": "never"}, "Tidy up", "Tidy up"),
        ({"subject": "conventional", "sign_off": "always"}, "Tidy up", f"chore: tidy up\n\n{SIGN_OFF}"),
        ({"subject": "{subject} ({ticket})"}, "Fix", "Fix (ENG-7)"),
    ],
)
def test_a_message_takes_the_repositorys_form_and_then_keeps_it(repository, written, expected):
    message = wording(**repository).message
    assert message(written) == expected
    assert message(expected) == expected


WORDS = ["fix", "fix:", "Add", "API", "#2", "ENG-8", "@al", "/close", ".", "\n", "\n\n", "x" * 45, "y" * 120, SIGN_OFF]


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=25).map(" ".join))
def test_any_message_ends_within_the_limits_and_is_then_left_alone(text):
    message = wording(files=CONVENTIONAL, sign_off="always").message
    final = message(text)
    assert message(final) == final
    assert max(map(len, final.split("\n"))) <= 100
    assert final.endswith(f"\n{SIGN_OFF}")


@pytest.mark.parametrize(
    "setting",
    [
        *({"branch_prefix": prefix} for prefix in ("", "bots", "-x/", "a..b/", "a b/", "a//", "x.lock/", "refs/x/")),
        *({"subject": style} for style in ("angular", "{ticket}", "{tiket} {subject}", "a\n{subject}")),
    ],
)
def test_a_setting_that_would_spoil_a_push_is_refused(setting):
    with pytest.raises(ValidationError):
        CommitsConfig(**setting)
