"""The taxonomy, specs and schemes that ship with certify, and users' schemes resolved on them."""

import re
import unicodedata
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from functools import cache
from pathlib import Path
from typing import Any, cast

from certify.errors import InputError, SettingError
from certify.files import StrPath, shipped
from certify.formats import released
from certify.formats.base import percentage
from certify.formats.documents import Document, respelled
from certify.formats.scheme import (
    AUDITED_CATEGORIES,
    MAX_ANCESTORS,
    Ancestor,
    Requirement,
    ResolvedScheme,
    Scheme,
    inherited_settings,
    loosenings,
    restated,
)
from certify.formats.spec import Spec, Taxonomy
from certify.formats.yaml_text import parse_yaml
from certify.text import folded, joined, quoted, suggestion

SchemeSource = StrPath | Mapping[str, Any]

# Digits, and Cyrillic and Greek letters, that pass for Latin ones.
_LOOKALIKES = str.maketrans(
    "01i\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u03b1\u03b9\u03bf",
    "ollaeopcyxslalo",
)


@cache
def taxonomy() -> Taxonomy:
    return Document.from_yaml(shipped("properties") / "taxonomy.yaml").parse(Taxonomy)


class _ShippedSpecs(Mapping[str, Spec]):
    """A spec's id is its path, so its file is read only when the spec is needed."""

    def __init__(self) -> None:
        paths = sorted(shipped("properties").glob("*/*.yaml"))
        self._paths = {f"{path.parent.name}/{path.stem}": path for path in paths}
        self._read: dict[str, Spec] = {}

    def __getitem__(self, name: str) -> Spec:
        if name not in self._read:
            self._read[name] = Document.from_yaml(self._paths[name]).parse(Spec)
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@cache
def specs() -> Mapping[str, Spec]:
    """Return the shipped specs by id."""
    return _ShippedSpecs()


@cache
def schemes() -> dict[str, ResolvedScheme]:
    """Return the shipped schemes by id."""
    return {name: _shipped_scheme(name) for name in _shipped_files()}


@cache
def _shipped_files() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in shipped("schemes").glob("*.yaml")))


@cache
def _shipped_scheme(name: str) -> ResolvedScheme:
    return _resolve(Document.from_yaml(_shipped_files()[name])).model_copy(update={"shipped": True})


@cache
def _shipped_title(name: str) -> str:
    """Only this key is read, since resolving every scheme takes longer than a small run."""
    (entry,) = re.findall(rb"(?m)^title:.*\n(?: .*\n)*", _shipped_files()[name].read_bytes())
    return cast(dict[str, str], parse_yaml(entry, name)[0])["title"]


def _shipped_version(name: str, as_in: ResolvedScheme | None) -> ResolvedScheme:
    """The released version that `as_in` is or extends, and otherwise today's."""
    if as_in is not None:
        for ancestor in (as_in.as_ancestor, *as_in.ancestry):
            if ancestor.id == name and (earlier := released.rebuilt(ancestor, as_in.specs)):
                return earlier
    return _shipped_scheme(name)


def load_scheme(source: SchemeSource, as_in: ResolvedScheme | None = None) -> ResolvedScheme:
    """Return a shipped scheme by its id, or the user's own from a file or a mapping.

    With `as_in`, shipped schemes and specs have the released versions that this stored scheme uses.
    That serves to recognize what was stored, and never to assess.
    """
    if isinstance(source, Mapping):
        return parse_scheme(Document("scheme", dict(source)), as_in=as_in)
    if str(source) in _shipped_files():
        return _shipped_version(str(source), as_in)
    if not Path(source).exists():
        raise InputError(f"{source}: this is neither a file nor a shipped scheme.{_hint(source)}")
    return parse_scheme(Document.from_yaml(Path(source)), as_in=as_in)


def anchored(scheme: Mapping[str, Any]) -> dict[str, Any]:
    """Return a scheme's mapping with absolute paths, so that it means the same in any folder."""
    given, plain = Document("scheme", dict(scheme)).parse(Scheme), dict(scheme)
    if given.extends and given.extends not in _shipped_files():
        plain["extends"] = str(Path(given.extends).absolute())
    if given.specs:
        plain["specs"] = [str(Path(name).absolute()) for name in given.specs]
    return plain


def parse_scheme(
    document: Document, children: tuple[str, ...] = (), as_in: ResolvedScheme | None = None
) -> ResolvedScheme:
    """Resolve and vet a scheme. `children` are the files that extend it, the nearest last."""
    with document.locating():
        return vetted(_resolve(document, children, as_in))


