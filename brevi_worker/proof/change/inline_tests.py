"""Tests that lie inside the code's own files: Rust's test modules, and the examples in Python's docstrings."""

import ast
import re
from collections.abc import Iterator

_RUST_TEST_MODULE = re.compile(
    r"(?m)^#\[cfg\((?:all\()?test\b.*\]\s*(?:(?:#\[|//).*\s*)*(?:pub(?:\(\w+\))? )?mod \w+ \{.*\n(?:(?!\}).*\n)*\}.*\n?"
)


def inline_tests(path: str, text: str) -> list[str]:
    if path.endswith(".rs"):
        return _RUST_TEST_MODULE.findall(text)
    return [f"{name}: {node.value!r}" for name, node in _docstrings(text).items() if ">>>" in str(node.value)]


def with_inline_tests(path: str, code: str, *, taken_from: str) -> str:
    """`code`, with the tests of another version of the file in place of its own."""
    if path.endswith(".rs"):
        return "\n".join([_RUST_TEST_MODULE.sub("", code), *_RUST_TEST_MODULE.findall(taken_from)])
    theirs = _docstrings(taken_from)
    lines = code.encode(errors="surrogateescape").splitlines(keepends=True)  # columns are counted in bytes
    # From the last to the first, so that the places of those still to come stay true.
    for name, node in sorted(_docstrings(code).items(), key=lambda item: item[1].lineno, reverse=True):
        if name in theirs and node.end_lineno:
            before = lines[node.lineno - 1][: node.col_offset]
            after = lines[node.end_lineno - 1][node.end_col_offset :]
            lines[node.lineno - 1 : node.end_lineno] = [before + ascii(theirs[name].value).encode() + after]
    return b"".join(lines).decode(errors="surrogateescape")


def _docstrings(code: str) -> dict[str, ast.Constant]:
    """By the dotted name of what each describes. Empty for code that this Python cannot parse."""
    try:
        return dict(_walk(ast.parse(code), ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}


def _walk(owner: ast.Module | ast.ClassDef | ast.FunctionDef, name: str) -> Iterator[tuple[str, ast.Constant]]:
    match owner.body:
        case [ast.Expr(ast.Constant(str()) as docstring), *_]:
            yield name, docstring
    for node in owner.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield from _walk(node, f"{name}.{node.name}")
