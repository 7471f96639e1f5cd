"""What the proof keeps in a run's journal."""

from brevi.protocol.base import Shape


class Checking(Shape):
    """What the agent is to hear of the checks, and what has already been sent back to it."""

    base_failures: str = ""  # a section of the prompt: the tests that are known to fail on the base
    feedback: str = ""  # the prompt of a fix round
    is_worth_a_round: bool = False  # the last proof has a fault that the agent should be paid to mend
    times_weakened: int = 0
    times_hung: int = 0
