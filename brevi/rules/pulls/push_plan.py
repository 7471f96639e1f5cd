"""Whether the commits that a run would make can meet a repository's rules, and which setting mends it if not."""

from dataclasses import dataclass, replace
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from brevi.protocol.settings.commits import CommitsConfig
from brevi.protocol.worker.dispatch import Author
from brevi.rules.pulls.push_rules import PatternRule, PushRules, Subject
from brevi.rules.remotes import branch_for

# The agent's words are not known yet, so a rule counts as met if any of these would meet it.
_DESCRIPTIONS = ("Handle an empty form", "handle an empty form", "Handle an empty form.")
_BODIES = ("", "\n\nThe form could be sent with nothing in it, which the server then refused.")
_CONVENTIONAL_LEADS = ("fix: ", "fix(form): ", "feat: ", "feat(form): ")
_DETECTED_LEADS = ("form: ", "web/form: ", "\N{BUG} ", ":bug: ")  # which `auto` takes from a history that has them
_NO_RULES = PushRules()
_VERBS = {"starts_with": "start with", "ends_with": "end with", "contains": "contain", "regex": "match"}


@dataclass(frozen=True)
class PushPlan:
    """What is known of a run's commits before its agent starts."""

    commits: CommitsConfig
    ticket: str | None  # its identifier. With none, rules that a ticket's name could meet are given the benefit
    author: Author | None = None
    git_signs: bool = False  # the operator's git signs every commit
    has_branch: bool = False  # it has pushed before, so the branch's name is settled
    app_author: Author | None = None  # of the App as which brevi acts on the forge

    @property
    def is_by_app(self) -> bool:
        """An App's commits are its own unless they are signed: a forge verifies a signature only as its signer's."""
        return self.app_author is not None and not self.signs

    @property
    def commit_author(self) -> Author | None:
        return self.app_author if self.is_by_app else self.author

    @property
    def signs(self) -> bool:
        commits = self.commits
        return commits.sign == "always" or (commits.sign == "auto" and bool(self.git_signs or commits.signing_key))

    @property
    def tickets(self) -> list[str]:
        return [self.ticket] if self.ticket else ["T-1", "ENG-123"]


def settled(plan: PushPlan, rules: PushRules) -> CommitsConfig:
    """The plan's settings, with each `auto` that the rules decide replaced by what they ask for."""
    commits = plan.commits
    if rules.needs_sign_off and commits.sign_off == "auto":
        commits = commits.replace(sign_off="always")
    if not rules.patterns:
        return commits
    choices = [commits]
    if commits.subject == "auto":
        choices.append(commits.replace(subject="conventional"))
        choices.append(commits.replace(subject="{ticket}: {subject}"))
        choices.append(commits.replace(subject="[{ticket}] {subject}"))
    if commits.sign_off == "auto":
        choices += [choice.replace(sign_off="always") for choice in choices]
    return next((each for each in choices if _can_word(replace(plan, commits=each), rules)), commits)


def unmet_rules(plan: PushPlan, rules: PushRules, remote: str) -> list[str]:
    """A sentence for each rule that would refuse the plan's commits, with the setting that mends it."""
    if rules == _NO_RULES:
        return []
    plan = replace(plan, commits=settled(plan, rules))
    prefix = plan.commits.branch_prefix
    unmet = []
    if rules.needs_signatures and not plan.signs:
        unmet.append(f"{remote} takes only signed commits; set commits.sign to always, and commits.signingKey.")
    if rules.needs_sign_off and plan.commits.sign_off == "never":
        unmet.append(f"{remote} takes only commits that are signed off; set commits.signOff to always.")
    if rules.is_locked and not plan.has_branch:
        unmet.append(f"{remote} lets this account push no branch named {prefix}*; change commits.branchPrefix.")
    branches = [] if plan.has_branch else [branch_for(ticket, prefix) for ticket in plan.tickets]
    if demands := _broken(rules, ("branch",), branches):
        unmet.append(f"In {remote}, a branch's name {demands}, unlike {branches[0]}; change commits.branchPrefix.")
    author = plan.commit_author
    if demands := _broken(rules, ("author_email", "committer_email"), [author.email] if author else []):
        fix = "let the App bypass that" if plan.is_by_app else "set git's user.email on the host, and restart brevi"
        unmet.append(f"In {remote}, a commit's address {demands}; {fix}.")
    if not _can_word(plan, rules):
        demands = " and ".join(_demand(rule) for rule in rules.patterns if rule.subject == "message")
        unmet.append(f"In {remote}, a commit's message {demands}; {_advice_on_wording(plan, rules)}.")
    return unmet


def _advice_on_wording(plan: PushPlan, rules: PushRules) -> str:
    """The settings that would do, if any of the usual ones would."""
    for relaxed in ({"sign_off": "auto"}, {"subject": "auto"}, {"sign_off": "auto", "subject": "auto"}):
        commits = settled(replace(plan, commits=plan.commits.replace(**relaxed)), rules)
        if _can_word(replace(plan, commits=commits), rules):
            changes = [f"commits.subject to {commits.subject}"] if "subject" in relaxed else []
            changes += [f"commits.signOff to {commits.sign_off}"] if "sign_off" in relaxed else []
            return "set " + " and ".join(changes)
    return "set commits.subject to a template that does, such as `web: {subject}`"


def _can_word(plan: PushPlan, rules: PushRules) -> bool:
    """Whether some message in the plan's style meets every rule on messages."""
    if not any(rule.subject == "message" for rule in rules.patterns):
        return True
    style = plan.commits.subject
    leads = {"auto": ("", *_DETECTED_LEADS), "plain": ("",), "conventional": _CONVENTIONAL_LEADS}
    templates = [f"{lead}{{subject}}" for lead in leads[style]] if style in leads else [style]
    author = plan.commit_author or Author(name="A Person", email="person@example.com")
    ending = f"\n\nSigned-off-by: {author.name} <{author.email}>" if plan.commits.sign_off == "always" else ""
    messages = [
        template.format(subject=description, ticket=ticket) + body + ending
        for template in templates
        for description in _DESCRIPTIONS
        for ticket in plan.tickets
        for body in _BODIES
    ]
    return not _broken(rules, ("message",), messages)


def _broken(rules: PushRules, subjects: tuple[Subject, ...], texts: list[str]) -> str:
    """What the rules on these subjects demand, unless one of the texts meets them all. Empty then, or with no texts."""
    binding = [rule for rule in rules.patterns if rule.subject in subjects]
    if not texts or any(all(_meets(text, rule) for rule in binding) for text in texts):
        return ""
    return " and ".join(dict.fromkeys(_demand(rule) for rule in binding if not _meets(texts[0], rule)))


def _demand(rule: PatternRule) -> str:
    return f"must {'not ' if rule.is_negated else ''}{_VERBS[rule.operator]} `{rule.pattern}`"


def _meets(text: str, rule: PatternRule) -> bool:
    match rule.operator:
        case "starts_with":
            matches = text.startswith(rule.pattern)
        case "ends_with":
            matches = text.endswith(rule.pattern)
        case "contains":
            matches = rule.pattern in text
        case "regex":
            matcher = _matcher(rule.pattern)
            if matcher is None:
                return True  # the forge will judge what brevi cannot read
            matches = matcher.isinstance_python(text)
    return matches != rule.is_negated


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> SchemaValidator | None:
    """Forges use RE2. Like it, and unlike Python's, pydantic's engine knows POSIX classes and never backtracks."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        return None
