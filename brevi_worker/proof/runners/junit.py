"""JUnit's XML, in the dialects of Surefire, Gradle and the many tools that imitate them."""

import re
from xml.parsers import expat

from brevi_worker.proof.results import FailureCause, Result, ResultStatus
from brevi_worker.proof.runners.repeats import KnownTests, UniqueIds
from brevi_worker.proof.runners.runner import Reading, UnreadableReportError, cause_of, shortened
from brevi_worker.proof.runners.sources import limit_results
from brevi_worker.sandbox.spec import WORKSPACE

_MAX_NESTING = 64
_MAX_NAME_CHARS = 1000
_FAILURES = ("failure", "error")
_PRINTS = ("system-out", "system-err")
_NOT_RUN = ("notrun", "disabled", "skipped")
_ASSERTION = re.compile(r"assert|expect|comparison", re.IGNORECASE)
_EXCEPTION = re.compile(r"(Error|Exception)\b")
_IDENTIFIER = re.compile(r"(\w+)(?:$|[(\[{/])")  # before any parameters, as in total[1] or total(int)


def parse_junit(xml: bytes, known: KnownTests, *, id_prefix: str = "") -> Reading:
    """An id is the class name and the test's name, joined by a dot."""
    report = _Report(id_prefix)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_doctype
    parser.StartElementHandler = report.start
    parser.EndElementHandler = report.end
    parser.CharacterDataHandler = report.add_text
    try:
        parser.Parse(xml.lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two are for encodings
        raise UnreadableReportError(f"it is not well-formed XML ({error})") from error
    has_failure = any(result.outcome == "failed" for result in report.results)
    if known.are_repeated_by(report.names, has_failure=has_failure):
        return Reading()
    return Reading(report.results, has_runner=True)


def _refuse_doctype(*_: object) -> None:
    raise UnreadableReportError("it has a DOCTYPE, which could define entities")


class _Report:
    """Gathers the results of one JUnit file as its elements are parsed."""

    def __init__(self, id_prefix: str) -> None:
        self.results: list[Result] = []
        self.names: list[str] = []
        self._id_prefix = id_prefix
        self._ids = UniqueIds()
        self._open: list[str] = []  # the elements that the parser is in
        self._suites = [""]
        self._case: dict[str, str] = {}
        self._outcome: ResultStatus = "passed"
        self._failure: tuple[str, dict[str, str]] | None = None  # its element's name and attributes
        self._trace: list[str] = []
        self._prints: list[str] = []

    def start(self, element: str, attributes: dict[str, str]) -> None:
        parent = self._open[-1] if self._open else None
        self._open.append(element)
        if parent is None and element not in ("testsuites", "testsuite"):
            raise UnreadableReportError("it is not a JUnit report")
        if len(self._open) > _MAX_NESTING:
            raise UnreadableReportError("it is nested too deeply")
        if element == "testcase":
            self._case = attributes
            self._outcome = "skipped" if attributes.get("status") in _NOT_RUN else "passed"
            self._failure = None
            self._trace = []
            self._prints = []
        elif element == "testsuite":
            self._suites.append(attributes.get("name", ""))
        elif parent == "testcase" and element in _FAILURES:
            # A test that passed when it was run again has only flakyFailure or flakyError, and so counts as passed.
            self._failure = self._failure or (element, attributes)
        elif parent == "testcase" and element == "skipped":
            self._outcome = "skipped"

    def add_text(self, text: str) -> None:
        if self._open[-1] in _FAILURES:
            self._trace.append(text)
        elif self._open[-1] in _PRINTS and self._open[-2] == "testcase":
            self._prints.append(text)

    def end(self, element: str) -> None:
        self._open.pop()
        if element == "testcase":
            self.results.append(self._result())
            limit_results(len(self.results))
        elif element == "testsuite":
            self._suites.pop()

    def _result(self) -> Result:
        name = self._case.get("name", "").strip()[:_MAX_NAME_CHARS]
        class_name = (self._case.get("classname") or self._suites[-1])[:_MAX_NAME_CHARS]
        self.names.append(name)
        full_name = class_name if name in ("", class_name) else f"{class_name}.{name}".removeprefix(".")
        test_id = self._ids.take(self._id_prefix + full_name)
        file = self._case.get("file", "").removeprefix(f"{WORKSPACE}/").removeprefix("./")
        suite = file[:_MAX_NAME_CHARS] or class_name.partition("$")[0]
        declared_as = _declared_as(class_name, name)
        if self._failure is None:
            return Result(test_id, self._outcome, suite, declared_as)
        element, attributes = self._failure
        trace = "".join(self._trace).strip()
        message = attributes.get("message", "")
        parts = ["" if message in trace else message, trace, "".join(self._prints).strip()]
        output = shortened("\n".join(filter(None, parts)))
        return Result(
            test_id, "failed", suite, declared_as, _cause(element, attributes.get("type", ""), output), output
        )


def _declared_as(class_name: str, name: str) -> tuple[str, ...]:
    """A class and a method where the names look like those, as `shop.CartTest$Empty` and `total[1]` do."""
    method = _IDENTIFIER.match(name)
    if method is None:
        return ()
    classes = class_name.rpartition(".")[2].split("$")
    is_class = classes[0].isidentifier() and classes[0][0].isupper()
    return (*classes, method[1]) if is_class else (method[1],)


def _cause(element: str, error_type: str, output: str) -> FailureCause:
    """Surefire keeps `failure` for assertions. Most other tools use it for any exception."""
    first_line = output.partition("\n")[0]
    named = error_type[:_MAX_NAME_CHARS] or first_line.partition(":")[0]
    is_exception = element == "error" or bool(_EXCEPTION.search(named))
    is_assertion = not is_exception or (element == "failure" and bool(_ASSERTION.search(named)))
    return cause_of(f"{named}: {first_line}", is_assertion=is_assertion)
