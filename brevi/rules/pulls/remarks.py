"""What a comment on a pull request is for.

A request that goes unheard costs more than a needless round. So a comment asks for work unless all of it is known to be
something else: praise, a mention, or a command to another tool. The words are English; any others are a request.
"""

import re
from collections.abc import Collection

from brevi.rules.pulls.relay import unrelayed


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Bots that people give commands to, besides those whose names say what they are.
_BOTS = _set_of(
    """all-contributors amazon-q bors bugbot chatgpt-codex-connector claude claude-code codecov codex coderabbit
    coderabbitai copilot cubic-dev-ai cursor dependabot devin elasticmachine ellipsis-dev gemini gemini-cli
    gemini-code-assist gitlabduo googlebot graphite-app greptile greptileai jenkins jules meeseeksdev mergify mergifyio
    msftbot ofborg openhands pytorchbot pytorchmergebot renovate rust-timer rustbot sentry sourcery-ai"""
)
# The patterns are left for `re` to compile at their first use, as that would slow every host's start.
_BOT_NAME = r"(?:[-_]bot|robot|\[bot\]|-ci)$"

_MENTION = r"(?<![\w`])@([\w][\w./-]*\w(?:\[bot\])?|\w)"
_ABOUT_THE_BOT = r"'s\b|\s+(?:is|was|has|found|caught|flagged|makes|raise[sd]|says|said)\b"
_SLASH_COMMAND = r"[/!][a-z][\w-]*(?::\S*)?(?:\s.*)?"
_SENTENCE_WORD = r"\b(?:is|are|was|should|must|needs?|returns?|gives|fails|still|does|doesn't|has)\b"
_BARE_COMMAND = (
    r"bors:? (?:r[+=-]\S*|try|merge|retry|cancel|d[+=]\S*|delegate\S*).*|r[?+]\s*(?:@\S+)?"
    r"|(?:jenkins,? )?(?:ok to test|(?:re)?test this(?: please)?|retest|recheck|reverify)"
    r"|pre-commit\.ci (?:run|autofix)|(?:cursor|bugbot) (?:review|run)|buildkite test this"
)
_CALL_FOR_A_PERSON = (
    r"\b(?:(?:can|could|would) (?:one of )?you )?(?:please |mind )?(?:also )?"
    r"(?:(?:take|taking|have) a(?:nother)? (?:quick )?look(?: at this)?|(?:re-?)?review(?:ing)?(?: this)?(?: pr)?"
    r"|ptal|wdyt|(?:any )?thoughts|what do you think)"
    r"(?: please| too| as well| when you (?:get a chance|can|have (?:a moment|time)))*\s*\??"
    r"|\b(?:for (?:your )?(?:review|visibility|awareness|information|info)|heads[ -]up|ping(?:ing)?)\b"
)

_KIND_SIGNS = (
    r"[👍👌👏🙌🙏🎉🚀❤💯✅✔✨⭐🥳😀😃😄😊🙂😍🤩💪🚢👀🎊💚💙💜]|(?<!\w)\+1\b|\\o/|[:;]-?[)d](?!\w)|<3"
    r"|:(?:\+1|thumbsup|ok_hand|clap|raised_hands|pray|tada|rocket|heart|100|white_check_mark|sparkles|star|smiley?"
    r"|shipit|ship|eyes|muscle|heart_eyes):"
)
_KIND_PHRASES = (
    r"\b(?:ship it|well done|makes sense|no (?:further |more )?(?:comments|concerns|objections|problem|worries)"
    r"|fair enough|got it|(?:good|ready) to (?:go|merge)"
    r"|(?:i'll |will )merge(?: (?:it|this))?(?: (?:soon|shortly|now))?"
    r"|works for me|love (?:it|this)|i like (?:it|this|that))\b"
)
_KIND_WORDS = _set_of(
    """lgtm sgtm thanks thank thx ty cheers good great nice nicely awesome excellent perfect lovely beautiful brilliant
    amazing fantastic wonderful neat cool sweet fine ok okay approved approving ack acked agreed agree merging merged
    appreciated kudos congrats yay hooray wow cc fyi"""
)
# Words that ask for nothing beside a kind one. Negations, contrasts and most verbs are left out on purpose.
_FILLERS = _set_of(
    """a again all and catch changes cleanup contribution doing everyone everything folks for from hey hi i idea indeed
    is it it's job look looking looks lot many me much my now oh once one overall patch pr quick really review side so
    sounds stuff super that that's the this to updates very work you your"""
)
_VERB_AS_NOUN = r"\b(?:the|this|your|quick|nice|good|great) (?:fix|change|update)\b(?! (?:this|that|it)\b)"

