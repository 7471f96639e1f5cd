"""Python imports this at start-up, since its folder is on PYTHONPATH. Even Python 2 must be able to read it."""

import sys

FOLDER = __import__("brevi_start").FOLDER

# Hand over to the module that this one hides, if there is one.
sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", this_module)
