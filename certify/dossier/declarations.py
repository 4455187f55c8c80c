"""What a target and a requirement declare, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from certify.dossier.figures import Figures, exact
from certify.formats.declarations import DECLARATIONS, Condition, Hazard, Rule, When
from certify.formats.media import Preprocess
from certify.formats.parameters import SAMPLE
from certify.formats.target import Protected, Reasoning, Target
from certify.text import amount, joined

_HEADINGS = {
    "prohibited": "Prohibited inputs",
    "directions": "Directions",
    "feature_groups": "Groups of inputs",
    "slices": "Slices",
    "hazards": "Hazards",
    "rules": "Rules",
    "terms": "Protected terms",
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
    """The steps in their order; empty if there are none."""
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
        harm = f"too {way} by over {amount(by or 0)}"
    among = _when(hazard.when) + _when({"the true outcome": hazard.truth} if hazard.truth else {})
    return f"the answer is {harm}" + (f" where {' and '.join(among)}" if among else "")


def _rule(rule: Rule) -> str:
    where = f"where {' and '.join(_when(rule.when))}" if rule.when else "always"
    return f"{where}, the answer must be {_condition(rule.answer)}"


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


def of_target(target: Target, *, briefly: bool = False) -> Iterator[tuple[str, list[str]]]:
    """Each heading with its entries, or `briefly` with their titles alone."""
    for kind, heading in _HEADINGS.items():
        if declared := getattr(target, kind):
            titles = briefly and kind not in ("prohibited", "directions")
            yield heading, list(declared) if titles else _entries(kind, declared)
    for name, shares in target.deployment_mix.items():
        yield "Mix in real use", [f"{name}: {_all(f'{g} {exact(s)}' for g, s in shares.items())}"]


def of_requirement(item: Figures, target: Target) -> Iterator[tuple[str, list[str]]]:
    """Who declared what this finding is about, each with their entries."""
    for name, parameter in item.spec.parameters.items():
        if (kind := parameter.type) in DECLARATIONS:
            if name in item.requirement.parameters:
                asked = parameter.declared(name, item.requirement.parameters[name])
                yield "the scheme", _entries(kind, asked)
            if own := getattr(target, kind):
                yield "the vendor", _entries(kind, own)


def parameter_words(item: Figures, *, defaults: bool = True) -> str:
    words = [f"by {' × '.join(item.requirement.by)}"] if item.requirement.by else []
    for name, value in item.requirement.parameters.items():
        parameter = item.spec.parameters[name]
        usual = value == parameter.default or name == SAMPLE
        if name != "by" and parameter.type not in DECLARATIONS and (defaults or not usual):
            shown = amount(value) if isinstance(value, float | int) else value
            words.append(
                f"{name.replace('_', ' ')} {_all(shown) if isinstance(shown, list) else shown}"
            )
    return ", ".join(words)