_AGREEMENT = (
    r"\b(?:agreed?|(?:good|nice|great|fair|valid) (?:catch|point|find|call|suggestion)|makes sense"
    r"|(?:is|it's|that's) right|valid|legit|indeed|yes|yep|true)\b|\+1\b|👍|:thumbsup:"
)
_CONSENT = r"(?:ok|okay|fine|sgtm|sounds good|(?:that's|that is|it's|it is) (?:fine|ok|good))\b"
_DISMISSAL = (
    r"\b(?:false (?:positive|alarm)|won'?t ?fix"
    r"|(?:is|it's|that's|this is) (?:intentional|intended|deliberate|fine|wrong)"
    r"|^(?:intentional|intended|deliberate|no|nope|nah|wrong|incorrect|done|fixed|resolved|addressed)\s*(?:[.,!]|$)"
    r"|by design|on purpose|as intended|disagree|(?:don't|do not) agree|ignor(?:e|ing)|out of scope|hallucinat\w+"
    r"|not (?:an? )?(?:real )?(?:issue|bug|problem|concern|needed|necessary|relevant|applicable|true|valid)"
    r"|no need|(?:fixed|addressed|done) in|already (?:fixed|handled|done|covered))|👎|(?<!\w)-1\b"
)
_ORDER = r"\b(?:please|pls|but|instead|(?:can|could) you)\b"
_POINTS_AT_A_FINDING = (
    r"\b(?:bots?|above|findings?|(?:fix|address|apply|do|handle) (?:it|this|that|these|those|them|both|all))\b"
    r"|\b(?:address|fix|apply|resolve) (?:\w+ ){0,3}(?:comments?|feedback|suggestions?|review)\b|^please fix\W*$"
)
_FINDING = (
    r"\b(?:bugs?|should|must|consider|missing|incorrect(?:ly)?|vulnerab\w+|crash\w*|leaks?|critical|blocking|p[0-2]"
    r"|(?:potential|possible) \w+)\b|```suggestion"
)
_NO_FINDING = (
    r"(?m)\b(?:no|(?:didn't|did not) find any) (?:\w+ ){0,2}(?:issues|bugs|problems|comments|concerns|findings)\b"
    r"|comments posted: 0|^#+ (?:walkthrough|pull request overview|summary of changes)"
)


def asks_for_work(body: str, verdict: str | None = None, bots: Collection[str] = ()) -> bool:
    """Whether a person's remark is reason for a round. `bots` are the accounts that are known to be bots here."""
    if verdict in ("approved", "changes requested"):
        return verdict == "changes requested"
    words = _own_words(body)
    if not words:
        return True  # a bare quotation points at something
    paragraphs = [each for each in re.split(r"\n\s*\n", words) if not _commands_a_bot(each, bots)]
    lines = [line.strip() for paragraph in paragraphs for line in paragraph.splitlines()]
    return not _is_pleasantry(
        " ".join(line for line in lines if not (_is_command(line) or _commands_a_bot(line, bots)))
    )


