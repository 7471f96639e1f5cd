"""A company's way to its models: a gateway's headers, or Claude on Bedrock or Vertex."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from brevi.protocol.base import Shape

_FRAMING_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding")


def _not_framing(name: str) -> str:
    if name.lower() in _FRAMING_HEADERS:
        raise ValueError("is a header that brevi sets itself")
    return name


HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]+$"), AfterValidator(_not_framing)]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\t -~]*$")]
CustomHeaders = dict[HeaderName, HeaderValue]
Region = Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]{1,40}$")]  # it becomes part of a host's name


class AwsIdentity(Shape):
    """Who signs calls to Bedrock: these keys, else this profile, else whoever the worker's own AWS chain finds."""

    access_key_id: str = Field(default="", repr=False)
    secret_access_key: str = Field(default="", repr=False)
    session_token: str = Field(default="", repr=False)
    profile: str = ""
    config_file: str = ""
    credentials_file: str = ""


class GoogleIdentity(Shape):
    """Who calls Vertex: the account in this file on the worker, else the worker's application default credentials."""

    credentials_file: str = ""


class CloudAccess(Shape):
    """Claude on a cloud. With no identity, calls carry only `bearer_token` and `headers`."""

    cloud: Literal["bedrock", "vertex"]
    region: Region
    base_url: str = ""  # empty for the cloud's own address in that region
    bearer_token: str = Field(default="", repr=False)  # a Bedrock API key, or a gateway's token
    headers: CustomHeaders = Field(default_factory=dict, repr=False)
    aws: AwsIdentity | None = None
    google: GoogleIdentity | None = None
    project: Annotated[str, StringConstraints(pattern=r"^([a-z0-9][a-z0-9.:-]*)?$")] = ""  # on Vertex
    model_regions: dict[str, Region] = Field(default_factory=dict)  # Claude Code's VERTEX_REGION_… variables
    variables: dict[str, str] = Field(default_factory=dict)  # those that name its models. The sandbox gets them

    @classmethod
    def read(cls, text: str) -> Self | None:
        """The access that a setting describes. None if it is empty, or describes none."""
        try:
            return cls.model_validate_json(text) if text else None
        except ValidationError:
            return None

    @property
    def title(self) -> str:
        """The cloud and its region, for people."""
        return f"{self.cloud.title()} in {self.region}"
