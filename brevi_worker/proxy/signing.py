"""Turns the login to a cloud into the headers of one call."""

from dataclasses import replace
from functools import lru_cache

import trio

from brevi.protocol.settings.model_access import CloudAccess
from brevi.rules.refusals import Refusal
from brevi.system.extras import missing_extra
from brevi_worker.proxy.providers.provider import Login
from brevi_worker.proxy.request_body import RequestBody
from brevi_worker.proxy.signers.signer import Signer, SigningError, Unsigned

SIGN_SECONDS = 60  # a profile's helper program may wait for a person


async def sign(login: Login, url: str, body: RequestBody, *, anew: bool) -> Login:
    """The login, with the headers that present the worker's identity if it needs one. Raises SigningError.

    With `anew`, the identity is looked for again, since the cloud has refused it.
    """
    cloud = login.cloud
    if cloud is None or not (cloud.aws or cloud.google):
        return login
    request = Unsigned(url, login.headers, await body.sha256() if cloud.aws else "")

    def sign_in_thread() -> dict[str, str]:
        signer = _signer_for(cloud.model_dump_json())
        if anew:
            signer.forget()
        return signer.sign(request)

    with trio.move_on_after(SIGN_SECONDS):
        return replace(login, headers=await trio.to_thread.run_sync(sign_in_thread, abandon_on_cancel=True))
    raise SigningError(Refusal("outage", f"the worker got no credentials for {cloud.title} in {SIGN_SECONDS} seconds"))


@lru_cache(maxsize=8)
def _signer_for(access_json: str) -> Signer:
    access = CloudAccess.model_validate_json(access_json)
    if problem := missing_extra(access):
        raise SigningError(Refusal("login", problem))
    if access.aws:
        from brevi_worker.proxy.signers.aws import AwsSigner

        return AwsSigner(access.aws, access.region)
    from brevi_worker.proxy.signers.google import GoogleSigner

    assert access.google
    return GoogleSigner(access.google)
