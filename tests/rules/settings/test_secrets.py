"""Every text setting is filled with a value of its own, and then looked for. Nothing here reads the marks."""

import json
import re
from functools import reduce

import pytest

from brevi.protocol.errors import InvalidError
from brevi.protocol.settings.config import AgentConfig, Config
from brevi.protocol.worker.dispatch import GitAccess, RunConfig
from brevi.rules.settings.form import settings_form
from brevi.rules.settings.patch import patched
from brevi.rules.settings.secrets import fingerprints_of, run_secrets, withheld_from
from brevi.rules.settings.view import redacted

SOUNDS_SECRET = re.compile(r"key|token|secret|passw|passphrase|auth|credential|private|cookie|login|header|urls$", re.I)
# A setting that sounds like a credential must be hidden, unless it is vouched for here.
HARMLESS = {
    "commits.signingKey",
    "repos.NAME.commits.signingKey",
    "linear.teamKeys",
    "linear.tokenExpiresAt",
    "github.tokenExpiresAt",
    "sandbox.privateHosts",
    "fleet.tls.keyFile",
    "api.tls.keyFile",
    "team.tls.keyFile",
}
SCHEMA = Config.model_json_schema()


def canary(path):
    return f"https://canary.test/{'/'.join(path)}/end"  # a URL suits every text setting


def filled(spec, path=()):
    """A value for this part of the schema with a canary in each place that takes text, or None if there is none."""
    if path[-2:] in (("commits", "subject"), ("commits", "branchPrefix"), ("team", "url"), ("notify", "digestAt")):
        return None  # these take no URL
    if "$ref" in spec:
        return filled(SCHEMA["$defs"][spec["$ref"].rpartition("/")[2]], path)
    if choices := spec.get("anyOf") or spec.get("oneOf"):
        return next(filter(None, (filled(choice, path) for choice in choices)), None)
    if "properties" in spec:
        return {key: value for key, inner in spec["properties"].items() if (value := filled(inner, (*path, key)))}
    if spec.get("type") == "object":
        inner = spec.get("additionalProperties") or next(iter(spec["patternProperties"].values()))
        name = "name" if path == ("forges",) else "NAME"
        return {name: filled(inner, (*path, name))}
    if spec.get("type") == "array":
        return [filled(spec["items"], path)]
    return canary(path) if spec.get("type") == "string" and not spec.keys() & {"enum", "const"} else None


DOCUMENT = filled(SCHEMA)
CONFIG = Config.model_validate(DOCUMENT)
PATHS = [found.split("/") for found in re.findall(r"canary\.test/([\w/]+)/end", json.dumps(DOCUMENT))]
SECRETS = [path for path in PATHS if SOUNDS_SECRET.search(".".join(path)) and ".".join(path) not in HARMLESS]
HOST_SECRETS = [path for path in SECRETS if path[0] != "repos"]


def test_exactly_the_credentials_are_hidden():
    shown = json.dumps(redacted(CONFIG))
    assert ["github", "token"] in SECRETS
    assert [path for path in PATHS if canary(path) not in shown] == SECRETS


def test_each_is_masked_in_logs_and_fingerprinted_for_a_worker_that_lacks_it():
    assert sorted(run_secrets(CONFIG)) == sorted(map(canary, HOST_SECRETS))
    run = RunConfig(agent=AgentConfig(), github=GitAccess(token=CONFIG.github.token))
    assert len(withheld_from(run, fingerprints_of(CONFIG))) == len(HOST_SECRETS) - 1


@pytest.mark.parametrize("path", HOST_SECRETS, ids=".".join)
def test_the_mask_is_never_saved_and_no_form_has_a_plain_field_for_it(path):
    section, *_, key = path
    if section == "agent" and key == "NAME":  # a table's form sends back the mask of an entry that it leaves alone
        assert patched(DOCUMENT, {section: {path[1]: {key: "***"}}}) == DOCUMENT
        path = [*path[:-1], "OTHER"]
    with pytest.raises(InvalidError, match=f"^{'.'.join(path)}: "):
        patched(DOCUMENT, reduce(lambda inner, step: {step: inner}, reversed(path), "***"))
    assert [field.kind for field in settings_form().sections[section] if field.key == key] in (
        [],
        ["secret"],
        ["secrets"],
    )
