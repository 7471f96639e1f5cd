"""Takes the prompt, and then the operator's steering, to one running agent."""

import json
import os
import signal
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import trio

from brevi_worker.agents.adapter import Event, Launch, text_at
from brevi_worker.controls import Inbox
from brevi_worker.sandbox.commands import Sandbox


def describe_steering(texts: Iterable[str]) -> str:
    messages = "\n\n".join(texts)
    return f"## From the operator\n\nThis is newer than the ticket, and wins where they differ.\n\n{messages}\n"


class Courier:
    """A message counts as told only when the agent is known to have it. Until then it stays for the next turn."""

    def __init__(self, launch: Launch, prompt: str, inbox: Inbox, on_interrupt: Callable[[], object]) -> None:
        self.has_interrupted = False
        self._launch = launch
        self._inbox = inbox
        self._on_interrupt = on_interrupt
        waiting = inbox.pending
        self._prompt = f"{prompt}\n{describe_steering(one.text for one in waiting)}" if waiting else prompt
        self._in_prompt = waiting[-1].number if waiting else inbox.told_through
        self._is_prompt_read = False
        self._is_turn_over = False
        self._unechoed: dict[str, int] = {}

    @contextmanager
    def delivering(self, sandbox: Sandbox, nursery: trio.Nursery) -> Iterator[bytes | int]:
        """Gives the agent's stdin."""
        if self._launch.steering != "stdin":
            if self._launch.steering == "interrupt":
                nursery.start_soon(self._interrupt_for_steering, sandbox)
            yield self._prompt.encode(errors="replace")
            return
        read_end, write_end = os.pipe()
        nursery.start_soon(self._converse, trio.lowlevel.FdStream(write_end))
        try:
            yield read_end
        finally:
            os.close(read_end)

    def note_prompt_read(self) -> None:
        if not self._is_prompt_read:
            self._is_prompt_read = True
            self._inbox.mark_told(self._in_prompt)
            self._inbox.changed.notify()

    def note_result(self) -> None:
        self._is_turn_over = True
        self._inbox.changed.notify()

    def take_echo(self, event: Event) -> bool:
        """Claude repeats each message on stdin as it takes it into the conversation."""
        if event.get("type") != "user" or not event.get("isReplay"):
            return False
        if number := self._unechoed.pop(text_at(event, "uuid"), 0):
            self._inbox.mark_told(number)
        return True

    async def _wait_for_steering(self, after: int) -> bool:
        """Not before the prompt is in the conversation, which an interrupt could otherwise lose."""
        await self._inbox.changed.until(
            lambda: self._is_turn_over or (self._is_prompt_read and self._inbox.after(after))
        )
        return not self._is_turn_over

    async def _converse(self, stdin: trio.lowlevel.FdStream) -> None:
        """Claude exits once its turn is over and its stdin is closed."""
        sent = self._in_prompt
        async with stdin:
            with suppress(trio.BrokenResourceError):
                await stdin.send_all(_user_message(self._prompt, str(uuid.uuid4())))
                while await self._wait_for_steering(sent):
                    messages, message_id = self._inbox.after(sent), str(uuid.uuid4())
                    sent = self._unechoed[message_id] = messages[-1].number
                    await stdin.send_all(_user_message(describe_steering(one.text for one in messages), message_id))

    async def _interrupt_for_steering(self, sandbox: Sandbox) -> None:
        if await self._wait_for_steering(self._in_prompt):
            self.has_interrupted = True
            self._on_interrupt()
            await sandbox.send_signal(signal.SIGINT)


def _user_message(text: str, message_id: str) -> bytes:
    message = {"type": "user", "uuid": message_id, "message": {"role": "user", "content": text}}
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
