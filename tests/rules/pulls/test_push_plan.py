import pytest

from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.worker.dispatch import Author
from brevi.rules.pulls.push_plan import PushPlan, settled, unmet_rules
from brevi.rules.pulls.push_rules import PatternRule, PushRules

SIGNED = PushRules(needs_signatures=True)


def pattern(subject, text, operator="regex", *, is_negated=False):
    return PushRules(patterns=(PatternRule(subject, operator, text, is_negated),))


CONVENTIONAL = pattern("message", r"^(feat|fix|chore)(\([[:alnum:]-]+\))?!?: \w")
SIGNED_OFF = pattern("message", "Signed-off-by:", "contains")


def plan(commits=None, **fields):
    author = Author(name="Ann", email="ann@home.test")
    return PushPlan(CommitsConfig.model_validate(commits or {}), "ENG-7", author, **fields)


@pytest.mark.parametrize(
    ("rules", "commits", "advice", "mended"),
    [
        (SIGNED, {}, "commits.sign to always", {"sign": "always"}),
        (SIGNED, {"sign": "never", "signingKey": "~/key"}, "commits.sign to always", {"signingKey": "~/key"}),
        (PushRules(needs_sign_off=True), {"signOff": "never"}, "commits.signOff to always", {}),
        (SIGNED_OFF, {"signOff": "never"}, "; set commits.signOff to always.", {"signOff": "always"}),
        (CONVENTIONAL, {"subject": "plain"}, "; set commits.subject to conventional.", {"subject": "conventional"}),
        (pattern("message", r"^ENG-\d+ / "), {}, "a template", {"subject": "{ticket} / {subject}"}),
        (pattern("branch", "feature/", "starts_with"), {}, "unlike brevi/eng-7", {"branchPrefix": "feature/"}),
        (pattern("branch", "^brevi", is_negated=True), {}, "must not match `^brevi`", {"branchPrefix": "bots/"}),
    ],
)
def test_a_rule_that_the_settings_break_names_the_setting_that_mends_it(rules, commits, advice, mended):
    [unmet] = unmet_rules(plan(commits), rules, "acme/web")
    assert advice in unmet
    assert unmet_rules(plan(mended), rules, "acme/web") == []


def test_the_operators_git_counts():
    assert unmet_rules(plan(git_signs=True), SIGNED, "acme/web") == []
    [unmet] = unmet_rules(plan(), pattern("author_email", "@acme.test", "ends_with"), "acme/web")
    assert "user.email" in unmet


def test_auto_becomes_what_the_rules_ask_for():
    commits = settled(plan(), PushRules(patterns=CONVENTIONAL.patterns + SIGNED_OFF.patterns))
    assert commits.subject == "conventional"
    assert commits.sign_off == "always"
    assert settled(plan(), pattern("message", r"\A\[[A-Z]+-\d+\] ")).subject == "[{ticket}] {subject}"
    assert settled(plan(), pattern("message", "WIP", "contains", is_negated=True)) == CommitsConfig()


@pytest.mark.parametrize("text", ["(unclosed", r"^(\w+ ?)+\.$"])
def test_a_pattern_that_is_unreadable_or_would_backtrack_holds_nothing(text):
    assert unmet_rules(plan(), pattern("message", text), "acme/web") == []


def test_a_branch_that_exists_keeps_its_name():
    assert unmet_rules(plan(has_branch=True), pattern("branch", "^feature/"), "acme/web") == []
