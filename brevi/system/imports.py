"""Importing a program's code at its start, when every millisecond is waited for."""

import gc
import importlib
from types import ModuleType


def import_for_good(name: str) -> ModuleType:
    """Import a module, and keep all that it makes from the garbage collector.

    Importing makes next to no garbage, yet sets off collections that take up to a quarter of its time.
    """
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()  # what it made lives as long as the process
        gc.enable()
