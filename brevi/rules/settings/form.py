"""The settings as form fields. They are read off the config's own shape, so none can be left out."""

from typing import Any

from brevi.protocol.management.dashboard import FieldKind, FormField, SettingsForm
from brevi.protocol.settings.config import Config
from brevi.protocol.v1.scopes import SCOPES
from brevi.rules.agents import AGENTS
from brevi.rules.settings.marks import ANY_KEY, is_credential, is_write_only
from brevi.rules.settings.words import WORDS

Schema = dict[str, Any]

# Nor are credentials, which Connect saves.
NOT_IN_FORMS = {
    "configVersion",
    "repos.covers",
    "forges.kind",
    "repos.commits",
    "repos.train",
}
KINDS: dict[str, FieldKind] = {
    "string": "text",
    "integer": "number",
    "number": "number",
    "boolean": "switch",
    "array": "lines",
    "object": "variables",
}
SECRET_KINDS: dict[FieldKind, FieldKind] = {"text": "secret", "lines": "secrets", "variables": "secret-variables"}
SPECIAL_KINDS: dict[str, FieldKind] = {"tls": "tls", "instructions": "prose"}


def settings_form() -> SettingsForm:
    schema = Config.model_json_schema()
    sections: dict[str, Schema] = {"": {}}
    for name, spec in schema["properties"].items():
        if reference := spec.get("additionalProperties", spec).get("$ref"):
            sections[name] = schema["$defs"][reference.rpartition("/")[2]]["properties"]
        else:
            sections[""][name] = spec
    return SettingsForm(
        sections={name: _fields(name, specs) for name, specs in sections.items()},
        scopes=list(SCOPES),
        agent_connectors={name: agent.connector for name, agent in AGENTS.items() if agent.connector},
    )


def _fields(section: str, specs: Schema) -> list[FormField]:
    """A section's fields, in the order of WORDS. A setting that has no words yet comes last, under its own name."""
    paths = {f"{section}.{key}".lstrip("."): key for key in specs}
    ordered = [path for path in WORDS | paths if path in paths and path not in NOT_IN_FORMS]
    return [_field(path, paths[path], specs[paths[path]]) for path in ordered if not is_credential(_steps(path))]


def _steps(path: str) -> list[str]:
    """The path of a form's field in config.json, where a name comes after `forges` and after `repos`."""
    section, *rest = path.split(".")
    return [section, ANY_KEY, *rest] if section in ("forges", "repos") else [section, *rest]


def _field(path: str, key: str, spec: Schema) -> FormField:
    label, explanation = WORDS.get(path, (key, ""))
    main = spec.get("anyOf", [spec])[0]
    options = main.get("enum", [])
    kind = SPECIAL_KINDS.get(key) or ("choice" if options else KINDS[main["type"]])
    if is_write_only(_steps(path)):
        kind = SECRET_KINDS.get(kind, kind)
    default = spec.get("default")
    bounds = _bounds(main)
    return FormField(key=key, label=label, help=explanation, kind=kind, options=options, bounds=bounds, default=default)


def _bounds(spec: Schema) -> str:
    """The range of a number's schema, in words."""
    if "maximum" in spec:
        return f"{spec['minimum']} to {spec['maximum']}"
    if "exclusiveMinimum" in spec:
        return f"more than {spec['exclusiveMinimum']}"
    return f"{spec['minimum']} or more" if "minimum" in spec else ""
