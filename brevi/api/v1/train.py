"""/api/v1/repos/{key}/train"""

import trio
from pydantic import Field

from brevi.api.v1.routing import ApiCall, route
from brevi.protocol.v1.entity import V1Shape
from brevi.protocol.work.train import Train
from brevi.services.train.trains import Trains

NO_KEY = "-"


class TrainQuery(V1Shape):
    """The query that says whether to wait for a current train."""

    wait: float = Field(
        default=0,
        ge=0,
        le=60,
        description="Look at the repository now, and wait so many seconds for its train.",
    )
    repo: str | None = Field(
        default=None, description="With the key `-`: a key that has a slash in it, or the path of a checkout."
    )


@route("GET", "/repos/{key}/train", "runs:read")
async def get_train(call: ApiCall, query: TrainQuery, key: str) -> Train:
    """Read the order in which a repository's green changes all merge, and which are held.

    With `wait`, the proof starts at once, and goes on after the answer. Ask again until `is_current`, or a `problem`.
    """
    trains = call.core.trains
    name = query.repo if key == NO_KEY else key
    key = trains.key_for(name, may_be_checkout=call.caller.is_operator)
    return trains.with_dependencies(await _waited_for(trains, key, query.wait) if query.wait else trains.current(key))


async def _waited_for(trains: Trains, key: str, seconds: float) -> Train:
    with trio.move_on_after(seconds):
        return await trains.fresh(key)
    # The look may not even have ended, so an answer that was current before it is not known to be so now.
    return trains.current(key).model_copy(update={"is_current": False})
