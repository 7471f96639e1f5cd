"""A validator's complaint as a person would say it. None quotes the value, which may be a secret."""

from pydantic_core import ErrorDetails

_LEADS = {
    "Value error, ": "",
    "Input should be a valid integer": "must be a whole number",
    "Input should be a valid number": "must be a number",
    "Input should be a valid boolean": "must be true or false",
    "Input should be a valid string": "must be text",
    "Input should be greater than or equal to": "must be at least",
    "Input should be less than or equal to": "must be at most",
    "Input should be": "must be",
    "String should have at least 1 character": "must not be empty",
    "String should have": "must have",
    "List should have": "must have",
}
# By the start of the pattern that the text has to match.
_PATTERNS = {
    r"^[A-Za-z_][A-Za-z0-9_]*$": "may have only letters, digits and underscores, and not start with a digit",
    r"^[A-Za-z0-9][A-Za-z0-9._-]": "may have only letters, digits, dots, hyphens and underscores",
    r"^[A-Za-z0-9_.-]+$": "may have only letters, digits, dots, hyphens and underscores",
    r"^[^-\x00-\x20]": "must not be empty, start with a hyphen or hold a space",
    r"^[^-\x00]": "must not be empty or start with a hyphen",
    r"^[^\x00-\x1f": "must be one line",
    r"^([0-9a-f]{40}": "must be a commit's whole id",
    r"^[0-9a-f]{7,": "must be at least the first 7 characters of a commit's id",
    r"^[0-9]{4}-": "must be a time such as 2027-01-31T09:00:00Z",
}


def in_plain_words(problem: ErrorDetails) -> str:
    """What is wrong, as it reads after the name of the field."""
    if problem["type"] == "string_pattern_mismatch":
        pattern = str(problem.get("ctx", {}).get("pattern"))
        known = (words for start, words in _PATTERNS.items() if pattern.startswith(start))
        return next(known, "holds a character that it may not, or is too long")
    message = problem["msg"]
    for lead, words in _LEADS.items():
        if message.startswith(lead):
            rest = message.removeprefix(lead)
            return words + ("" if rest.startswith(", unable to") else rest)
    return message
