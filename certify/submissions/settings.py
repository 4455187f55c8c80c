"""Writes the target and the scheme of an unpacked run.

Both come from the run's report, and every path in them is chosen here. So they say what was
assessed, and name nothing outside their folder.
"""

from pathlib import Path
from typing import Any

from certify.dataset.targets import with_names
from certify.errors import InputError
from certify.files import write_file
from certify.formats import catalog
from certify.formats.scheme import ResolvedScheme
from certify.formats.submission import SCHEME, TARGET
from certify.formats.target import Target
from certify.formats.yaml_text import as_yaml
from certify.submissions import layout


def _write(path: Path, data: dict[str, Any]) -> None:
    write_file(path, as_yaml({"format": 1, **data}))


def write_target(folder: Path, target: Target) -> None:
    moved = with_names(target, layout.hub_models(target) | layout.places(target))
    _write(folder / TARGET, moved.model_dump(mode="json", exclude_defaults=True))


def write_scheme(folder: Path, scheme: ResolvedScheme) -> str | None:
    """Write the scheme and its own specs. Return a sentence if it is not quite the run's."""
    derived = {"specs", "ancestry", "shipped"}
    data = scheme.model_dump(mode="json", exclude_defaults=True, exclude=derived)
    if parent := next(filter(catalog.is_shipped, scheme.ancestry), None):
        # What is left out would be inherited.
        data = {**scheme.model_dump(mode="json", exclude=derived), "extends": parent.id} | {
            "requirements": data["requirements"]
        }
    own = [spec for spec in scheme.specs.values() if spec.id not in catalog.specs()]
    for spec in own:
        data.setdefault("specs", []).append(name := f"specs/{spec.id}.yaml")
        _write(folder / name, spec.model_dump(mode="json", exclude_defaults=True))
    _write(folder / SCHEME, data)
    try:
        loaded = catalog.load_scheme(folder / SCHEME)
    except InputError:
        loaded = None
    if loaded and loaded.digest == scheme.digest:
        return None
    if loaded and loaded.model_copy(update={"ancestry": scheme.ancestry}).digest == scheme.digest:
        return (
            f"{SCHEME} has the run's requirements, but another digest, since it includes the "
            "scheme that the run's extends. That does not affect replay or issue."
        )
    return (
        f"{SCHEME} rests on schemes or specs that this release has changed. For a new assessment "
        "or a monitor, name today's scheme."
    )
