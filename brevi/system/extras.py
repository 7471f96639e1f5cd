"""The optional libraries that find a cloud's identity. Each is in the extra that is named after its cloud."""

from importlib import metadata

from brevi.protocol.settings.model_access import CloudAccess

CLOUD_LIBRARIES = {"bedrock": "botocore", "vertex": "google-auth"}


def installed_extras() -> list[str]:
    """The clouds whose library this installation has. Nothing is imported."""
    return [extra for extra, library in CLOUD_LIBRARIES.items() if any(metadata.distributions(name=library))]


def missing_extra(access: CloudAccess) -> str | None:
    """One sentence on what to install, if calls to this cloud need a library that is not here."""
    if not (access.aws or access.google) or access.cloud in installed_extras():
        return None
    library = CLOUD_LIBRARIES[access.cloud]
    return f"{access.cloud.title()} needs {library} on the worker; install brevi there as `brevi[{access.cloud}]`."
