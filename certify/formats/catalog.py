"""The taxonomy, specs and schemes that ship with certify, and users' schemes resolved on them."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from certify.errors import InputError, SettingError
from certify.files import StrPath, shipped
from certify.formats.documents import Document
from certify.formats.scheme import ResolvedScheme, Scheme
from certify.formats.spec import Spec, Taxonomy
from certify.text import folded, joined, quoted, suggestion

SchemeSource = StrPath | Mapping[str, Any]


@cache
def taxonomy() -> Taxonomy:
    return Document.from_yaml(shipped("properties") / "taxonomy.yaml").parse(Taxonomy)


@cache
def specs() -> dict[str, Spec]:
    paths = sorted(shipped("properties").glob("*/*.yaml"))
    return {spec.id: spec for spec in (Document.from_yaml(path).parse(Spec) for path in paths)}


@cache
def schemes() -> dict[str, ResolvedScheme]:
    paths = sorted(shipped("schemes").glob("*.yaml"))
    resolved = (_resolve(Document.from_yaml(path).parse(Scheme)) for path in paths)
    return {scheme.id: scheme.model_copy(update={"shipped": True}) for scheme in resolved}


def load_scheme(source: SchemeSource) -> ResolvedScheme:
    """A shipped scheme by its id, or the user's own from a file or a mapping."""
    if isinstance(source, Mapping):
        return parse_scheme(Document("scheme", dict(source)))
    if str(source) in schemes():
        return schemes()[str(source)]
    if not Path(source).exists():
        hint = suggestion(source, schemes()) or f" The shipped ones are: {joined(schemes())}."
        raise InputError(f"{source}: this is neither a file nor a shipped scheme.{hint}")
    return parse_scheme(Document.from_yaml(Path(source)))


def parse_scheme(document: Document) -> ResolvedScheme:
    with document.locating():
        return vetted(_resolve(document.parse(Scheme)))


def _resolve(scheme: Scheme) -> ResolvedScheme:
    requirements = []
    for index, requirement in enumerate(scheme.requirements):
        if requirement.spec not in specs():
            hint = suggestion(requirement.spec, specs()) or " See certify list specs."
            message = f"There is no spec {quoted(requirement.spec)}.{hint}"
            raise SettingError(message, "requirements", index, "spec")
        try:
            requirements.append(requirement.resolved(specs()[requirement.spec]))
        except SettingError as error:
            raise SettingError(str(error), "requirements", index, *error.keys) from error
    used = {requirement.spec: specs()[requirement.spec] for requirement in requirements}
    return ResolvedScheme(**{**dict(scheme), "requirements": requirements, "specs": used})


def vetted(scheme: ResolvedScheme) -> ResolvedScheme:
    """The scheme, marked as shipped only if it is, unless it borrows a shipped name."""
    for spec in scheme.specs.values():
        require_own_id(spec)
    for ours in schemes().values():
        if scheme.digest == ours.digest:
            return ours
        for key in ("id", "title"):
            if _letters(getattr(scheme, key)) == _letters(getattr(ours, key)):
                raise SettingError(
                    f"The {key} {quoted(getattr(scheme, key))} is reserved for a shipped scheme, "
                    f"and this one differs from it. Choose another {key}.",
                    key,
                )
    return scheme.model_copy(update={"shipped": False})


def require_own_id(spec: Spec) -> None:
    if specs().get(spec.id, spec).model_dump() != spec.model_dump():
        raise SettingError(
            f"The id {quoted(spec.id)} is reserved for a shipped spec, and this one differs from "
            "it. Choose another id.",
            "id",
        )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))
