"""Claude on Google Cloud's Vertex AI."""

import re
from collections.abc import Mapping

from brevi.protocol.settings.model_access import CloudAccess
from brevi.rules.refusals import Refusal
from brevi_worker.proxy.providers.cloud import CloudProvider
from brevi_worker.proxy.providers.provider import Login, Operation, PlaceholderForm, json_object, text_in

_PATH = re.compile(
    r"/projects/(?P<project>[^/]+)/locations/(?P<region>[^/]+)"
    r"/publishers/anthropic/models/(?P<model>\w[\w.@-]{0,200}):(?:rawPredict|streamRawPredict)",
    re.ASCII,
)
_NO_BILLING = re.compile(rb"BILLING_DISABLED|requires billing to be enabled")


class Vertex(CloudProvider):
    """Serves Claude Code in its Vertex mode."""

    name = "vertex"
    price_list = "google"
    url_variable = "ANTHROPIC_VERTEX_BASE_URL"

    def own_url(self, region: str) -> str:
        if region == "global":
            return "https://aiplatform.googleapis.com/v1"
        if region in ("us", "eu"):
            return f"https://aiplatform.{region}.rep.googleapis.com/v1"
        return f"https://{region}-aiplatform.googleapis.com/v1"

    def mode_variables(self, access: CloudAccess) -> dict[str, str]:
        return access.model_regions | {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
            "ANTHROPIC_VERTEX_PROJECT_ID": access.project,
            "CLOUD_ML_REGION": access.region,
        }

    def placeholder_form(self, login: Login) -> PlaceholderForm:
        return PlaceholderForm("ANTHROPIC_AUTH_TOKEN", "vertex")

    def find_operation(self, login: Login, path: str) -> Operation | None:
        """The worker's identity may be good in other projects and regions, but the sandbox gets only the operator's."""
        access = login.cloud
        call = _PATH.fullmatch(path)
        if access is None or call is None or call["project"] != access.project:
            return None
        if call["region"] not in (access.region, *access.model_regions.values()):
            return None
        base_url = access.base_url or self.own_url(call["region"])
        return Operation(is_billed=call["model"] != "count-tokens", model=call["model"], base_url=base_url)

    def read_refusal(self, status: int, headers: Mapping[bytes, bytes], body: bytes) -> Refusal:
        """Google's own errors have a `status`, and may come as a list of one. The rest are Anthropic's."""
        body = body.strip().removeprefix(b"[").removesuffix(b"]")
        refusal = super().read_refusal(status, headers, body)
        if status == 403 and _NO_BILLING.search(body):
            return Refusal("no-credit", refusal.message)
        if text_in(json_object(body).get("error"), "status") == "RESOURCE_EXHAUSTED":  # its quotas are by the minute
            return Refusal("outage", refusal.message)
        return refusal
