"""Asking the host to start a run's agent again. What `brevi run` borrowed was never saved, so it is lent anew."""

import sys

from brevi.cli.host.client import Host, route
from brevi.cli.host.follow import RUNS
from brevi.cli.inputs.credentials import borrow_any_credentials, for_one_run
from brevi.cli.output.screen import Screen
from brevi.protocol.documents import Json
from brevi.system.config_file import load_config


def post_lending(host: Host, run_id: str, action: str, **body: object) -> Json:
    saved = load_config(host.home).agent
    if found := borrow_any_credentials(saved):
        body["credentials"] = for_one_run(found, saved).model_dump(mode="json", exclude_unset=True)
    answer: Json = host.call("POST", route(RUNS, run_id, action), body)
    if found:
        Screen(sys.stderr).paragraph("", f"This run may use {' or '.join(each.source for each in found)}.", "dim")
    return answer
