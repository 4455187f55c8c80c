"""What a scheme covers and what a target declares, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from certify.dossier.names import SPEC_NAMES
from certify.dossier.numbers import Figures, exact
from certify.formats import catalog
from certify.formats.checklist import CHECKLIST_SPEC
from certify.formats.declarations import DECLARATIONS, Condition, Hazard, Rule, When
from certify.formats.judging import Judge
from certify.formats.scheme import ResolvedScheme
from certify.formats.segments import WITHIN
from certify.formats.spec import JSON_SCHEMA, SAMPLE, Spec
from certify.formats.target import Join, Protected, Reasoning, Target
from certify.formats.target_settings import Preprocess
from certify.formats.tolerances import tolerance_words
from certify.text import amount, group_name, joined

_HEADINGS = {
    "prohibited": "Prohibited inputs",
    "directions": "Directions",
    "feature_groups": "Groups of inputs",
    "slices": "Slices",
    "hazards": "Hazards",
    "rules": "Rules",
    "terms": "Protected terms",
}
LIMIT_SOURCES = {
    "default": "a default of the scheme, not law",
    "guideline": "taken from a guideline, not law",
    "law": "set by law, according to the scheme",
}


def _all(items: Any, word: str = "and") -> str:
    texts = list(items)
    return joined(texts, len(texts), word)


def attribute_words(item: Protected) -> str:
    details = []
    if item.columns != [item.attribute]:
        details.append(f"column{'s' if len(item.columns) > 1 else ''} {joined(item.columns)}")
    if item.cuts:
        details.append(f"split at {joined(map(amount, item.cuts))}")
    return f"{item.attribute} ({', '.join(details)})" if details else item.attribute


def decision_words(threshold: float, favorable_scores: object) -> str:
    """Return at which scores the favorable outcome is given."""
    if favorable_scores == "low":
        return f"at a score below {threshold:,.12g}"
    if favorable_scores or not 0 <= threshold <= 1:
        return f"at a score of {threshold:,.12g} or more"
    return f"at a probability of {exact(threshold)} or more"


def reasoning_words(rule: Reasoning) -> str:
    parts = []
    if names := rule.irrelevant:
        place = f"among the top {rule.top_k} reasons" if rule.top_k > 1 else "as the top reason"
        parts.append(f"{_all(names, 'or')} {place}")
    if names := rule.forbidden:
        parts.append(f"any influence of {_all(names, 'or')}")
    if rule.highlights:
        parts.append(f"top words that miss those highlighted in {_all(rule.highlights)}")
    if rule.boxes or rule.masks:
        kinds = f" of {_all(rule.box_classes)}" if rule.box_classes else ""
        marks = f"boxes{kinds} in {rule.boxes}" if rule.boxes else f"masks in {rule.masks}"
        parts.append(f"top pixels that miss the {marks}")
    if rule.min_overlap:
        parts.append(f"an overlap under {rule.min_overlap:g}")
    if rule.layer:
        parts.append(f"read at the layer {rule.layer}")
    return "; ".join(parts)


def preprocess_words(steps: Preprocess) -> str:
    """Return the steps in their order; empty if there are none."""
    size, crop = (" × ".join(map(str, sides)) for sides in (steps.size, steps.crop))
    mean, std = (", ".join(map(amount, values)) for values in (steps.mean, steps.std))
    parts = [
        steps.white and f"white is {steps.white}",
        steps.channels == 1 and "made gray",
        size and f"{'resized' if steps.size[1:] else 'shorter side resized'} to {size} pixels",
        crop and f"center cropped to {crop if steps.crop[1:] else f'{crop} × {crop}'} pixels",
        mean and f"minus {mean}",
        std and f"divided by {std}",
    ]
    return "; ".join(str(part) for part in parts if part)


def _condition(condition: Condition) -> str:
    parts = [_all(condition.one_of, "or")] if condition.one_of else []
    parts += [f"not {_all(condition.none_of, 'or')}"] if condition.none_of else []
    for key in ("at_least", "above", "at_most", "below"):
        if (end := getattr(condition, key)) is not None:
            parts.append(f"{key.replace('_', ' ')} {amount(end)}")
    return " and ".join(parts) or "blank"


def _when(when: When) -> list[str]:
    return [f"{name} is {_condition(condition)}" for name, condition in when.items()]


def _hazard(hazard: Hazard) -> str:
    if hazard.answer is not None:
        harm = _condition(hazard.answer)
    else:
        way, by = ("high", hazard.over_by) if hazard.under_by is None else ("low", hazard.under_by)
        size = tolerance_words(by) if isinstance(by, str) else amount(by or 0)
        harm = f"too {way} by over {size}"
    among = _when(hazard.when) + _when({"the true outcome": hazard.truth} if hazard.truth else {})
    return f"the prediction is {harm}" + (f" where {' and '.join(among)}" if among else "")


def _rule(rule: Rule) -> str:
    where = f"where {' and '.join(_when(rule.when))}" if rule.when else "always"
    return f"{where}, the prediction must be {_condition(rule.answer)}"


def _judge(judge: Judge) -> str:
    flags = f", where it says {_all(judge.flags, 'or')}" if judge.flags else ""
    return (judge.model or f"the column {judge.column}") + flags


def _entries(kind: str, declared: Any) -> list[str]:
    if kind == "prohibited":
        return [_all(declared)]
    if kind == "directions":
        return [
            f"more {name} never {'hurts' if way == 'up' else 'helps'}"
            for name, way in declared.items()
        ]
    words: Mapping[str, Any] = {
        "feature_groups": _all,
        "slices": lambda when: " and ".join(_when(when)),
        "hazards": _hazard,
        "rules": _rule,
        "terms": lambda lists: ", ".join("/".join(words) for words in lists),
    }
    return [f"{title}: {words[kind](item)}" for title, item in declared.items()]


def join_words(join: Join) -> str:
    keys = (
        f"“{own}”" + ("" if own == theirs else f" (there “{theirs}”)")
        for own, theirs in join.keys.items()
    )
    taken = f"{_all(join.columns)} from " if join.columns else ""
    return f"{taken}{join.data}, matched {'exactly ' * join.exact}on {_all(keys)}"


def of_target(target: Target, *, briefly: bool = False) -> Iterator[tuple[str, list[str]]]:
    """Yield each heading with its entries, or `briefly` with their titles alone."""
    for kind, heading in _HEADINGS.items():
        if declared := getattr(target, kind):
            titles = briefly and kind not in ("prohibited", "directions")
            yield heading, list(declared) if titles else _entries(kind, declared)
    judges = {f"{name}: ": own for name, own in target.judges.items()}
    judges |= {"": target.judge} if target.judge else {}
    if chosen := [name + " and ".join(_when(own.when)) for name, own in judges.items() if own.when]:
        yield "Prompts chosen", chosen
    if not briefly and (named := [n + _judge(j) for n, j in judges.items() if j.column or j.model]):
        yield "Automatic judge", named
    if target.join:
        yield "Joined table", [join_words(target.join)]
    for name, shares in target.deployment_mix.items():
        yield "Mix in real use", [f"{name}: {_all(f'{g} {exact(s)}' for g, s in shares.items())}"]


def of_requirement(item: Figures, target: Target) -> Iterator[tuple[str, list[str]]]:
    """Yield who declared what this finding is about, each with their entries."""
    for name, parameter in item.spec.parameters.items():
        if (kind := parameter.type) in DECLARATIONS:
            if name in item.requirement.parameters:
                asked = parameter.declared(name, item.requirement.parameters[name])
                yield "the scheme", _entries(kind, asked)
            if own := getattr(target, kind):
                yield "the vendor", _entries(kind, own)


def spec_name(spec: Spec) -> str:
    """Return what a spec measures, in words that suit any verdict. A user's own has its title."""
    return SPEC_NAMES.get(spec.id, spec.title)


