"""Takes the prompt, and then the operator's steering, to one running agent."""

import os
import signal
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import trio

from brevi.rules.agents.adapter import AgentAdapter, MessageFormat
from brevi.rules.agents.events import Event
from brevi_worker.controls import Inbox
from brevi_worker.sandbox.commands import Sandbox


def describe_steering(texts: Iterable[str]) -> str:
    """The operator's messages as a section of a prompt."""
    messages = "\n\n".join(texts)
    return f"## From the operator\n\nThis is newer than the ticket, and wins where they differ.\n\n{messages}\n"


class AgentInput:
    """What one running agent is told: its prompt, and then steering, in the way that its adapter names.

    A message counts as told only when the agent is known to have it. Until then it stays for the next turn.
    """

    def __init__(self, adapter: AgentAdapter, prompt: str, inbox: Inbox, on_interrupt: Callable[[], object]) -> None:
        self.has_interrupted = False
        self._adapter = adapter
        self._inbox = inbox
        self._on_interrupt = on_interrupt
        waiting = inbox.pending
        self._prompt = f"{prompt}\n{describe_steering(one.text for one in waiting)}" if waiting else prompt
        self._in_prompt = waiting[-1].number if waiting else inbox.told_through  # the last message that the prompt has
        self._is_prompt_read = False
        self._is_turn_over = False
        self._unechoed: dict[str, int] = {}  # by the id of a message on stdin: the last steering that it holds

    @contextmanager
    def delivering(self, sandbox: Sandbox, nursery: trio.Nursery) -> Iterator[bytes | int]:
        """Deliver while the block runs. Gives the agent's stdin: all its bytes, or the descriptor of a pipe."""
        if self._adapter.message_format is None:
            if self._adapter.is_interruptible:
                nursery.start_soon(self._interrupt_for_steering, sandbox)
            yield self._prompt.encode(errors="replace")
            return
        read_end, write_end = os.pipe()
        nursery.start_soon(self._converse, trio.lowlevel.FdStream(write_end), self._adapter.message_format)
        try:
            yield read_end
        finally:
            os.close(read_end)

    def note_prompt_read(self) -> None:
        """The prompt has reached a model, and with it the steering that was waiting at the start."""
        if not self._is_prompt_read:
            self._is_prompt_read = True
            self._inbox.mark_told(self._in_prompt)
            self._inbox.changed.notify()

    def note_result(self) -> None:
        """The turn is over, so later steering waits for the next one."""
        self._is_turn_over = True
        self._inbox.changed.notify()

    def take_echo(self, event: Event) -> bool:
        """Whether the event only confirms a message that was sent on stdin. That message now counts as told."""
        message_format = self._adapter.message_format
        message_id = message_format.echoed_id(event) if message_format else None
        if message_id in self._unechoed:
            self._inbox.mark_told(self._unechoed.pop(message_id))
        return message_id is not None

    async def _wait_for_steering(self, after: int) -> bool:
        """Wait for a newer message than `after`. False if the turn ends first.

        None is taken until the prompt is in the conversation, which an interrupt could otherwise lose.
        """
        await self._inbox.changed.until(
            lambda: self._is_turn_over or (self._is_prompt_read and self._inbox.after(after))
        )
        return not self._is_turn_over

    async def _converse(self, stdin: trio.lowlevel.FdStream, message_format: MessageFormat) -> None:
        """Send the prompt and then each message. Closing stdin at the end of the turn lets the agent exit."""
        sent_through = self._in_prompt
        async with stdin:
            with suppress(trio.BrokenResourceError):
                await stdin.send_all(message_format.encode(self._prompt, str(uuid.uuid4())))
                while await self._wait_for_steering(sent_through):
                    messages = self._inbox.after(sent_through)
                    sent_through = messages[-1].number
                    message_id = str(uuid.uuid4())
                    self._unechoed[message_id] = sent_through
                    text = describe_steering(one.text for one in messages)
                    await stdin.send_all(message_format.encode(text, message_id))

    async def _interrupt_for_steering(self, sandbox: Sandbox) -> None:
        if await self._wait_for_steering(self._in_prompt):
            self.has_interrupted = True
            self._on_interrupt()
            await sandbox.send_signal(signal.SIGINT)
