"""Runs one step and prints its answer as JSON.

set-up                  remember what set-up left; answers whether it changed tracked files
agent START BASE        commit the agent's change on START, and leave it in /snapshot/bundle
submodules [PATH...]    say what differs in each submodule; this one needs no /snapshot
"""

import json
import sys

from brevi_worker.git.recorder.baseline import record_baseline
from brevi_worker.git.recorder.change import record_change
from brevi_worker.git.recorder.git import GitFailedError
from brevi_worker.git.recorder.submodules import inspect_submodules


def answer(step: str, *arguments: str) -> object:
    if step == "set-up":
        return {"changed_tracked_files": record_baseline()}
    if step == "agent":
        return record_change(*arguments)
    return inspect_submodules(arguments)


if __name__ == "__main__":
    try:
        # A file name that is not UTF-8 is only ever shown, so it may lose its odd bytes.
        sys.stdout.buffer.write(json.dumps(answer(*sys.argv[1:]), ensure_ascii=False).encode(errors="replace"))
    except (GitFailedError, OSError) as error:
        sys.exit(str(error))
