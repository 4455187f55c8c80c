"""Validate a file that a user writes, such as a scheme or a target, without assessing anything."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from certify.errors import InputError, SettingError
from certify.formats import catalog
from certify.formats.base import Format
from certify.formats.checklist import Checklist
from certify.formats.details import AuditorDetails, Details
from certify.formats.documents import Document, key_form
from certify.formats.generation import GENERATION
from certify.formats.registry import Trust
from certify.formats.scheme import Requirement, ResolvedScheme, Scheme
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.formats.target_settings import is_url
from certify.models.options import RunOptions
from certify.notices import Notice
from certify.signing.keys import load_anchors
from certify.text import joined

if TYPE_CHECKING:
    from certify.authoring.forecast import Forecast

_KINDS: dict[str, type[Format]] = {
    "target": Target,
    "scheme": Scheme,
    "spec": Spec,
    "details file": Details,
    "auditor's details file": AuditorDetails,
    "trust file": Trust,
    "checklist": Checklist,
}

_READ_BY = {
    "test_cases": "testability/test-cases",
    "previous_model": "maintainability/regressions",
    "deployment_data": "reliability/projected-errors",
    "deployment_mix": "reliability/projected-errors",
    "reasoning": "transparency/reasoning-errors",
    "directions": "transparency/declared-directions",
    "slices": "performance/worst-slice",
    "hazards": "safety/hazards",
    "rules": "safety/rules",
}
"""The keys of a target that only some schemes use, each with a spec that checks it."""
_DEFAULTS = RunOptions()

log = logging.getLogger("certify")


class Checked(NamedTuple):
    kind: str
    forecast: "Forecast | None" = None
    """For a target that was checked against a scheme."""


def check(
    path: Path, scheme: ResolvedScheme | None = None, options: RunOptions = _DEFAULTS
) -> Checked:
    """Validate a file. Its kind is the format with which it shares the most keys."""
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
            return Checked(kind, _check_target(path, scheme, options))
        elif kind == "trust file":
            load_anchors(None, path)
        else:
            document.parse(_KINDS[kind])
    return Checked(kind)


def _check_specs(specs: Iterable[Spec], *, own_file: bool = False) -> None:
    from certify.engine.plan import check_spec

    for spec in specs:
        try:
            check_spec(spec)
        except SettingError as error:
            if own_file:
                raise
            raise SettingError(f"In the spec {spec.id}: {error}") from error


def _check_target(
    path: Path, scheme: ResolvedScheme | None, options: RunOptions
) -> "Forecast | None":
    from certify.authoring.forecast import forecast
    from certify.authoring.rehearsal import rehearse
    from certify.dataset.targets import locate

    located = locate(path)
    target = located.target
    found = rehearse(located, scheme or _own_scheme(target), options, tries_scores=bool(scheme))
    result = forecast(found, scheme) if scheme else None
    said = {text for item in (result.obstacles if result else ()) for text in item.reasons}
    notes: list[str] = [item for item in found.notices if item.code != "overlap-unchecked"]
    if found.unanswered:
        notes.append(Notice("unanswered-rows", rows=found.unanswered))
    for name, problem in found.problems.items() if scheme is None else ():
        if not problem.code.startswith(("needs-", "other-")):  # Those depend on the scheme.
            notes.append(f"{name}: {problem}")
    if key := found.unloaded:
        why, flag = f"the {key} could run code, so it was not loaded", "--trust-model-code"
        if is_url(getattr(target, key)):
            why, flag = "the endpoint was not contacted", "--allow-host"
        tries = "" if target.task == GENERATION else ", and with that flag check tries it too"
        notes.append(f"{why}. Assessing it needs {flag}{tries}.")
    for note in dict.fromkeys(notes):
        if note not in said:
            log.warning("%s: %s", path, note)
    return result


def _own_scheme(target: Target) -> ResolvedScheme:
    """A scheme with no limits, that uses all that the target states."""
    specs = catalog.specs()
    requirements = [
        Requirement(id=key, spec=spec).resolved(specs[spec])
        for key, spec in _READ_BY.items()
        if getattr(target, key) and (target.favorable or "favorable" not in specs[spec].needs)
    ]
    changes = {"requirements": requirements, "specs": specs}
    return catalog.load_scheme("general").model_copy(update=changes)