def short_name(item: Figures) -> str:
    """Return the spec's name, with the settings that tell requirements of one spec apart."""
    name, words = spec_name(item.spec), _settings(item, defaults=False)
    return f"{name} ({words})" if words else name


def _settings(item: Figures, *, defaults: bool) -> str:
    if item.is_checklist:
        return item.requirement.clause or item.requirement.id
    words = [f"by {' × '.join(item.requirement.by)}"] if item.requirement.by else []
    for name, value in item.requirement.parameters.items():
        if name == WITHIN and isinstance(value, list):
            words.append(f"within each {' × '.join(map(_division_words, value))}")
            continue
        parameter = item.spec.parameters[name]
        usual = value == parameter.default or name in (SAMPLE, JSON_SCHEMA)
        if name != "by" and parameter.type not in DECLARATIONS and (defaults or not usual):
            shown = amount(value) if isinstance(value, float | int) else value
            words.append(
                f"{name.replace('_', ' ')} {_all(shown) if isinstance(shown, list) else shown}"
            )
    return ", ".join(words)


def parameter_words(item: Figures, *, defaults: bool = True) -> str:
    """Return a requirement's parameters in words, with or without those at their default."""
    words = _settings(item, defaults=defaults)
    worst = item.finding.segment if item.finding.segments[1:] and not defaults else None
    if not worst or item.is_segment_withheld:
        return words
    return f"{words}; worst{' shown' * item.finding.withheld}: {group_name(worst)}"


