"""The Test Anything Protocol, versions 12 to 14, picked out of whatever else is printed around it.

An id joins the names of a test's groups and its own with " > ". A group is a subtest, or one of tape's headings.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from brevi_worker.proof.results import FailureCause, Result
from brevi_worker.proof.runners.repeats import KnownTests, UniqueIds
from brevi_worker.proof.runners.runner import Reading, UnreadableReportError, cause_of, shortened
from brevi_worker.proof.runners.sources import limit_results
from brevi_worker.sandbox.spec import WORKSPACE

_INDENT = 4  # of a subtest
_MAX_NESTING = 32
_MAX_DETAIL_LINES = 200
_MAX_NAME_CHARS = 500

# One space after "ok", unlike go's "ok  \tpackage".
_POINT = re.compile(r"(not )?ok(?: +(\d{1,9}))?(?:$|(?(2) +| )(?=\S)(?:-(?: |$))?(.*)| $)")
_PLAN = re.compile(r"1\.\.(\d{1,9}) *(?:#|$)")
_DIRECTIVE = re.compile(r"(?:^| )# ?(?:(skip|todo)|time=|timeout after|in \d+ ?ms)", re.IGNORECASE)
_FILE = re.compile(r"\S+\.(?:[cm]?[jt]sx?|t|sh|bats|py)")
_THROWN = re.compile(r"^ *(?:tapCaught: |operator: error|message: (?:Error thrown|Rejected promise))", re.MULTILINE)


@dataclass(slots=True)
class _Point:
    """One "ok" or "not ok" line."""

    line: str
    number: int | None
    name: str
    has_failed: bool
    is_skipped: bool
    heading: str
    detail: list[str] | None = None  # of a failure: the lines that follow it
    subtests: "_Level | None" = None


@dataclass(slots=True)
class _Level:
    """The points of a stream or of one subtest."""

    points: list[_Point] = field(default_factory=list)
    plan: int | None = None
    is_plan_last: bool = False

    def real_points(self) -> list[_Point]:
        """A bare "ok" is often ordinary output, so it counts only under a plan, and not among numbered points."""
        numbered = [point for point in self.points if point.number is not None]
        return self.points if self.plan == len(self.points) or (self.plan and not numbered) else numbered

    def is_cut_short(self) -> bool:
        return self.plan is None or len(self.real_points()) < self.plan


@dataclass(slots=True)
class _Stream(_Level):
    """The top level of one TAP stream."""

    has_version: bool = False
    has_headings: bool | None = None  # None until the line after the version has been seen
    heading: str = ""
    bail_out: str | None = None
    last_words: str = ""  # the ordinary output at its end

    def is_tap(self) -> bool:
        points = self.real_points()
        if self.has_version or self.plan == 0:
            return True
        if not points or self.plan is not None:
            return bool(points)
        # With neither a version nor a plan, as when a script has died, only the look of the lines can tell.
        return points[0].number == 1 and (" 1 - " in points[0].line or len(points) > 1)


class _Parser:
    """Finds the TAP streams in a check's output, line by line."""

    def __init__(self) -> None:
        self._streams = [_Stream()]
        self._nested: dict[int, _Level] = {}  # the open subtests, by depth
        self._titles: dict[int, str] = {}  # from "# Subtest:" lines, by their depth
        self._ordinary: deque[str] = deque(maxlen=_MAX_DETAIL_LINES)  # lines since the last point that are not TAP
        self._detail: list[str] | None = None
        self._yaml_indent: int | None = None
        self._is_after_point = False
        self._count = 0

    def parse(self, lines: Iterable[str]) -> list[_Stream]:
        for line in lines:
            self._add(line.rstrip())
        self._close_subtests()
        self._start_stream()
        return self._streams[:-1]

    def _add(self, line: str) -> None:
        text = line.lstrip(" ")
        indent = len(line) - len(text)
        was_after_point = self._is_after_point
        self._is_after_point = False
        if self._yaml_indent is not None and (indent >= self._yaml_indent or not text):
            if text == "..." and indent == self._yaml_indent:
                self._yaml_indent = None
            else:
                self._add_detail(line[self._yaml_indent :])
            return
        self._yaml_indent = None
        if text == "---" and was_after_point:
            self._yaml_indent = indent
        elif indent % _INDENT or not self._add_tap(line, text, indent // _INDENT):
            self._ordinary.append(line)
            self._add_detail(line)

    def _add_tap(self, line: str, text: str, depth: int) -> bool:
        """False if the line is none of TAP's own."""
        stream = self._streams[-1]
        if text.startswith(("ok", "not ok")) and (point := _POINT.match(text)):
            self._add_point(line, point, depth)
            return True
        if text.startswith("1..") and (plan := _PLAN.match(text)):
            self._add_plan(int(plan[1]), depth)
        elif line.startswith("TAP version "):
            self._close_subtests()
            self._start_stream().has_version = True
        elif text.startswith("Bail out!"):
            stream.bail_out = text
        elif text.startswith("# Subtest"):
            self._titles[depth] = text.partition(": ")[2][:_MAX_NAME_CHARS]
            stream.has_headings = False
        elif text == "}" and depth + 1 in self._nested and self._level(depth).points:
            self._level(depth).points[-1].subtests = self._nested.pop(depth + 1)  # these came after their point
        elif line.startswith("# ") and stream.has_version and stream.has_headings is not False:
            stream.has_headings = True  # tape opens with one, and names each test by one
            stream.heading = line[2:_MAX_NAME_CHARS]
        else:
            return False
        self._detail = None
        return True

    def _add_point(self, line: str, match: re.Match[str], depth: int) -> None:
        number = int(match[2]) if match[2] else None
        if depth > _MAX_NESTING:
            raise UnreadableReportError("its subtests are nested too deeply")
        self._count += 1
        limit_results(self._count)
        stream = self._streams[-1]
        if depth == 0:
            is_full = stream.plan is not None and len(stream.points) >= stream.plan
            is_next = number is not None and number > 1 and not stream.is_plan_last
            starts_again = number == 1 and any(point.number for point in reversed(stream.points))
            if starts_again or (is_full and not is_next):
                stream = self._start_stream()
        stream.has_headings = bool(stream.has_headings)
        name = (match[3] or "")[:_MAX_NAME_CHARS].removesuffix(" {")
        directive = _DIRECTIVE.search(name) if "#" in name else None
        if directive:
            name = name[: directive.start()].rstrip()
        name = name.replace("\\#", "#").replace("\\\\", "\\")
        is_skipped = bool(directive and directive[1])
        point = _Point(line, number, name, bool(match[1]), is_skipped, stream.heading)
        point.subtests = self._nested.pop(depth + 1, None)
        if point.has_failed:
            has_no_subtest_run = point.subtests is not None and not point.subtests.points
            point.detail = list(self._ordinary) if has_no_subtest_run else []
        self._level(depth).points.append(point)
        self._detail = point.detail
        self._ordinary.clear()
        self._is_after_point = True

    def _add_plan(self, count: int, depth: int) -> None:
        level = self._level(min(depth, _MAX_NESTING))
        if depth == 0:
            is_stray = len(level.points) not in (0, count) and not any(point.number for point in level.points)
            if level.plan is not None or is_stray:
                level = self._start_stream()
            self._streams[-1].has_headings = False
        level.plan = count
        level.is_plan_last = bool(level.points)

    def _add_detail(self, line: str) -> None:
        if self._detail is not None and len(self._detail) < 2 * _MAX_DETAIL_LINES:
            self._detail.append(line)

    def _level(self, depth: int) -> _Level:
        return self._nested.setdefault(depth, _Level()) if depth else self._streams[-1]

    def _start_stream(self) -> _Stream:
        self._streams[-1].last_words = shortened("\n".join(self._ordinary))
        if not self._streams[-1].is_tap():
            self._streams.pop()
        self._streams.append(_Stream())
        limit_results(len(self._streams))
        self._ordinary.clear()
        return self._streams[-1]

    def _close_subtests(self) -> None:
        """Those that were open when their stream ended have no point, so each gets one from its title."""
        for depth in range(_MAX_NESTING, 0, -1):
            level = self._nested.pop(depth, None)
            title = self._titles.pop(depth - 1, None)
            if level and title and level.real_points():
                parent = self._level(depth - 1)
                parent.points.append(_Point("", len(parent.points) + 1, title, False, False, "", subtests=level))
                parent.plan = None


def parse_tap(
    lines: Iterable[str], known: KnownTests, *, file: str = "", ignored: frozenset[str] = frozenset()
) -> Reading:
    """`file` is the test file that printed the lines, if known. A stream whose points are all `ignored` is left out."""
    reading = Reading()
    ids = UniqueIds()
    for stream in _Parser().parse(lines):
        points = stream.real_points()
        if points and (
            known.was_printed_by_a_failure(points[0].line) or all(point.line in ignored for point in points)
        ):
            continue
        tests = list(_tests_in(stream, (file,) if file else (), is_skipped=False))
        has_failure = any(point.has_failed and not is_skipped for _, point, is_skipped in tests)
        if known.are_repeated_by([names[-1] for names, _, _ in tests], has_failure=has_failure):
            continue
        reading.has_runner = True
        reading.is_cut_short |= stream.bail_out is not None or _is_cut_short(stream)
        for names, point, is_skipped in tests:
            reading.results.append(_result(ids.take(" > ".join(names)), names, point, file, is_skipped=is_skipped))
        if stream.bail_out is not None and not has_failure:
            test_id = ids.take(f"{file} > Bail out!" if file else "Bail out!")
            reading.results.append(Result(test_id, "failed", file, (), "error", stream.bail_out))
        elif stream.plan is None and stream.heading and "Error" in stream.last_words:  # tape dies of an exception
            cause = cause_of(stream.last_words, is_assertion=False)
            test_id = ids.take(stream.heading)
            reading.results.append(Result(test_id, "failed", file, (stream.heading,), cause, stream.last_words))
    return reading


def _is_cut_short(level: _Level) -> bool:
    subtests = (point.subtests for point in level.points if point.subtests and point.subtests.plan)
    return level.is_cut_short() or any(map(_is_cut_short, subtests))


def _tests_in(
    level: _Level, groups: tuple[str, ...], *, is_skipped: bool
) -> Iterator[tuple[tuple[str, ...], _Point, bool]]:
    """Each test's names, point, and whether it is skipped. A group is no test, unless it fails by itself."""
    for place, point in enumerate(level.real_points(), start=1):
        name = point.name or f"test {place}"
        names = (*groups, point.heading, name) if point.heading else (*groups, name)
        is_point_skipped = is_skipped or point.is_skipped
        inner = list(_tests_in(point.subtests, names, is_skipped=is_point_skipped)) if point.subtests else []
        yield from inner
        is_explained = any(subtest.has_failed and not is_excused for _, subtest, is_excused in inner)
        if not inner or (point.has_failed and not is_point_skipped and not is_explained):
            yield names, point, is_point_skipped


def _result(test_id: str, names: tuple[str, ...], point: _Point, file: str, *, is_skipped: bool) -> Result:
    is_in_file = bool(file) or _FILE.fullmatch(names[0]) is not None
    suite = names[0].removeprefix(f"{WORKSPACE}/").removeprefix("./") if is_in_file else ""
    within_file = names[1:] if is_in_file else names
    # In a group, a point is one assertion, and the group is what the source declares.
    declared_as = within_file[:-1] or (within_file if point.name else ())
    if is_skipped or not point.has_failed:
        return Result(test_id, "skipped" if is_skipped else "passed", suite, declared_as)
    output = shortened("\n".join([point.line.strip(), *(point.detail or ())]).rstrip())
    is_load_failure = not within_file and point.subtests is not None and not point.subtests.points
    cause: FailureCause = cause_of(output, is_assertion=not is_load_failure and not _THROWN.search(output))
    return Result(test_id, "failed", suite, declared_as, cause, output, is_load_failure)
