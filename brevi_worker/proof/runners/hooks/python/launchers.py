"""Carries the hooks through tox and nox, which give their commands an environment of their own making."""

from __future__ import annotations

import os
import subprocess
from types import ModuleType
from typing import Any

from .report import INSIDE_RUNNER

HOOK_PATH = "/run/brevi/hooks/python/path"
CARRIED = {name: os.environ[name] for name in ("BREVI_REPORT_FOLDER", "BREVI_ONLY_FILES") if name in os.environ}

_start_process = subprocess.Popen.__init__


def install(launcher: ModuleType) -> None:
    subprocess.Popen.__init__ = _start_with_hooks  # type: ignore[method-assign]


def _start_with_hooks(self: Any, *args: Any, **options: Any) -> None:
    env = options.get("env")
    if env is not None and INSIDE_RUNNER not in os.environ:
        python_path = os.pathsep.join(filter(None, [HOOK_PATH, env.get("PYTHONPATH")]))
        options["env"] = {**env, **CARRIED, "PYTHONPATH": python_path}
    _start_process(self, *args, **options)