def _hint(name: StrPath) -> str:
    return suggestion(name, schemes()) or f" The shipped ones are: {joined(schemes())}."


def _resolve(
    document: Document, children: tuple[str, ...] = (), as_in: ResolvedScheme | None = None
) -> ResolvedScheme:
    scheme = document.parse(Scheme)
    parent = _parent(scheme.extends, (*children, document.name), as_in) if scheme.extends else None
    earlier = {k: v for k, v in as_in.specs.items() if released.has_spec(v)} if as_in else {}
    inherited = earlier | (parent.specs if parent else {})
    known = _known_specs(scheme, Path(document.name).parent, inherited)
    requirements = {item.id: item for item in parent.requirements} if parent else {}
    typed = respelled(document.data, Scheme, document.lines).get("requirements")
    for index, entry in enumerate(scheme.requirements):
        try:
            requirements[entry.id] = _requirement(entry, requirements, known)
            _require_no_percent(dict(typed[index]), known[requirements[entry.id].spec])
        except SettingError as error:
            raise SettingError(str(error), "requirements", index, *error.keys) from error
    fields = {key: value for key, value in scheme if key != "extends"}
    fields |= inherited_settings(scheme, parent) if parent else {}
    fields["requirements"] = list(requirements.values())
    fields["specs"] = {item.spec: known[item.spec] for item in requirements.values()}
    resolved = Document(document.name, fields).parse(ResolvedScheme)
    for loosening in loosenings(resolved, parent) if parent else ():
        raise loosening
    return resolved


def _require_no_percent(typed: Mapping[str, Any], spec: Spec) -> None:
    for side in ("at_least", "at_most"):
        is_amount = spec.described().is_amount and spec.shown_as != "percent"
        if is_amount and percentage(typed.get(side)) is not None:
            raise SettingError(f'The limit of {spec.id} is no share. Write it without "%".', side)


def _parent(name: str, children: tuple[str, ...], as_in: ResolvedScheme | None) -> ResolvedScheme:
    if name in _shipped_files():
        return _shipped_version(name, as_in)
    path = Path(children[-1]).parent / name
    if not _is_file(path):
        message = f"extends is {quoted(name)}, which is neither a file nor a shipped scheme."
        raise SettingError(message + _hint(name), "extends")
    if any(_is_file(Path(child)) and path.samefile(child) for child in children):
        circle = " extends ".join([*children, str(path)])
        raise SettingError(f"The schemes form a circle: {circle}. Remove one extends.", "extends")
    if len(children) > MAX_ANCESTORS:
        message = f"Over {MAX_ANCESTORS} schemes extend one another. Merge some."
        raise SettingError(message, "extends")
    return parse_scheme(Document.from_yaml(path), children, as_in)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _known_specs(scheme: Scheme, folder: Path, inherited: Mapping[str, Spec]) -> Mapping[str, Spec]:
    known = ChainMap(dict(inherited), cast(MutableMapping[str, Spec], specs()))
    for index, name in enumerate(scheme.specs):
        if not _is_file(folder / name):
            message = f"There is no file {quoted(name)}. Give its path from the scheme's folder."
            raise SettingError(message, "specs", index)
        document = Document.from_yaml(folder / name)
        spec = document.parse(Spec)
        with document.locating():
            require_own_id(spec)
        if known.setdefault(spec.id, spec).model_dump() != spec.model_dump():
            raise SettingError(
                f"{quoted(name)} has the id {quoted(spec.id)}, and so has another spec of this "
                "scheme or of the one that it extends. Choose another id.",
                "specs",
                index,
            )
    return known


def _requirement(
    entry: Requirement, earlier: Mapping[str, Requirement], known: Mapping[str, Spec]
) -> Requirement:
    if inherited := earlier.get(entry.id):
        return restated(entry, inherited, known[inherited.spec])
    if entry.id.casefold() in map(str.casefold, earlier):
        hint = suggestion(entry.id, earlier)
        raise SettingError(f"The id {quoted(entry.id)} is all but an inherited one.{hint}", "id")
    if not entry.spec:
        hint = suggestion(entry.id, earlier)
        hint = hint and f" Or is this an inherited requirement?{hint}"
        raise SettingError(f'spec is missing. Add a line "spec: ...".{hint}', "spec")
    if entry.spec not in known:
        hint = suggestion(entry.spec, known)
        hint = hint or ' See certify list specs, or name your own file under "specs: [FILE]".'
        raise SettingError(f"There is no spec {quoted(entry.spec)}.{hint}", "spec")
    return entry.resolved(known[entry.spec])


