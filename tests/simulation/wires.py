"""In-memory connections that can lag, stall and break, as TCP does."""

from collections import deque

import trio

from brevi.protocol.worker.channel import ChannelClosedError
from brevi.system.wakeup import Wakeup


class Route:
    """The network between one worker and the host."""

    def __init__(self, latency=lambda: 0):
        self.latency = latency
        self.is_partitioned = False
        self.changed = Wakeup()
        self.ends = []

    def connect(self, tap=lambda message: None):
        """The worker's end, and the host's. `tap` sees what the host sends."""
        near, far = End(self, lambda message: None), End(self, tap)
        near.peer, far.peer = far, near
        self.ends = [end for end in self.ends if not end.is_broken] + [near, far]
        return near, far

    def partition(self, on):
        self.is_partitioned = on
        self.changed.notify()


class End:
    address = "simulated"

    def __init__(self, route, tap):
        self.heard_at = trio.current_time()
        self.is_broken = False
        self.peer = None
        self._route = route
        self._tap = tap
        self._inbox = deque()

    def trust(self):
        pass

    async def send(self, message):
        await trio.lowlevel.checkpoint()
        if self.is_broken:
            raise ChannelClosedError
        self._tap(message)
        self.peer.deliver(message.decode())

    async def receive(self):
        route = self._route
        while True:
            await route.changed.until(lambda: self.is_broken or (self._inbox and not route.is_partitioned))
            if self.is_broken:
                raise ChannelClosedError
            due, message = self._inbox[0]
            if due <= trio.current_time():
                break
            await trio.sleep_until(due)
        self._inbox.popleft()
        if message is None:
            self.sever()
            raise ChannelClosedError
        self.heard_at = trio.current_time()
        return message

    async def send_all(self, messages):
        for message in messages:
            await self.send(message)

    async def send_in_parts(self, parts):
        await self.send(b"".join(parts))

    async def receive_all(self):
        return [await self.receive()]

    def deliver(self, message):
        self._inbox.append((trio.current_time() + self._route.latency(), message))
        self._route.changed.notify()

    def close(self):
        """The peer reads what was sent, and then the end."""
        if not self.is_broken:
            self.peer.deliver(None)
        self.sever()

    def sever(self):
        """This end fails at once, and the peer is not told."""
        self.is_broken = True
        self._route.changed.notify()
