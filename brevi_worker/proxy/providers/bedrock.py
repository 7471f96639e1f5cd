"""Claude on Amazon Bedrock, through its InvokeModel API."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from brevi.protocol.settings.model_access import CloudAccess
from brevi.rules.refusals import Refusal
from brevi_worker.proxy.providers.aws_events import EventStreamReader
from brevi_worker.proxy.providers.cloud import CloudProvider
from brevi_worker.proxy.providers.provider import Login, Operation, PlaceholderForm, ReplyReader, json_object, text_in

_PATH = re.compile(r"/model/([\w.:%-]{1,2048})/(invoke|invoke-with-response-stream|count-tokens)", re.ASCII)
# Only Claude's replies can be metered: a model's id, a system profile's, or the ARN of either or of an account's own.
_MODEL = re.compile(r"arn:aws[\w-]*:bedrock:[\w-]*:\d*:[a-z-]+/\w[\w.:-]*|[\w.:-]*claude[\w.:-]*", re.ASCII)
_PASSING_EXCEPTIONS = re.compile(r"throttling|internalServer|serviceUnavailable|modelStreamError|modelTimeout", re.I)


class Bedrock(CloudProvider):
    """Serves Claude Code in its Bedrock mode, and any command that uses Anthropic's Bedrock SDKs."""

    name = "bedrock"
    price_list = "aws"
    url_variable = "ANTHROPIC_BEDROCK_BASE_URL"

    def own_url(self, region: str) -> str:
        return f"https://bedrock-runtime.{region}.amazonaws.com"

    def mode_variables(self, access: CloudAccess) -> dict[str, str]:
        return {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": access.region}

    def placeholder_form(self, login: Login) -> PlaceholderForm:
        return PlaceholderForm("AWS_BEARER_TOKEN_BEDROCK", "bedrock-api-key")

    def find_operation(self, login: Login, path: str) -> Operation | None:
        call = _PATH.fullmatch(path)
        model = unquote(call[1]) if call else ""
        if call is None or not _MODEL.fullmatch(model):
            return None
        return Operation(is_billed=call[2] != "count-tokens", model=model.rpartition("/")[2])

    def new_reply_reader(self) -> ReplyReader:
        return EventStreamReader()

    def priced_model(self, asked: str, answered: str) -> str:
        """A profile's prefix decides the price, and a reply leaves it out. An account's own names no model."""
        return asked if "claude" in asked else answered

    def read_refusal(self, status: int, headers: Mapping[bytes, bytes], body: bytes) -> Refusal:
        document = json_object(body)
        message = text_in(document, "message") or text_in(document, "Message")
        if not message:
            return super().read_refusal(status, headers, body)  # a gateway's own
        if "INVALID_PAYMENT_INSTRUMENT" in message:
            return Refusal("no-credit", message)
        if status == 424:  # the model failed, and not the request
            return Refusal("outage", message)
        if status == 429:
            return _throttled(message)
        return Refusal(super().read_refusal(status, headers, body).cause, message)

    def read_stream_failure(self, record: bytes) -> Refusal:
        error = json_object(record).get("error")
        if _PASSING_EXCEPTIONS.match(text_in(error, "type")):
            return _throttled(text_in(error, "message"))
        return super().read_stream_failure(record)


def _throttled(message: str) -> Refusal:
    """Bedrock tells a day's quota from a minute's, and from its own lack of capacity, only in words."""
    return Refusal("usage-limit" if "per day" in message else "outage", message)
