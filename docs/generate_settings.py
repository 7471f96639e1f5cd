"""Writes settings.md from the config's models. With --check, fails if that page is out of date."""

import json
import sys
from pathlib import Path

from brevi.protocol.management.dashboard import FormField
from brevi.rules.settings.form import settings_form
from brevi.rules.settings.patch import RESTART_SETTINGS

PAGE = Path(__file__).with_name("settings.md")
HEAD = """\
<!-- Written by scripts/types from brevi/protocol/settings/config.py and brevi/rules/settings/words.py. -->

# Settings

These are the settings of `config.json`, each with any default and range in brackets, but for those that
[`brevi connect`](connect.md) saves. A repository may have its own `commits` and `train.enabled`.
[Configuration](configuration.md) says how to change them. One marked † takes effect when the host restarts.
"""
TITLES = {"": "Top level", "repos": "`repos.<key>`", "forges": "`forges.<name>`"}
# Text needs no mention, and the default of a number or a switch shows its kind.
KINDS = {
    "lines": "list",
    "secret": "secret",
    "secrets": "secret list",
    "variables": "object",
    "secret-variables": "secret object",
    "tls": 'or `off`, or `{"certFile": …, "keyFile": …}`',
}


def values_of(field: FormField) -> str:
    """A setting's default, and what else it may be."""
    default = "" if field.default in (None, "") else f"`{json.dumps(field.default)}`"
    others = ", ".join(f"`{option}`" for option in field.options if option != field.default)
    allowed = KINDS.get(field.kind) or (f"or {others}" if others else field.bounds)
    return "; ".join(filter(None, [default, allowed]))


def meaning_of(field: FormField) -> str:
    """A setting's label and help. A label that only spells out the key is left out."""
    only_spells_the_key = all(word in field.key.lower() for word in field.label.lower().split())
    return field.help if only_spells_the_key else f"{field.label}. {field.help}".strip()


def entry(section: str, field: FormField) -> str:
    """One setting's line in its section's list."""
    line = f"- `{field.key}`"
    if (section, field.key) in RESTART_SETTINGS:
        line += "†"
    if values := values_of(field):
        line += f" ({values})"
    if meaning := meaning_of(field):
        line += ": " + meaning.replace("*", r"\*")
    return line


def page() -> str:
    lines = [HEAD]
    for section, fields in settings_form().sections.items():
        lines += [f"## {TITLES.get(section, f'`{section}`')}", "", *(entry(section, field) for field in fields), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/settings.md is out of date; run scripts/types and commit the result.")
