from hypothesis import given
from hypothesis import strategies as st

from brevi.rules.watermark import MAX_HELD_BYTES, LostFrames, Watermark


@given(st.lists(st.tuples(st.booleans(), st.integers(-2, 25))))
def test_every_number_is_applied_or_lost_once_and_in_order(arrivals):
    order = Watermark()
    steps = []
    for is_gap, seq in arrivals:
        steps += order.skip(seq) if is_gap else order.offer(seq, seq, size=1)
    position = 0
    for step in steps:
        position += step.count if isinstance(step, LostFrames) else 1
        assert isinstance(step, LostFrames) or step == position
    assert position == order.applied


def test_early_frames_are_held_only_while_there_is_room():
    order = Watermark()
    assert order.offer(2, "held", MAX_HELD_BYTES) == order.offer(3, "dropped", 1) == []
    assert order.offer(1, "first", 1) == ["first", "held"]
