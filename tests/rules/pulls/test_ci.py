from hypothesis import given, settings
from hypothesis import strategies as st

from brevi.integrations.github.checks import log_excerpt
from brevi.rules.pulls.ci import MAX_EXCERPT_CHARS, shortened


def log(*steps):
    stamped = (f"2027-01-01T00:0{minute}:00.1234567Z {line}\r\n" for minute, step in enumerate(steps) for line in step)
    return ("\ufeff" + "".join(stamped)).encode()


def test_the_excerpt_is_the_failed_step_and_not_one_that_was_allowed_to_fail():
    text = log(
        ["##[group]Run ./optional", "##[error]Process completed with exit code 2."],
        ["##[group]Run make test", "##[endgroup]", "\x1b[31mFAILED\x1b[0m test_form", "##[error]Exit code 1."],
        ["##[group]Run ./upload-report", "uploading"],
    )
    assert log_excerpt(text, "2027-01-01T00:01:00Z") == "Run make test\nFAILED test_form\n##[error]Exit code 1."


def test_a_log_that_names_no_error_gives_its_last_step():
    assert log_excerpt(log(["##[group]Run one"], ["##[group]Run two", "hanging"]), None) == "Run two\nhanging"


def test_a_long_step_keeps_its_command_its_first_error_and_its_end():
    filler = [f"test {number} passed" for number in range(5000)]
    excerpt = log_excerpt(log(["##[group]Run make", *filler, "TypeError: no", "  at form.py", *filler, "1 bad"]), None)
    assert excerpt.startswith("Run make\n[…]\n")
    assert "TypeError: no\n  at form.py" in excerpt
    assert excerpt.endswith("1 bad")


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.sampled_from(["", "error", "x" * 50, "y" * 5000]), max_size=30), st.integers(1, 300))
def test_an_excerpt_is_bounded(lines, repeats):
    assert len(shortened(lines * repeats).replace("[…]\n", "")) <= MAX_EXCERPT_CHARS
