"""fleet.json"""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from brevi.protocol.base import explain
from brevi.protocol.errors import InvalidError
from brevi.protocol.fleet import Enrolment, FleetFile
from brevi.store.store import Store


def load_fleet(home: Path) -> list[Enrolment]:
    path = home / "fleet.json"
    try:
        return FleetFile.model_validate_json(path.read_bytes()).workers
    except FileNotFoundError:
        return []
    except ValidationError as error:
        advice = "restore it, or move it away and pair the workers again"
        raise InvalidError(f"{path} is damaged ({explain(error)}); {advice}.") from error


def save_fleet(store: Store, current: Callable[[], list[Enrolment]]) -> None:
    store.put_file(store.home / "fleet.json", lambda: FleetFile(workers=current()).to_json())