def is_shipped(name: Ancestor) -> bool:
    """Return whether this release or an earlier one came with exactly that scheme."""
    return is_current(name) or name in released.schemes()


def is_current(name: Ancestor) -> bool:
    """Return whether this release comes with exactly that scheme."""
    return name.id in _shipped_files() and name == _shipped_scheme(name.id).as_ancestor


def outdated(scheme: ResolvedScheme) -> list[Requirement]:
    """Return the requirements whose shipped spec has a newer version, or ships no more."""

    def is_outdated(spec: Spec) -> bool:
        current = specs().get(spec.id)
        return spec.version < current.version if current else released.has_spec(spec)

    return [item for item in scheme.requirements if is_outdated(scheme.specs[item.spec])]


def vetted(scheme: ResolvedScheme) -> ResolvedScheme:
    """Return the scheme, marked as shipped only if it is or was. Refuse a borrowed name."""
    for spec in scheme.specs.values():
        if not released.has_spec(spec):
            require_own_id(spec)
    if is_shipped(scheme.as_ancestor):
        return scheme.model_copy(update={"shipped": True})
    for name in _shipped_files():
        for key, ours in (("id", name), ("title", _shipped_title(name))):
            if _letters(getattr(scheme, key)) == _letters(ours):
                raise SettingError(
                    f"The {key} {quoted(getattr(scheme, key))} is reserved for a shipped scheme, "
                    f"and this one differs from it. Choose another {key}.",
                    key,
                )
        # An ancestor that is exactly one shipped scheme cannot pass for another.
        if any(item.id == name or not is_current(item) for item in scheme.ancestry):
            _require_true_descent(scheme, _shipped_scheme(name))
    if scheme.summary:
        _require_whole_audit(scheme)
    return scheme.model_copy(update={"shipped": False})


def _require_true_descent(scheme: ResolvedScheme, ours: ResolvedScheme) -> None:
    claim = f"The scheme claims to extend the shipped scheme {quoted(ours.id)}"
    digests = {ours.digest, *(item.sha256 for item in released.schemes() if item.id == ours.id)}
    for ancestor in scheme.ancestry:
        if _letters(ancestor.id) == _letters(ours.id) or ancestor.sha256 in digests:
            is_ours = ancestor == ours.as_ancestor
            parent = ours if is_ours else released.rebuilt(ancestor, scheme.specs)
            if parent is None:
                raise SettingError(f"{claim}, but not as any known release has it. Assess again.")
            for loosening in loosenings(scheme, parent):
                raise SettingError(f"{claim}, but loosens it. {loosening}")


def _require_whole_audit(scheme: ResolvedScheme) -> None:
    """The summary says that it follows the rule, so the scheme must."""
    conditions, rates = scheme.conditions, {spec for spec, _ in scheme.audited}
    complete = rates and len(scheme.audited) == len(rates) * len(AUDITED_CATEGORIES)
    allowed = _shipped_scheme("nyc-ll144").conditions.exclude_groups_under_share
    excludes_more = (
        conditions.exclude_groups_under_rows or conditions.exclude_groups_under_share > allowed
    )
    if not complete or excludes_more or not conditions.exclude_unknown_groups:
        raise SettingError(
            "This summary needs impact ratios by sex, by race and by both, with unknown groups "
            f"excluded and otherwise only those under {allowed:.0%}. Keep to that, as nyc-ll144 "
            "and nyc-ll144-scoring do, or write a scheme without the summary.",
            "summary" if not complete else "conditions",
        )


def require_own_id(spec: Spec) -> None:
    """Refuse a spec that has a shipped spec's id, or a lookalike, and other content."""
    ours = _reserved_ids().get(_letters(spec.id))
    if ours and specs()[ours].model_dump() != spec.model_dump():
        raise SettingError(
            f"The id {quoted(spec.id)} is reserved for a shipped spec, and this one differs from "
            "it. Choose another id.",
            "id",
        )


@cache
def _reserved_ids() -> dict[str, str]:
    return {_letters(name): name for name in specs()}


def _letters(name: str) -> str:
    plain = unicodedata.normalize("NFKD", folded(unicodedata.normalize("NFKC", name)))
    return re.sub(r"[\W_]", "", plain).translate(_LOOKALIKES)
