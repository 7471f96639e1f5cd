import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brevi.protocol.work.runs import RunResult
from brevi.protocol.worker.dispatch import Dispatch
from brevi.protocol.worker.frames import Patch
from brevi_worker.redactor import Redactor

SECRET = 'p@ss wörd/"+~?>\\1'
LONG = "sk-" + "".join(f"{number:x}" for number in range(90))
PEM = "-----BEGIN KEY-----\nabcdef\n\nghijkl\n-----END KEY-----"
NOW = "2027-01-01T00:00:00.000Z"


def streamed(redactor, data, sizes):
    stream = redactor.stream()
    output = b""
    while data:
        sizes = [*sizes[1:], sizes[0]]
        output = output + stream.feed(data[: sizes[0]])
        data = data[sizes[0] :]
    return output + stream.flush()


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        quote(SECRET),
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(SECRET)[1:-1])[1:-1],
    ],
)
def test_escaped_forms(form):
    assert Redactor([SECRET]).redact(f"<{form}>") == "<***>"


@pytest.mark.parametrize("before", [b"", b"a", b"ab", b"user:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("secret", [SECRET, LONG], ids=["short", "wrapped"])
def test_base64_at_any_alignment(before, encode, secret):
    encoded = encode(before + secret.encode() + b"!").decode()
    for text in (encoded, json.dumps(encoded)[1:-1]):
        start, _, end = Redactor([secret]).redact(text).partition("***")
        assert len(start) <= len(before) * 4 // 3 + 1
        assert len(end) <= 8


def test_short_values_are_left_alone():
    assert Redactor(["", "12345", "  abc   ", "123456"]).redact("abc 12345 123456") == "abc 12345 ***"


def test_overlapping_secrets_leave_no_remainder():
    assert Redactor(["abcdefgh", "efghijkl"]).redact("abcdefghijkl") == "***"


PIECES = [SECRET, LONG, PEM, "aaaaaa", "aaa", "\n", "plain ", LONG[:30], base64.encodebytes(LONG.encode()).decode()]


@given(st.lists(st.sampled_from([*PIECES, "x" * 700]), max_size=12), st.lists(st.integers(1, 90), min_size=1))
def test_how_a_stream_is_split_makes_no_difference(pieces, sizes):
    redactor = Redactor([SECRET, LONG, PEM, "aaaaaa"])
    data = "".join(pieces).encode()
    assert streamed(redactor, data, sizes) == redactor.redact_bytes(data)


def test_whole_lines_pass_at_once():
    assert Redactor([LONG]).stream().feed(b"one\ntwo sk-\nthr") == b"one\ntwo sk-\n"


def test_a_stream_holds_back_little_even_in_an_endless_match():
    stream = Redactor(["aaaaaa"]).stream()
    assert b"".join(stream.feed(b"a" * 100) for _ in range(50)) == b"***"
    assert len(stream.feed(b"b" * 1000)) > 950


def test_a_secret_added_later_is_masked_in_an_open_stream():
    redactor = Redactor()
    stream = redactor.stream()
    redactor.add("refreshed-token")
    assert stream.feed(b"refreshed-") + stream.feed(b"token\n") == b"***\n"


def test_a_shape_keeps_its_own_words_and_its_unset_fields():
    patch = Patch(status="failed", error="it failed", limit=None, result=RunResult(summary="failed"))
    document = json.loads(Redactor(["failed"]).redact_shape(patch).to_json())
    assert document == {
        "status": "failed",
        "error": "it ***",
        "limit": None,
        "result": {"summary": "***", "artifacts": []},
    }


def test_every_credential_of_a_dispatch():
    login = json.dumps({"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": {"refresh_token": "secret-2"}})
    ticket = {"id": "1", "identifier": "T-1", "title": "t", "updatedAt": NOW}
    dispatch = Dispatch.model_validate(
        {
            "lease": {"id": "l", "runId": "r", "issuedAt": NOW},
            "run": {"id": "r", "ticket": ticket, "status": "queued", "createdAt": NOW},
            "repoKey": "app",
            "repo": {"remote": "https://me:secret%2D4@git.test/app", "setupSecrets": {"NPM_TOKEN": "secret-5"}},
            "config": {
                "agent": {"anthropicApiKey": "secret-1", "codexAuthJson": login},
                "github": {"token": "secret-3"},
            },
        }
    )
    text = "chatgpt secret-1 secret-2 secret-3 secret-4 secret-5"
    assert Redactor.for_dispatch(dispatch).redact(text) == "chatgpt" + " ***" * 5


@pytest.mark.parametrize("short_of_the_edge", [1, 60, 200])
def test_base64_is_found_across_the_windows_of_a_large_file(short_of_the_edge):
    before = b"." * (2**16 - short_of_the_edge)
    encoded = base64.encodebytes(LONG.encode())
    masked = Redactor([LONG]).redact_bytes(before + encoded + before)
    assert masked.strip(b".=\n")[:-1] in (b"**", b"***")


def test_base64_is_found_after_a_backslash():
    assert Redactor(["key-of-ours"]).redact("\\" + base64.b64encode(b"xxkey-of-ours").decode()[3:]).startswith("\\***")
