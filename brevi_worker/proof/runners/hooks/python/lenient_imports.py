"""Lets the change's test files load on the old code, which lacks some of the names that they import.

Each missing name is bound to a placeholder, so that only the tests that use it fail. That holds only for plain
imports at the top level of a selected file: one in a `try` expects its ImportError, and gets it.
"""

from __future__ import annotations

import ast
import builtins
import linecache
import re
import sys
from functools import lru_cache
from traceback import walk_tb
from types import FrameType, SimpleNamespace, TracebackType
from typing import Any, NoReturn

from .report import ONLY_FILES, from_top, is_selected

_OPERATIONS = (
    "call bool eq ne lt le gt ge hash str format int float index len iter next contains getitem setitem delitem "
    "enter exit aenter aexit await fspath mro_entries instancecheck subclasscheck neg invert "
    "add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod pow rpow and rand or ror xor rxor"
)
_real_import = builtins.__import__


class Placeholder:
    """Raises ImportError at any use."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __repr__(self) -> str:
        return f"<ImportError: {self._reason}>"

    def __getattr__(self, name: str) -> Placeholder:
        user = sys._getframe(1)
        if name.startswith("_") or not is_selected(from_top(user.f_code.co_filename)):
            raise MissingAttributeError(self._reason)
        if user.f_code.co_name == "<module>":
            return self  # as in a table of parameters; the test that is given it fails
        raise ImportError(self._reason)

    def refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise ImportError(self._reason)


class MissingAttributeError(AttributeError):
    """What a runner gets when it searches a module for tests and fixtures."""

    def __str__(self) -> str:
        return f"ImportError: {self.args[0]}"


for _operation in _OPERATIONS.split():
    setattr(Placeholder, f"__{_operation}__", Placeholder.refuse)


def install() -> None:
    if ONLY_FILES:
        builtins.__import__ = _import


def missing_name_behind(traceback: TracebackType | None) -> str | None:
    """The import error behind a failure on a line that names a placeholder, such as `with raises(NewError):`."""
    if not ONLY_FILES:
        return None
    for frame, line_number in walk_tb(traceback):
        for name in re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, line_number)):
            value = frame.f_locals.get(name, frame.f_globals.get(name))
            if type(value) is Placeholder:
                return repr(value)
    return None


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:  # noqa: A002
    __tracebackhide__ = True
    statement = _lenient_statement(sys._getframe(1))
    if statement is None:
        return _real_import(name, globals, locals, fromlist, level)
    try:
        module = _real_import(name, globals, locals, fromlist, level)
    except ImportError as error:
        return _in_place_of_module(name, statement, Placeholder(str(error)))
    missing = [each for each in fromlist or () if each != "*" and not _holds(module, each)]
    if not missing:
        return module
    names = {each: Placeholder(f"cannot import name {each!r} from {module.__name__!r}") for each in missing}
    found = {each: getattr(module, each) for each in fromlist if hasattr(module, each)}
    return SimpleNamespace(__name__=module.__name__, **names, **found)


def _holds(module: Any, name: str) -> bool:
    """In a circular import, a submodule is in `sys.modules` before it is an attribute of its package."""
    return hasattr(module, name) or f"{module.__name__}.{name}" in sys.modules


def _in_place_of_module(name: str, statement: ast.Import | ast.ImportFrom, placeholder: Placeholder) -> object:
    """What the import statement can take its names from."""
    if isinstance(statement, ast.ImportFrom):
        return SimpleNamespace(**{alias.name: placeholder for alias in statement.names if alias.name != "*"})
    top, *inner = name.split(".")
    if not any(alias.name == name and alias.asname for alias in statement.names):
        return sys.modules.get(top, placeholder)  # the file may use the rest of the package
    holder: object = placeholder
    for part in reversed(inner):
        holder = SimpleNamespace(**{part: holder})
    return holder


def _lenient_statement(frame: FrameType) -> ast.Import | ast.ImportFrom | None:
    if frame.f_code.co_name != "<module>":
        return None
    return _top_level_imports(frame.f_code.co_filename).get(frame.f_lineno)


@lru_cache(maxsize=None)  # noqa: UP033 (Python 3.8 has no `cache`)
def _top_level_imports(file: str) -> dict[int, ast.Import | ast.ImportFrom]:
    """By line. Empty for a file that is not selected."""
    if not is_selected(from_top(file)):
        return {}
    statements = ast.parse("".join(linecache.getlines(file))).body
    return {each.lineno: each for each in statements if isinstance(each, (ast.Import, ast.ImportFrom))}
