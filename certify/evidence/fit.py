"""Whether a spec suits its score function, and a requirement the target."""

from collections.abc import Mapping
from typing import Any

from certify.errors import DoesNotFit, SettingError
from certify.evidence.statistics import find_statistic
from certify.formats import catalog
from certify.formats.declarations import DECLARATIONS, REQUIRED, names_in
from certify.formats.media import MEDIA, Medium
from certify.formats.parameters import SAMPLE
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.formats.spec import Spec
from certify.inputs.declared import present_columns
from certify.inputs.layout import Layout
from certify.inputs.spelling import loose_key
from certify.inputs.tables import Table
from certify.notices import Notice
from certify.scores.answers import NEEDS_MODEL
from certify.scores.registry import find_score
from certify.text import joined, listed, quoted, suggestion

_SUPPLIED = ("label", "train_data", "test_cases")


def check_spec(spec: Spec) -> None:
    known = catalog.taxonomy().names()
    if spec.property not in known:
        hint = suggestion(spec.property, known) or f" There are {joined(known, 30)}."
        raise SettingError(f"There is no property {quoted(spec.property)}.{hint}", "property")
    statistic, score = find_statistic(spec.statistic), find_score(spec.score)
    taken = score.parameters
    if spec.basis == "machine" and not (score.timed or score.plugin):
        raise SettingError(
            f"{spec.score} does not depend on the machine, so no replay may skip it. Remove basis.",
            "basis",
        )
    if statistic.better not in (None, spec.better):
        raise SettingError(f"For {statistic.name}, better must be {statistic.better}.", "better")
    if statistic.compares_groups and "protected" not in spec.needs:
        raise SettingError(f"{statistic.name} compares groups. Add protected to needs.", "needs")
    if spec.range != (0, 1) and not statistic.averages:
        raise SettingError(f"range applies to a mean, not to {statistic.name}.", "range")
    if SAMPLE in spec.parameters and not statistic.sampled:
        raise SettingError(f"A {statistic.name} must see every row.", "parameters", SAMPLE)
    own = {SAMPLE, *spec.range, *(["by"] if statistic.compares_groups else [])}
    for name in spec.parameters:
        if name not in taken and name not in own:
            hint = suggestion(name, taken) or f" It takes {joined(taken)}."
            raise SettingError(
                f"{spec.score} has no parameter {quoted(name)}.{hint}", "parameters", name
            )
    for name, parameter in taken.items():
        given = spec.parameters.get(name)
        if parameter.default is parameter.empty and not (
            given and (given.required or given.default is not None or given.type in DECLARATIONS)
        ):
            raise SettingError(
                f"{spec.score} needs {quoted(name)}. Add it to parameters, with a default or "
                '"required: true".',
                "score",
            )


def require_fit(scheme: ResolvedScheme, requirement: Requirement, layout: Layout) -> None:
    spec, target = scheme.specs[requirement.spec], layout.target
    if layout.outcomes.task not in spec.tasks:
        raise DoesNotFit(
            Notice("other-task", spec=spec.id, expected=spec.tasks[0], task=layout.outcomes.task)
        )
    if "model" in spec.needs and layout.features is None:
        raise DoesNotFit(NEEDS_MODEL)
    if target.medium not in spec.inputs:
        raise DoesNotFit(_other_medium(spec, target.medium))
    for key in _SUPPLIED:
        if key in spec.needs and getattr(target, key) is None:
            raise DoesNotFit(Notice(f"needs-{key}"))
    if "protected" in spec.needs_for(target.medium):
        conditions = scheme.conditions
        for name in [*(requirement.by or conditions.attributes), *conditions.required_groups]:
            if name not in layout.attributes:
                raise DoesNotFit(Notice("needs-attribute", name=name))
        if not layout.attributes:
            raise DoesNotFit(Notice("needs-protected"))
    if "favorable" in spec.needs and not layout.favorable:
        raise SettingError(
            f"The requirement {quoted(requirement.id)} needs the outcome that benefits the person. "
            f'Add "favorable: ..." with {listed(layout.outcomes.classes, 20, "or")}.',
            "favorable",
        )


def _other_medium(spec: Spec, medium: Medium) -> Notice:
    fitting = [
        other.id
        for other in catalog.specs().values()
        if other.property == spec.property and other.inputs == [medium]
    ]
    expected = joined((MEDIA[item] for item in spec.inputs), word="or")
    if fitting:
        return Notice(
            "other-input-has-specs", expected=expected, given=MEDIA[medium], specs=fitting
        )
    return Notice("other-input", expected=expected, given=MEDIA[medium])


def require_groups(scheme: ResolvedScheme, layout: Layout, table: Table) -> None:
    for name, required in scheme.conditions.required_groups.items():
        attribute = layout.attributes[name]
        codes = attribute.codes(attribute.examples(table))
        present = {loose_key(attribute.groups[code]) for code in codes}
        if absent := [group for group in required if loose_key(group) not in present]:
            raise DoesNotFit(Notice("required-groups-absent", values=absent, attribute=name))


def settings_for(
    spec: Spec, requirement: Requirement, layout: Layout
) -> tuple[dict[str, Any], list[str]]:
    """The parameters with the target's declarations added, and the columns that they name."""
    settings: dict[str, Any] = dict(requirement.parameters)
    names: list[str] = []
    for name, parameter in spec.parameters.items():
        if parameter.type == "columns":
            names += settings.get(name, [])
        elif (kind := parameter.type) in DECLARATIONS:
            own = getattr(layout.target, kind)
            asked = parameter.declared(name, settings[name]) if name in settings else type(own)()
            settings[name] = _together(kind, asked, own)
            if not settings[name] and kind in REQUIRED:
                raise DoesNotFit(Notice("needs-declaration", kind=kind, example=REQUIRED[kind]))
            names += [item for item, _ in names_in(kind, settings[name])]
    columns = [c for name in names for c in present_columns(layout.target, name, layout.columns)]
    return settings, columns


def _together(kind: str, asked: Any, own: Any) -> Any:
    """The target's can only add to the scheme's."""
    if not isinstance(asked, Mapping):
        return list(dict.fromkeys([*asked, *own]))
    merged = dict(asked)
    for title, item in own.items():
        if kind == "directions" and merged.get(title, item) != item:
            raise DoesNotFit(Notice("opposite-directions", name=title))
        while merged.get(title, item) != item:
            title += " (the target's)"
        merged[title] = item
    return merged
