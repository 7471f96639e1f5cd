"""Telling a file that was left behind by accident from one that belongs to a change. No I/O.

A false alarm costs a paid turn, so each rule needs more than a name, and examples and fixtures are passed over.
"""

import re

LARGE_BYTES = 10 * 2**20
SMALL_BYTES = 64 * 2**10  # any file up to this size is read; a larger one only if its name is suspect

_FIXTURE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|e2e|test[-_]?(data|files|resources)|_*fixtures?_*|examples?|samples?)/"
    r"|(^|[/._-])(examples?|samples?|templates?|tmpl|dist|defaults?|test|testing|spec|dummy|fake|snakeoil)([._-][^/]*)?$",
    re.IGNORECASE,
)
_SETTINGS_FILE = re.compile(r"(^|/)(\.env(rc|[._-][^/]*)?|[^/]+\.env|\.npmrc|\.pypirc|\.aws/credentials)$")
_LOGIN_FILE = re.compile(r"(^|/)(\.netrc|\.pgpass|\.git-credentials|\.htpasswd)$")
_DUMP_NAME = re.compile(r"\.(sql|dump|pgdump|db|sqlite3?|rdb|bak)$", re.IGNORECASE)
_CORE_NAME = re.compile(r"(^|/)(vg)?core(\.[^/]*\d)?$|\.(core|hprof|dmp)$")

_ASSIGNMENT = re.compile(r"^(?![ \t]*[#;])([^=\n]{1,200})=(.*)$", re.MULTILINE)
_SECRET_NAME = re.compile(r"(pass(word|wd|phrase)?|pwd|secret|token|key|key_base|auth|credentials?)$", re.IGNORECASE)
_PUBLIC_NAME = re.compile(r"public|publishable|cache|^(export )?(old)?pwd$|bypass", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_PLACEHOLDER = re.compile(
    r"[$<{%].*|.{0,3}|x+|\*+|true|false|none|null|todo|your.*|.*(change.?(me|this)|replace|example|placeholder|dummy).*",
    re.IGNORECASE,
)
# The header alone is in any code that parses keys, so a body must follow. In JSON, its line breaks are escaped.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[A-Za-z-]+: [^\n]{0,80}\n){1,20}+[A-Za-z0-9+/]{40}"
)
_DATABASE_STARTS = (b"SQLite format 3\0", b"PGDMP", b"REDIS00")
_SQL_DUMP = re.compile(
    rb"^-- (PostgreSQL database( cluster)?|MySQL|MariaDB) dump|^PRAGMA foreign_keys=OFF;", re.MULTILINE
)
_SQL_ROWS = re.compile(rb"^(COPY .* FROM stdin;|INSERT INTO (?!.{0,20}schema_migrations))", re.MULTILINE)
_MIGRATION = re.compile(r"migrat|seed|schema|structure", re.IGNORECASE)


def judge_by_size(size: int) -> str | None:
    return f"it is large, at {size / 2**20:.0f} MiB" if size > LARGE_BYTES else None


def is_worth_reading(path: str, size: int) -> bool:
    if size > LARGE_BYTES or size == 0:
        return False
    if _CORE_NAME.search(path):
        return True
    return not _FIXTURE.search(path) and (size <= SMALL_BYTES or _DUMP_NAME.search(path) is not None)


def judge_by_content(path: str, content: bytes) -> str | None:
    """Why the file does not seem to belong, or None."""
    if _is_core_dump(content):
        return "it is a memory dump"
    if _PRIVATE_KEY.search(content):
        return "it holds a private key"
    if _LOGIN_FILE.search(path) or (_SETTINGS_FILE.search(path) and _sets_a_secret(content)):
        return "it looks like it holds a password"
    if content.startswith(_DATABASE_STARTS) or _is_sql_dump(path, content):
        return "it is a database, or a dump of one"
    return None


def _is_core_dump(content: bytes) -> bool:
    is_elf_core = content.startswith(b"\x7fELF") and content[16:18] in (b"\4\0", b"\0\4")  # ET_CORE, in either order
    return is_elf_core or content.startswith((b"JAVA PROFILE ", b"MDMP\x93\xa7"))


def _is_sql_dump(path: str, content: bytes) -> bool:
    """Whether it is an SQL dump with rows in it. One of the schema alone is a usual thing to commit."""
    if not _DUMP_NAME.search(path) or _MIGRATION.search(path):
        return False
    return bool(_SQL_DUMP.search(content[:1000]) and _SQL_ROWS.search(content))


def _sets_a_secret(content: bytes) -> bool:
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    for name, rest in _ASSIGNMENT.findall(content.decode(encoding, errors="replace")):
        value = rest.partition(" #")[0].strip().strip("\"'")
        secrets = _URL_PASSWORD.findall(value)
        if _SECRET_NAME.search(name.strip()) and not _PUBLIC_NAME.search(name):
            secrets.append(value)
        if any(not _PLACEHOLDER.fullmatch(secret) for secret in secrets):
            return True
    return False
