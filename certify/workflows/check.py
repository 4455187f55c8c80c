"""Validate a spec, a scheme, a target or a body's details, without running anything."""

import logging
from pathlib import Path

from certify.errors import InputError, SettingError
from certify.formats import catalog
from certify.formats.base import Format
from certify.formats.certificate import Details
from certify.formats.documents import Document
from certify.formats.scheme import Scheme
from certify.formats.spec import Spec
from certify.formats.target import Target
from certify.text import joined, quoted, suggestion

_KINDS: dict[str, type[Format]] = {
    "target": Target,
    "scheme": Scheme,
    "spec": Spec,
    "details file": Details,
}

log = logging.getLogger("certify")


def check(path: Path) -> str:
    """Returns the kind of file that it is, which is the one whose keys it shares most."""
    document = Document.from_yaml(path)
    keys = set(document.data) - {"format"} if isinstance(document.data, dict) else set()
    shared = {kind: len(keys & set(model.model_fields)) for kind, model in _KINDS.items()}
    kind = max(shared, key=shared.__getitem__)
    if not shared[kind]:
        raise InputError(f"{path}: this is no {joined(_KINDS, word='or')}. Check the path.")
    with document.locating():
        if kind == "scheme":
            catalog.parse_scheme(document)
        elif kind == "spec":
            spec = document.parse(Spec)
            check_spec(spec)
            catalog.require_own_id(spec)
        elif kind == "target":
            _check_target(path)
        else:
            document.parse(Details)
    return kind


def check_spec(spec: Spec) -> None:
    from certify.evidence.statistics import find_statistic
    from certify.scores.registry import find_score

    known = catalog.taxonomy().names()
    if spec.property not in known:
        hint = suggestion(spec.property, known) or f" There are {joined(known, 30)}."
        raise SettingError(f"There is no property {quoted(spec.property)}.{hint}", "property")
    statistic, taken = find_statistic(spec.statistic), find_score(spec.score).parameters
    if statistic.better not in (None, spec.better):
        raise SettingError(f"For {statistic.name}, better must be {statistic.better}.", "better")
    if statistic.compares_groups and "protected" not in spec.needs:
        raise SettingError(f"{statistic.name} compares groups. Add protected to needs.", "needs")
    for name in spec.parameters:
        if name not in taken:
            hint = suggestion(name, taken) or f" It takes {joined(taken)}."
            raise SettingError(
                f"{spec.score} has no parameter {quoted(name)}.{hint}", "parameters", name
            )
    for name, parameter in taken.items():
        if parameter.default is parameter.empty and name not in spec.parameters:
            raise SettingError(f"{spec.score} needs {quoted(name)}. Add it to parameters.", "score")


def _check_target(path: Path) -> None:
    from certify.inputs.model_files import NeedsTrust
    from certify.inputs.readers import open_table
    from certify.workflows.targets import locate, open_target

    located = locate(path)
    try:
        for note in open_target(located, trust_model_code=False).layout.notes:
            log.warning("%s: %s", path, note)
    except NeedsTrust:
        target = located.target
        table = open_table(located.sources["data"], target.read)
        for key in ("label", "unit"):
            if column := getattr(target, key):
                table.require(column, key)
        for index, item in enumerate(target.protected):
            for column in item.columns:
                table.require(column, "protected", index)
        log.warning(
            "%s: the model could run code, so it was not loaded. Assessing it needs "
            "--trust-model-code.",
            path,
        )
