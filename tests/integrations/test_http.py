"""The HTTP layer on a virtual clock, against scripted answers in GitHub's dialect."""

import gzip
import traceback

import httpx
import pytest
import trio

from brevi.integrations.github.api import WRITE_PACES
from brevi.integrations.github.faults import find_fault
from brevi.integrations.http import (
    Call,
    CredentialError,
    EtagCache,
    RefusedError,
    Service,
    ServiceError,
    TryLaterError,
    Vendor,
    fixed_token,
)
from tests.doubles.github.double import WRITE_LIMITS

TOKEN = "ghp_secret0123456789"
URL = httpx.URL("https://api.test/things")
READ = Call("GET", URL)
CREATE = Call("POST", URL, {"name": "a"}, writes=True, repeatable=False)


class Script:
    """Plays its answers in order, and then repeats the last. None stands for silence."""

    def __init__(self, *answers, tokens=None):
        self.answers = list(answers)
        self.requests = []
        self.times = []
        client = httpx.AsyncClient(transport=httpx.MockTransport(self._answer))
        vendor = Vendor("GitHub", find_fault, write_paces=WRITE_PACES)
        self.service = Service(client, vendor, tokens or fixed_token(TOKEN))

    async def _answer(self, request):
        self.requests.append(request)
        self.times.append(trio.current_time())
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer or await trio.sleep_forever()


def says(status, message="", **headers):
    return httpx.Response(
        status, json={"message": message}, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )


@pytest.mark.parametrize(
    ("failure", "times"),
    [
        (says(502), [0, 0.5, 1.5]),
        (httpx.ReadError("reset"), [0, 0.5, 1.5]),
        (httpx.Response(200, json={"errors": [{"message": "Something went wrong while executing"}]}), [0, 0.5, 1.5]),
        (None, [0, 30.5, 61.5]),
    ],
)
async def test_a_read_is_tried_three_times_and_a_creation_once(autojump_clock, failure, times):
    reading = Script(failure)
    creating = Script(failure)
    for script, call in ((reading, READ), (creating, CREATE)):
        with pytest.raises(TryLaterError):
            await script.service.send(call)

    assert reading.times == times
    assert len(creating.times) == 1


@pytest.mark.parametrize(("failure", "wait"), [(httpx.ConnectError("refused"), 0.5), (says(429, retry_after="7"), 7)])
async def test_a_creation_that_cannot_have_been_applied_is_sent_again(autojump_clock, failure, wait):
    script = Script(failure, says(201))

    assert (await script.service.send(CREATE)).status_code == 201
    assert script.times == [0, wait]


async def test_a_long_limit_is_raised_and_nothing_more_is_sent_on_that_quota_until_it_ends(autojump_clock):
    limit = {"x_ratelimit_remaining": "0", "x_ratelimit_reset": "1099", "date": "Thu, 01 Jan 1970 00:01:40 GMT"}
    script = Script(says(403, **limit), says(200))
    delays = []
    for _ in range(2):
        with pytest.raises(TryLaterError) as caught:
            await script.service.send(READ)
        delays.append(caught.value.delay)
        await trio.sleep(495)
    await script.service.send(Call("POST", URL, quota="graphql"))
    await script.service.send(READ)

    assert delays == [1000, 505]
    assert script.times == [0, 990, 1000]


async def test_a_limit_that_names_no_wait_doubles_until_a_call_gets_through(autojump_clock):
    limit = says(403, "You have exceeded a secondary rate limit")
    script = Script(limit, limit, limit, says(200), limit)
    delays = []
    for _ in range(5):
        try:
            await script.service.send(READ)
        except TryLaterError as error:
            delays.append(error.delay)
            await trio.sleep(error.delay)

    assert delays == [60, 120, 240, 60]


async def test_writes_are_quick_at_first_and_never_pass_githubs_limits(autojump_clock):
    script = Script(says(201))
    for _ in range(700):
        await script.service.send(CREATE)

    assert script.times[:20] == [0] * 20
    for window, limit in WRITE_LIMITS.items():
        assert min(later - earlier for earlier, later in zip(script.times, script.times[limit:], strict=False)) > window