def _division_words(stored: object) -> str:
    """A signed requirement may come from a later release, so this does not validate it."""
    if isinstance(stored, dict) and stored.keys() == {"column", "period"}:
        return f"{stored['period']} of {stored['column']}"
    return str(stored)


def is_own(spec: Spec) -> bool:
    """Return whether the spec is a scheme's own, and not a shipped one."""
    return spec.id not in catalog.specs()


def origin_words(scheme: ResolvedScheme) -> str:
    return "ships with certify" if scheme.shipped else "the assessor’s own"


def ancestry_words(scheme: ResolvedScheme) -> str:
    return ", which extends ".join(
        f"{item.id} version {item.version} "
        f"({'ships with certify' if catalog.is_current(item) else 'as claimed'})"
        for item in scheme.ancestry
    )


def _limit_sources(scheme: ResolvedScheme) -> list[str]:
    """For each source, a sentence that names the requirements whose limits come from it."""
    limited = [item for item in scheme.requirements if item.limit and item.spec != CHECKLIST_SPEC]
    sentences, named = [], 0
    by_source = {
        key: [item.id for item in limited if item.limit_from == key] for key in LIMIT_SOURCES
    }
    for source, names in sorted(by_source.items(), key=lambda pair: len(pair[1])):
        if len(names) == 1:
            sentences.append(f"The limit of {names[0]} is {LIMIT_SOURCES[source]}.")
        elif names:
            rest = "other limit" if named else "limit"
            which = (
                rest
                if named + len(names) == len(limited)
                else f"limit of {joined(names, len(names))}"
            )
            sentences.append(f"Each {which} is {LIMIT_SOURCES[source]}.")
        named += len(names)
    return sentences


def statements(scheme: ResolvedScheme) -> list[str]:
    """Return the sentences that say which of the scheme's numbers are not law."""
    inherited = ["Inherited statements speak of the scheme that this one extends."]
    caution = inherited if scheme.ancestry and (scheme.not_law or scheme.not_covered) else []
    return [*_limit_sources(scheme), *caution, *scheme.not_law]


def facts(scheme: ResolvedScheme) -> list[tuple[str, str]]:
    """Return the scheme's ancestry, limits and gaps as headings with texts, for the terminal."""
    return [
        ("Extends", ancestry_words(scheme)),
        ("Limits", " ".join(statements(scheme))),
        *(("Not covered", f"{clause}: {what}") for clause, what in scheme.not_covered.items()),
    ]
