"""What the proxies saw go wrong on the way to the hosts that a sandbox may reach."""

from dataclasses import dataclass, field

MAX_RECORDED = 200


@dataclass(frozen=True)
class NetworkFault:
    """A host was down or busy."""

    host: str
    problem: str  # a clause that names the host
    retry_after_seconds: float | None = None
    is_unreachable: bool = False  # no connection was made, so the host may as well be gone for good


@dataclass
class Traffic:
    """The record of one command. A request that works makes up for an earlier try of the same."""

    faults: dict[str, NetworkFault] = field(default_factory=dict)  # by what was asked for
    last_fault: NetworkFault | None = None  # unless anything has worked since
    tunnelled: set[str] = field(default_factory=set)  # the hosts whose answers the proxy could not read

    def note_fault(self, asked: str, fault: NetworkFault) -> None:
        self.last_fault = fault
        if len(self.faults) < MAX_RECORDED:
            self.faults[asked] = fault

    def note_success(self, asked: str) -> None:
        self.last_fault = None
        self.faults.pop(asked, None)

    def note_status(
        self, asked: str, host: str, status: int, retry_after_seconds: float | None, *, is_unreachable: bool = False
    ) -> None:
        if status >= 500 or status == 429:
            self.note_fault(asked, NetworkFault(host, f"{host} answered {status}", retry_after_seconds, is_unreachable))
        else:
            self.note_success(asked)

    def note_tunnel(self, host: str) -> None:
        if len(self.tunnelled) < MAX_RECORDED:
            self.tunnelled.add(host)

    def clear(self) -> None:
        self.faults.clear()
        self.last_fault = None
        # `tunnelled` stays, as a later command may use a connection that an earlier one's daemon opened.
