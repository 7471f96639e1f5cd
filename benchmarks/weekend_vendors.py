"""The doubles of GitHub, Linear and the model API, each with outages that can be turned on and off."""

import threading

from tests.doubles.github.double import GIT_PATH, GithubDouble
from tests.doubles.linear import LinearDouble
from tests.doubles.model_server import (
    CACHE_READ_TOKENS,
    OUTPUT_TOKENS,
    Break,
    HangUp,
    Hold,
    ModelServer,
    Refuse,
    Say,
    Shell,
)
from tests.doubles.vendor import Response

MODEL = "claude-sonnet-4-5"
USD_PER_TOKEN = {"input_tokens": 3e-6, "cache_read_input_tokens": 0.3e-6, "output_tokens": 15e-6}  # its list prices
REPLY_USD = (
    CACHE_READ_TOKENS * USD_PER_TOKEN["cache_read_input_tokens"] + OUTPUT_TOKENS * USD_PER_TOKEN["output_tokens"]
)
BYTES_PER_TOKEN = 4
REPLY_SECONDS = 1

OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}
MODEL_OUTAGES = (
    Refuse(529, OVERLOADED),
    Refuse(500, {"type": "api_error", "message": "Internal server error"}),
    Break(OVERLOADED),
    Break(),
    HangUp(),
)
HTTP_OUTAGES = (500, 502, 503, "hang up")


class Outages:
    """Makes a vendor's double fail. It has two parts, "git" and "api", which fail on their own."""

    def __init__(self):
        super().__init__()
        self.outages = {}  # by part: one of HTTP_OUTAGES
        self.stray_refusals = set()  # the parts whose next request with a credential gets a 401
        self.refused = 0

    def serve(self, request):
        part = "git" if GIT_PATH.fullmatch(request.path) else "api"
        with self.lock:
            fault = self.outages.get(part)
            if not fault and part in self.stray_refusals and "authorization" in request.headers:
                self.stray_refusals.remove(part)
                fault = 401
            self.refused += bool(fault)
        if fault is None:
            return super().serve(request)
        if fault == 401:
            return Response(401, {"message": "Bad credentials"})
        return None if fault == "hang up" else Response(fault, b"<html>Upstream trouble</html>")


class StormyGithub(Outages, GithubDouble):
    """GitHub, whose git and whose API can each be down."""


class StormyLinear(Outages, LinearDouble):
    """Linear, whose API can be down."""


class StormyModel(ModelServer):
    """A model that answers by the conversation instead of a script, so that any number of runs can share it."""

    def __init__(self):
        super().__init__()
        self.outage = None  # one of MODEL_OUTAGES
        self.refuses_next = False
        self.refused = 0
        self._answered = []  # the numbers of the requests that it meant to answer in full

    def take_step(self, request):
        request.input_tokens = int(request.headers["content-length"]) // BYTES_PER_TOKEN
        with self._lock:
            self.requests.append(request)
            fault = self.outage
            if not fault and self.refuses_next:
                self.refuses_next = False
                fault = Refuse(401, {"type": "authentication_error", "message": "invalid x-api-key"})
            self.refused += bool(fault)
            if not fault:
                self._answered.append(len(self.requests))
            return fault or _slow_reply(request), len(self.requests)

    def billed_usd(self):
        """The price of the tokens that it has stated. A reply whose caller has gone stops there, as a real one does."""
        return sum(usage[kind] * usd for usage in self.usage.values() for kind, usd in USD_PER_TOKEN.items())

    def cut_off_calls(self):
        """How many replies lost their caller before the end."""
        return sum(self.usage.get(number, {}).get("output_tokens") != OUTPUT_TOKENS for number in self._answered)

    def price_of_calls_from(self, ports):
        calls = [request for request in self.requests if request.client_port in ports]
        return sum(call.input_tokens * USD_PER_TOKEN["input_tokens"] + REPLY_USD for call in calls)


def _slow_reply(request):
    """Claude Code is told to do the work until its conversation shows the result. The pause lets a kill cut in."""
    has_work_left = "Bash" in request.tools and "saved-42" not in request.text
    hold = Hold(Shell("echo done > work.txt && echo saved-$((6 * 7))") if has_work_left else Say("Done."))
    threading.Timer(REPLY_SECONDS, hold.release.set).start()
    return hold
