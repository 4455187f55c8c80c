"""A monitor's stored state, with the digest that shows damage."""

import json
from pathlib import Path

from certify.errors import InputError
from certify.files import digest_json, write_file
from certify.formats.documents import Document
from certify.formats.monitor import MONITOR, Monitor


def _digest(data: dict[str, object]) -> str:
    return digest_json({key: value for key, value in data.items() if key != "digest"})


def write_state(folder: Path, state: Monitor) -> None:
    """Replace the stored state, and seal it with a digest."""
    sealed = state.model_copy(update={"digest": _digest(json.loads(state.to_json()))})
    write_file(folder / MONITOR, sealed.to_json(), replace=True)


def read_state(folder: Path) -> Monitor:
    """Read the stored state, and raise unless its digest matches."""
    document = Document.from_json(folder / MONITOR)
    state = document.parse(Monitor)
    if state.digest != _digest(document.data):
        raise InputError(
            f"{folder / MONITOR}: this was changed or damaged. Restore it from a copy, or name a "
            "new --state."
        )
    return state
