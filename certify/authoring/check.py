"""Validate a file that a user writes, such as a scheme or a target, without running anything."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from certify.errors import InputError, SettingError
from certify.formats import catalog
from certify.formats.base import Format
from certify.formats.certificate import Details
from certify.formats.documents import Document, key_form
from certify.formats.registry import Trust
from certify.formats.scheme import Scheme
from certify.formats.spec import Spec
from certify.formats.target import BOXES, Target
from certify.formats.target_settings import Reading, is_url
from certify.notices import Notice
from certify.signing.keys import load_anchors
from certify.text import joined

if TYPE_CHECKING:
    from certify.dataset.targets import Located

_KINDS: dict[str, type[Format]] = {
    "target": Target,
    "scheme": Scheme,
    "spec": Spec,
    "details file": Details,
    "trust file": Trust,
}

log = logging.getLogger("certify")


def check(path: Path) -> str:
    """Validate a file, and return its kind: the format with which it shares the most keys."""
    document = Document.from_yaml(path)
    keys = set(map(key_form, document.data if isinstance(document.data, dict) else ())) - {"format"}
    shared = {
        kind: len(keys.intersection(map(key_form, model.model_fields)))
        for kind, model in _KINDS.items()
    }
    kind = max(shared, key=shared.__getitem__)
    if not shared[kind]:
        raise InputError(f"{path}: this is no {joined(_KINDS, word='or')}. Check the path.")
    with document.locating():
        if kind == "scheme":
            _check_specs(catalog.parse_scheme(document).specs.values())
        elif kind == "spec":
            spec = document.parse(Spec)
            _check_specs([spec], own_file=True)
            catalog.require_own_id(spec)
        elif kind == "target":
            _check_target(path)
        elif kind == "trust file":
            load_anchors(None, path)
        else:
            document.parse(Details)
    return kind


def _check_specs(specs: Iterable[Spec], *, own_file: bool = False) -> None:
    from certify.engine.plan import check_spec

    for spec in specs:
        try:
            check_spec(spec)
        except SettingError as error:
            if own_file:
                raise
            raise SettingError(f"In the spec {spec.id}: {error}") from error


def _check_target(path: Path) -> None:
    from certify.dataset.targets import locate, open_target
    from certify.models.loading import NeedsTrust

    located = locate(path)
    try:
        notes: Sequence[str] = open_target(located).dataset.notes
    except NeedsTrust:
        why, flag = "the model could run code, so it was not loaded", "--trust-model-code"
        if is_url(located.target.model):
            why, flag = "the endpoint was not contacted", "--allow-host"
        notes = [*_check_data(located), f"{why}. Assessing it needs {flag}."]
    for note in notes:
        log.warning("%s: %s", path, note)


def _check_data(located: "Located") -> list[Notice]:
    """Check all that needs no model, and return the notices."""
    from certify.dataset.declared import require_declared_columns
    from certify.dataset.media import bind_media
    from certify.dataset.modalities import MediaSources
    from certify.dataset.targets import IMAGES
    from certify.models.base import Signature
    from certify.tables.columns import profile
    from certify.tables.readers import open_table

    target, sources, notes = located.target, located.sources, list[Notice]()
    table = open_table(sources["data"], target.read)
    for key in ("label", "unit"):
        if column := getattr(target, key):
            table.require(column, key)
    for index, item in enumerate(target.protected):
        for column in item.columns:
            table.require(column, "protected", index)
    require_declared_columns(target, table)
    if target.media_columns:
        table.adopt(target.media_columns)
        boxes = open_table(sources[BOXES], Reading()) if BOXES in sources else None
        given = MediaSources(sources.get(IMAGES), boxes)
        bind_media(target, Signature("classification"), table, profile(table)[0], given, notes)
    return notes
