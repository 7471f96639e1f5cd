"""Executing one transaction's statements.

Rows go in several to a statement. Python gives up its lock for each execution, and a thread that has to win it back
from a busy event loop after every row spends more time waiting than writing.
"""

import logging
import re
import sqlite3
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

log = logging.getLogger(__name__)

Row = Sequence[Any]
Statements = dict[str, list[Row]]  # the rows of one transaction, by their SQL

MOST_ROWS_AT_ONCE = 32
_BAD_ROW = (sqlite3.IntegrityError, sqlite3.DataError, UnicodeError, OverflowError)
_VALUE = r"(?:\?|CAST\(\? AS TEXT\))"
_VALUES = re.compile(rf"(?<=VALUES )\({_VALUE}(?:, {_VALUE})*\)")


def execute_all(database: sqlite3.Connection, statements: Statements, *, is_replay: bool = False) -> None:
    """Write the rows, but for any that SQLite will never take. A fault of the disk is raised."""
    for sql, rows in statements.items():
        if not _VALUES.search(sql):
            _execute_each(database, sql, rows, is_replay=is_replay)
            continue
        for group in _groups(rows):
            try:
                database.execute(_for_rows(sql, len(group)), [*chain.from_iterable(group)])
            except _BAD_ROW:  # SQLite has taken back the whole statement
                _execute_each(database, sql, group, is_replay=is_replay)


def _execute_each(database: sqlite3.Connection, sql: str, rows: list[Row], *, is_replay: bool) -> None:
    unwritten = iter(rows)
    while True:
        try:
            database.executemany(sql, unwritten)  # it stops at a bad row, having taken that from the iterator
        except _BAD_ROW:
            if not is_replay:  # the host has logged it already
                log.exception("A row cannot be stored by `%.60s`; the others are.", sql.strip())
        else:
            return


def _groups(rows: list[Row]) -> Iterator[list[Row]]:
    """The rows in order, in groups whose sizes are powers of two, so that few statements have to be compiled."""
    start = 0
    while left := len(rows) - start:
        size = min(1 << (left.bit_length() - 1), MOST_ROWS_AT_ONCE)
        yield rows[start : start + size]
        start += size


@lru_cache(maxsize=256)
def _for_rows(sql: str, count: int) -> str:
    """A statement that inserts one row, rewritten to insert `count`."""
    return _VALUES.sub(lambda values: ", ".join([values[0]] * count), sql)
