"""An audit's target, and how the audit's later steps find it again."""

from pathlib import Path

from certify.dataset.targets import Located, locate, with_names
from certify.files import path_from, write_file
from certify.formats.audit import Origin
from certify.formats.yaml_text import as_yaml
from certify.hub import hub_name

TARGET = "target.yaml"

AuditTarget = Path | Located
"""A target file, or a target that was put together in Python."""


def located_of(target: AuditTarget) -> Located:
    return target if isinstance(target, Located) else locate(target)


def keep_origin(folder: Path, out: Path, target: AuditTarget) -> Origin:
    """Return where the target is. One without a file gets one in `folder`, which becomes `out`."""
    if not isinstance(target, Located):
        return Origin(target=[path_from(out, target), str(target.absolute())])
    if target.in_memory:
        return Origin(target=[])
    places = {key: hub_name(path) or path_from(out, path) for key, path in target.paths.items()}
    settings = with_names(target.target, places).model_dump(mode="json", exclude_defaults=True)
    write_file(folder / TARGET, as_yaml(settings))
    return Origin(target=[TARGET])
