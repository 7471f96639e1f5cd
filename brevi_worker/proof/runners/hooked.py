"""The runners of Python, Node and Ruby, which report through hooks that their interpreters load.

Python loads `hooks/python` through PYTHONPATH, Node `hooks/node` through NODE_OPTIONS, and Ruby `hooks/ruby` through
RUBYOPT. Each hook then waits for a runner to start. For scripts that set the first two variables themselves,
`hooks/prepare.sh` lays other roads.
"""

import json
from collections.abc import Mapping

from brevi_worker.proof.runners.hook_reports import read_hook_reports
from brevi_worker.proof.runners.runner import HOOKS, FinishedCheck, Reading, Request

MAX_SELECTION_CHARS = 100_000  # Linux starts no program that has a variable of over 128 KiB


class HookedRunners:
    """The runners that report through a hook which brevi loads into their interpreter."""

    def switch_on(self, request: Request, env: Mapping[str, str]) -> dict[str, str]:
        added = {
            "BREVI_REPORT_FOLDER": request.folder,
            "PYTHONPATH": ":".join(filter(None, [f"{HOOKS}/python/path", env.get("PYTHONPATH")])),
            "NODE_OPTIONS": f"--require={HOOKS}/node/start.cjs {env.get('NODE_OPTIONS', '')}".strip(),
            "RUBYOPT": f"-r{HOOKS}/ruby/start.rb {env.get('RUBYOPT', '')}".strip(),
        }
        if request.only_files is not None:
            selection = json.dumps(list(request.only_files))
            if len(selection) <= MAX_SELECTION_CHARS:
                added["BREVI_ONLY_FILES"] = selection
        return added

    def read(self, check: FinishedCheck, reading: Reading) -> None:
        read_hook_reports(check.folder, reading)
