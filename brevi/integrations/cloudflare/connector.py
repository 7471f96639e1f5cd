"""Setting up the R2 bucket that evidence is published to."""

import logging
from contextlib import suppress
from pathlib import Path

import trio

from brevi.integrations.cloudflare.wrangler import Identity, NotInstalledError, Wrangler, WranglerError
from brevi.integrations.connector import ConnectorHost, StorageConnector
from brevi.protocol.errors import BreviError, UnavailableError
from brevi.protocol.management.connect import R2ConnectResponse, R2Status
from brevi.system.files import replace_file
from brevi.system.wakeup import Wakeup

log = logging.getLogger(__name__)

DEFAULT_BUCKET = "brevi-evidence"
LOGIN_DETAIL = "Finish the Cloudflare login in the host's browser. With no browser there, set CLOUDFLARE_API_TOKEN."


class R2Connector(StorageConnector):
    """A public R2 bucket, made and filled with the operator's own `wrangler`."""

    name = "r2"
    title = "R2"

    def __init__(self, host: ConnectorHost) -> None:
        super().__init__(host)
        self._wrangler = Wrangler(host.home)
        self._receipt = host.home / "r2.pending"  # names a bucket that brevi has created and not yet made public
        self._one_set_up = trio.Lock()
        self._login_wanted = Wakeup()
        self._is_logging_in = False

    @property
    def is_set_up(self) -> bool:
        r2 = self.host.config.r2
        return bool(r2.bucket and r2.public_base_url)

    @property
    def place(self) -> str:
        return self.host.config.r2.bucket

    async def upload(self, key: str, file: Path, content_type: str) -> str:
        r2 = self.host.config.r2
        await self._wrangler.upload(r2.bucket, key, file, content_type)
        return f"{r2.public_base_url}/{key}"

    async def status(self) -> R2Status:
        try:
            return self._status(await self._wrangler.identity())
        except WranglerError as error:
            return self._status(None, error)

    async def connect(self) -> R2ConnectResponse:
        try:
            identity = await self._wrangler.identity()
        except WranglerError as error:
            return R2ConnectResponse(status="unavailable", reason=str(error))
        if identity is None:
            if not self._is_logging_in:
                self._is_logging_in = True
                self._login_wanted.notify()
            return R2ConnectResponse(status="login-started", detail=LOGIN_DETAIL)
        try:
            async with self._one_set_up:
                await self._provision(identity)
        except BreviError as error:
            return R2ConnectResponse(status="provision-failed", reason=str(error), r2=self._status(identity))
        return R2ConnectResponse(status="connected", r2=self._status(identity))

    async def log_in_when_asked(self) -> None:
        """Run each login, which outlasts the request that starts it, and then the set-up that was asked for."""
        while True:
            await self._login_wanted.take()
            try:
                await self._wrangler.log_in()
                if problem := (await self.connect()).reason:
                    log.warning("R2 is not set up. %s", problem)
            except WranglerError as error:
                log.warning("The Cloudflare login did not finish. %s", error)
            finally:
                self._is_logging_in = False

    async def _provision(self, identity: Identity) -> None:
        """Create the bucket and make it public, unless that is done. A crash at any point can be taken up again."""
        r2 = self.host.config.r2
        if self.is_set_up:
            return
        if r2.public_base_url:
            raise WranglerError("r2.publicBaseUrl is set without r2.bucket; name the bucket behind it, or unset it.")
        bucket = r2.bucket or DEFAULT_BUCKET
        receipt = " ".join([bucket, *sorted(identity.account_ids)]).encode()
        if await self._wrangler.create_bucket(bucket):
            self._keep_receipt(receipt)
        if self._read_receipt() == receipt:
            url = await self._wrangler.make_public(bucket)
        elif not (url := await self._wrangler.public_url(bucket) or ""):
            raise WranglerError(
                f"The bucket {bucket} already exists and is private, and brevi makes public only a bucket that it "
                "created; set r2.bucket to a new name, or make this one public yourself and set r2.publicBaseUrl."
            )
        self.host.save({"r2": {"bucket": bucket, "publicBaseUrl": url}})
        self._receipt.unlink(missing_ok=True)  # if someone makes it private again, that stands

    def _keep_receipt(self, receipt: bytes) -> None:
        try:
            replace_file(self._receipt, receipt)
        except OSError as error:
            raise UnavailableError(f"Cannot write {self._receipt} ({error.strerror}); check the disk.") from error

    def _read_receipt(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._receipt.read_bytes()
        return None

    def _status(self, identity: Identity | None, error: WranglerError | None = None) -> R2Status:
        r2 = self.host.config.r2
        return R2Status(
            installed=not isinstance(error, NotInstalledError),
            logged_in=identity is not None,
            account=identity.email if identity else None,
            bucket=r2.bucket,
            public_base_url=r2.public_base_url,
            ready=identity is not None and self.is_set_up,
            error=str(error) if error else None,
        )