async def test_a_403_without_a_limit_is_refused_for_good(autojump_clock):
    script = Script(says(403, "Resource not accessible by personal access token", x_ratelimit_remaining="4999"))
    with pytest.raises(RefusedError) as caught:
        await script.service.send(READ)

    assert caught.value.vendor_status == 403
    assert len(script.times) == 1
    assert caught.value.vendor_message == "Resource not accessible by personal access token"


async def test_a_401_asks_for_one_refresh_only(autojump_clock):
    asked = []

    async def tokens(rejected=None):
        asked.append(rejected)
        return "second" if rejected else "first"

    script = Script(says(401), tokens=tokens)
    with pytest.raises(CredentialError):
        await script.service.send(READ)

    assert asked == [None, "first"]
    assert [request.headers["authorization"] for request in script.requests] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize("token", ["", "two words", "line\nX-Injected: 1", "curly”"])
async def test_a_token_that_cannot_be_a_header_is_never_sent(autojump_clock, token):
    script = Script(says(200), tokens=fixed_token(token))
    with pytest.raises(CredentialError, match="stray character" if token else "not connected"):
        await script.service.send(READ)

    assert script.requests == []


@pytest.mark.parametrize(
    "failure",
    [
        *(says(status, f"Bad token {TOKEN}") for status in (401, 422, 429, 500)),
        says(422, "x" * 490 + TOKEN),
        httpx.LocalProtocolError(f"Illegal header value {TOKEN}"),
    ],
)
async def test_no_error_holds_the_token(autojump_clock, failure):
    with pytest.raises(ServiceError) as caught:
        await Script(failure).service.send(READ)

    assert TOKEN[:8] not in "".join(traceback.format_exception(caught.value)) + repr(vars(caught.value))


async def test_a_redirected_write_stays_a_write(autojump_clock):
    script = Script(says(301, location="/moved"), says(201))
    await script.service.send(CREATE)

    first, second = script.requests
    assert second.method == "POST"
    assert second.url.path == "/moved"
    assert second.content == first.content


@pytest.mark.parametrize(
    "answer",
    [
        says(302, location="https://other.test/things"),
        says(302, location="http://api.test/things"),
        says(200, link='<https://api.test:444/things>; rel="next"'),
    ],
)
async def test_the_token_never_goes_to_another_origin(autojump_clock, answer):
    script = Script(answer)
    with pytest.raises(RefusedError, match="another host"):
        await script.service.pages(URL)

    assert len(script.requests) == 1


async def test_circles_of_redirects_and_of_pages_end(autojump_clock):
    with pytest.raises(RefusedError, match="too many redirects"):
        await Script(says(302, location="/things")).service.send(READ)

    assert len(await Script(says(200, link='</things>; rel="next"')).service.pages(URL, most=7)) == 7


async def test_an_etag_is_used_only_with_the_token_that_earned_it(autojump_clock):
    tokens = iter(["first", "first", "second"])

    async def next_token(rejected=None):
        return next(tokens)

    zipped = httpx.Response(200, content=gzip.compress(b"[1]"), headers={"etag": '"a"', "content-encoding": "gzip"})
    script = Script(zipped, httpx.Response(304), httpx.Response(200, json=[2]), tokens=next_token)

    assert [(await script.service.send(READ)).json() for _ in range(3)] == [[1], [1], [2]]
    assert [request.headers.get("if-none-match") for request in script.requests] == [None, '"a"', None]


def test_the_cache_drops_what_was_used_longest_ago():
    cache = EtagCache(250_000)
    answer = httpx.Response(200, content=bytes(100_000))
    for key in "aab":
        cache.put(key, answer)
    cache.get("a")
    cache.put("c", answer)

    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]


async def test_an_endless_download_is_cut_off(autojump_clock):
    async def endless():
        while True:
            yield bytes(1000)

    with pytest.raises(RefusedError, match="larger than 5,000 bytes"):
        await Script(httpx.Response(200, content=endless())).service.download(URL, max_bytes=5000, with_token=True)


async def test_a_login_page_in_place_of_an_answer_is_an_outage(autojump_clock):
    service = Script(httpx.Response(200, text="<html>Join the hotel's network</html>")).service
    with pytest.raises(TryLaterError, match="cannot read"):
        service.parse(list[int], await service.send(READ))
