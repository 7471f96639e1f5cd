"""The type of a JSON object that is handled without a model. It imports nothing slow, for the command line's sake."""

from typing import Any

Json = dict[str, Any]
