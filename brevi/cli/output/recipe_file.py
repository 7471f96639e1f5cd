"""A recipe as the brevi.toml that a person will read and edit."""

import tomli_w

from brevi.protocol.settings.config import Recipe

MAX_LINE_CHARS = 100

# key: (what it is for, an example). Tables are inline, so a key that is added below one stays at the top level.
_KEYS = {
    "tools": ("Toolchains to install where the worker lacks them.", '{ python = "3.12" }'),
    "setup": ("Installs dependencies. On the base commit it may reach the internet, and is cached.", '"make deps"'),
    "verify": ("Checks that must pass, run in a fresh sandbox on the delivered commit.", '["make lint", "make test"]'),
    "reports": ("JUnit files that the checks write, for a test runner that brevi cannot read.", '"build/junit/*.xml"'),
    "known_failures": ("Tests that may go on failing, if they fail on the base.", '["tests/test_net.py::test_get"]'),
    "start": ("Services to start in each sandbox.", '"redis-server --port 6379"'),
    "network": ("Hosts that the agent and the checks may reach, beyond those that set-up used.", '["example.com"]'),
    "env": ("Plain variables; never secrets.", '{ CI = "true" }'),
    "instructions": ("Added to every prompt.", '"Add a test for each fix."'),
}


def render_recipe(recipe: Recipe) -> str:
    """The text of brevi.toml: every key with what it is for.

    One that the recipe does not need is a commented example.
    """
    settings = render_settings(recipe)
    sections = [
        f"# {purpose}\n{settings.get(key, f'# {key} = {example}')}\n" for key, (purpose, example) in _KEYS.items()
    ]
    return "\n".join(sections)


def render_settings(recipe: Recipe) -> dict[str, str]:
    """The TOML of each key that the recipe sets.

    An empty `setup` is written too, or detection would fill it with something that was never run.
    """
    values: dict[str, object] = {key: value for key in _KEYS if (value := getattr(recipe, key))}
    values.setdefault("setup", [])
    covers = recipe.covers or {}
    values["verify"] = [{"run": run, "paths": covers[run]} if run in covers else run for run in recipe.verify or ()]
    return {key: _setting(key, values[key]) for key in _KEYS if key in values}


def _setting(key: str, value: object) -> str:
    if not isinstance(value, list):
        return f"{key} = {_inline(value)}"
    one_line = f"{key} = {_inline(value[0] if len(value) == 1 and isinstance(value[0], str) else value)}"
    if len(one_line) <= MAX_LINE_CHARS or len(value) == 1:
        return one_line
    return "\n".join([f"{key} = [", *(f"    {_inline(item)}," for item in value), "]"])


def _inline(value: object) -> str:
    """A value as TOML on one line. tomli-w quotes keys and strings, but writes no table or list that way."""
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        pairs = (tomli_w.dumps({name: 0}).removesuffix("0\n") + _inline(item) for name, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").removesuffix("\n")
