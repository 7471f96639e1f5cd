"""Reading the JSON of a row that the host can do without."""

import logging
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from brevi.protocol.base import explain

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)


def read_body(shape: type[Model], body: str, what: str) -> Model | None:
    """The row's JSON as a `shape`. A damaged one is logged as `what`, such as "task T-1", and read as None."""
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        log.error("The stored %s is damaged (%s), and is left out.", what, explain(error))
        return None