def may_answer(body: str, bots: Collection[str] = ()) -> bool:
    """Whether a person's remark can be the answer to a question. A mere "OK" can, though it asks for nothing."""
    return asks_for_work(body, bots=bots) or agrees(body) or bool(re.match(_CONSENT, _own_words(body)))


def endorses(reply: str, bots: Collection[str] = ()) -> bool:
    """Whether a person's reply to a bot's finding wants it acted on."""
    return not dismisses(reply) and (agrees(reply) or asks_for_work(reply, bots=bots))


def dismisses(body: str) -> bool:
    """Whether a remark says that a finding is wrong or settled, and asks for nothing in its place."""
    words = _own_words(body)
    return bool(re.search(_DISMISSAL, words)) and not re.search(_ORDER, re.sub(r"\bplease (?=ignore)", "", words))


def agrees(body: str) -> bool:
    return bool(re.search(_AGREEMENT, _own_words(body)))


def points_at_a_finding(body: str) -> bool:
    """Whether a comment that is on no thread speaks of what was said before it, as "Agreed, please fix" does."""
    return body.startswith(">") or agrees(body) or bool(re.search(_POINTS_AT_A_FINDING, _own_words(body)))


def names(body: str, bot: str) -> bool:
    """Whether a comment names this bot. People write `coderabbitai[bot]` as CodeRabbit, and shorten longer names."""
    account = bot.lower().removesuffix("[bot]")
    spellings = {account, account.removesuffix("ai"), *(part for part in account.split("-") if part in _BOTS)}
    return not spellings.isdisjoint(re.findall(r"[\w-]+", _own_words(body)))


def reports_a_finding(body: str, verdict: str | None) -> bool:
    """Whether a bot's comment that is on no thread has something to mend. Most are summaries, posted at every push."""
    if verdict in ("approved", "changes requested"):
        return verdict == "changes requested"
    text = re.sub(r"(?s)<details.*?</details>", "", body.lower())
    return bool(re.search(_FINDING, text)) and not re.search(_NO_FINDING, text)


def _own_words(body: str) -> str:
    """The text in lower case, without what it quotes."""
    lines = [
        line
        for line in unrelayed(body).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").splitlines()
        if not line.lstrip().startswith(">")
    ]
    return "\n".join(lines).strip()


def _commands_a_bot(text: str, bots: Collection[str]) -> bool:
    """Whether the text is addressed to a bot, and does not merely speak of one."""
    mention = re.match(_MENTION, text)
    if mention is None or re.match(_ABOUT_THE_BOT, text[mention.end() :]):
        return False
    name = mention[1]
    is_known = name in _BOTS or any(name == bot.lower().removesuffix("[bot]") for bot in bots)
    return not name.startswith("brevi") and (is_known or bool(re.search(_BOT_NAME, name)))


def _is_command(line: str) -> bool:
    """Whether a line is a command such as `/retest`. One such as `/health returns 500` is a sentence."""
    if re.fullmatch(_SLASH_COMMAND, line):
        return not re.search(_SENTENCE_WORD, line)
    return bool(re.fullmatch(_BARE_COMMAND, line.rstrip(".!")))


def _is_pleasantry(text: str) -> bool:
    """Whether the text only praises, thanks, or calls on a person."""
    if re.search(_MENTION, text):
        text = re.sub(_MENTION, " ", re.sub(_CALL_FOR_A_PERSON, " cc ", text))
    text = re.sub(_KIND_PHRASES, " good ", re.sub(_KIND_SIGNS, " good ", text))
    text = re.sub(_VERB_AS_NOUN, lambda phrase: phrase[0].split()[0], text)
    # Anything but plain punctuation counts as a word, and so do a question mark and an emoji that is not known.
    words = set(re.findall(r"[\w']+|[^\w\s.,!:;()*_/&\u2013\u2014\-\ufe0f\u200d\U0001f3fb-\U0001f3ff]", text))
    return not words or (words <= _KIND_WORDS | _FILLERS and not words.isdisjoint(_KIND_WORDS))
