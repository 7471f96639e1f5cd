"""Runs `start.py`, if this Python is new enough for it. Even Python 2 must be able to read this file."""
# ruff: noqa: PTH100, PTH118, PTH120, PTH123

import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))

sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
if sys.version_info >= (3, 8):  # noqa: UP036
    with open(os.path.join(FOLDER, "..", "start.py"), "rb") as source:
        exec(compile(source.read(), "<brevi start>", "exec"), {"__name__": "_brevi_start"})
