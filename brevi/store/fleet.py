"""fleet.json, which holds the enrolled workers and the pools."""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from brevi.protocol.base import explain
from brevi.protocol.errors import InvalidError
from brevi.protocol.management.fleet import FleetFile
from brevi.store.store import Store


def load_fleet(home: Path) -> FleetFile:
    """The home's enrolled workers and pools. Raises InvalidError if the file is damaged."""
    path = home / "fleet.json"
    try:
        return FleetFile.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return FleetFile()
    except ValidationError as error:
        advice = "restore it, or move it away and pair the workers again"
        raise InvalidError(f"{path} is damaged ({explain(error)}); {advice}.") from error


def save_fleet(store: Store, current: Callable[[], FleetFile]) -> None:
    """Stage the file. `current` is called once, at the commit, however many changes came before."""
    store.put_file(store.home / "fleet.json", lambda: current().to_json())
