"""Print the reference of specs, from their YAML files. `make docs` stores it as specs.md."""

import textwrap
from collections.abc import Iterator

from certify.formats import catalog
from certify.formats.declarations import REQUIRED
from certify.formats.spec import TOLERANCE, Parameter, Spec

INTRODUCTION = """\
# Specs

<!-- Written by `make docs` from the files in properties/. Edit those. -->

A spec is one way to measure a property, and a [scheme](schemes.md) sets limits on specs. This page
describes every spec that ships with certify. You can also [add your own](plugins.md).

Each entry gives the question that the spec answers, its [statistic](statistics.md), and what it
does not show. *Needs* lists the keys that the [target](targets.md) must have. If it includes
`model`, recorded outputs are not enough. A scheme sets a spec's parameters under `with`.

Where `outcome` is the favorable one if left out, a performance spec first takes the target's
[`positive`](positive.md). With a [`unit`](samples.md#units), `sample` counts units. In place of a
`label`, [people can judge a sample](judged-outcomes.md) for most specs.

*SAFAAI Levels* 1, 2 and 3 are wrong predictions, wrong reasons, and errors in real use.
"""

BASES = {
    "machine": "It depends on the machine, so a replay skips it.",
    "supplied": "It is supplied by the vendor, not measured.",
}


def _parameter(name: str, parameter: Parameter) -> str:
    kind = " or ".join(f"`{choice}`" for choice in parameter.choices) or parameter.type
    kind += " or percentage" if name == TOLERANCE else ""
    default = "required" if parameter.required else parameter.default
    return f"| `{name}` | {kind} | {'' if default is None else default} | {parameter.description} |"


def _paragraphs(spec: Spec) -> Iterator[str]:
    yield f"**{spec.title}.** {spec.question}"
    if spec.method:
        yield spec.method
    declared = [p.type for p in spec.parameters.values() if p.type in REQUIRED]
    needs = ", ".join(f"`{need}`" for need in [*spec.needs, *declared]) or "nothing further"
    side = "at_most" if spec.better == "lower" else "at_least"
    yield " ".join(
        [
            f"Statistic `{spec.statistic}`, with an `{side}` limit. Needs {needs}.",
            *([f"For {spec.tasks[0]} only."] if len(spec.tasks) == 1 else []),
            *(
                [f"For {' and '.join(f'{kind}s' for kind in spec.inputs)}."]
                if len(spec.inputs) < 3
                else []
            ),
            *(["One counted case fails it."] if spec.strict else []),
            *([BASES[spec.basis]] if spec.basis in BASES else []),
        ]
    )
    yield f"*Does not show:* {spec.does_not_show}"


def reference() -> str:
    """Return the page that describes every shipped spec, as Markdown."""
    index, sections = ["| Property | Specs |", "|---|---|"], []
    for node in catalog.taxonomy().properties:
        own = [s for s in catalog.specs().values() if s.property.partition(".")[0] == node.id]
        links = (f"[{spec.id.partition('/')[2]}](#{spec.id.replace('/', '')})" for spec in own)
        index.append(f"| {node.title} | {', '.join(links)} |")
        sections += [f"## {node.title}", node.meaning]
        for spec in own:
            sections.append(f"### {spec.id}")
            sections += [
                textwrap.fill(text, 100, break_on_hyphens=False) for text in _paragraphs(spec)
            ]
            if spec.parameters:
                rows = [_parameter(*item) for item in spec.parameters.items()]
                head = ["| Parameter | Type | Default | Meaning |", "|---|---|---|---|"]
                sections.append("\n".join([*head, *rows]))
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(index), *sections]) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
