"""Python imports this at start-up, since its folder is on PYTHONPATH. Even Python 2 must be able to read it."""
# ruff: noqa: PTH100, PTH118, PTH120, PTH123

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if entry != folder]

if sys.version_info >= (3, 8) and "_brevi_hooks" not in sys.modules:
    with open(os.path.join(folder, "..", "start.py"), "rb") as source:
        exec(compile(source.read(), "<brevi start>", "exec"), {"__name__": "_brevi_start"})

# Hand over to the module that this one hides, if there is one.
this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", this_module)
