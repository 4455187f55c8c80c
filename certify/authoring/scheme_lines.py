"""The lines of a draft that only a scheme asks for."""

from collections.abc import Collection, Iterator

from certify.authoring.draft import CHOOSE, COLUMN, FILE, Line, Placeholder, Setting
from certify.authoring.needs import PROBABILITIES, Needs, fits_prompts
from certify.formats.scheme import ResolvedScheme
from certify.formats.target_settings import MODALITY_WORDS, ModalityName
from certify.text import joined, listed, plural

_EXAMPLES: dict[str, tuple[object, str]] = {
    "text": (COLUMN, "the text that the model reads"),
    "image": (COLUMN, "the image files that the model reads"),
    "choices": ([COLUMN, COLUMN], "the options' columns, for match: choice"),
    "favorable": (CHOOSE, "the outcome that benefits the person"),
    "positive": (CHOOSE, "the class to detect"),
    "in_use_since": (Placeholder("YOUR DATE"), "when the model was first put to use"),
    "data_description": (Placeholder("WHAT THE DATA IS"), "its source, and why it was chosen"),
    "previous_model": (FILE, "the version that this one replaces; train_data may do instead"),
    "deployment_data": (FILE, "the model's inputs from real use; or else deployment_mix"),
    "deployment_mix": ({COLUMN: {CHOOSE: 1}}, "each group's share in real use"),
    "test_cases": (FILE, "a table of inputs, each with the prediction to expect"),
    "checklist": (FILE, "an evaluator's answers; certify checklist writes the form"),
    "prohibited": ([COLUMN], "what must have no influence"),
    "directions": ({COLUMN: "up"}, "up where more must never hurt, down where it must never help"),
    "slices": ({"name": {COLUMN: CHOOSE}}, "kinds of row on which the model must do well"),
    "hazards": ({"name": {"truth": CHOOSE, "answer": CHOOSE}}, "the errors that do harm"),
    "rules": (
        {"name": {"when": {COLUMN: CHOOSE}, "answer": CHOOSE}},
        "what the model must predict for certain inputs",
    ),
}


def further_settings(needs: Needs, written: Collection[str]) -> Iterator[Line]:
    """Yield an example for each needed key that is not among those `written`."""
    terms = {name: [[CHOOSE, CHOOSE]] for name in needs.attributes or ["sex"]}
    examples = _EXAMPLES | {
        "documents": (dict.fromkeys(needs.documents, FILE), "the vendor's documents"),
        "terms": (terms, "words that stand for each group, such as he and she"),
    }
    for key in needs.keys:
        if key not in (*written, PROBABILITIES):
            yield Setting(key, *examples[key])


def misfits(scheme: ResolvedScheme, medium: ModalityName, task: str, rows: int) -> Iterator[str]:
    """Yield a remark on each thing that the scheme asks for, and that no key can supply."""
    specs = {item.id: scheme.specs[item.spec] for item in scheme.requirements}
    if medium == "prompt":
        if names := [name for name, spec in specs.items() if not fits_prompts(spec)]:
            yield f"{joined(names, 30)} cannot be measured for a language model."
        specs = {}
    if names := [name for name, spec in specs.items() if medium not in spec.inputs]:
        yield f"{joined(names, 30)} cannot be measured if the input is {MODALITY_WORDS[medium]}."
    if names := [name for name, spec in specs.items() if task not in spec.tasks]:
        yield f"{joined(names, 30)} cannot be measured for {task}."
    conditions = scheme.conditions
    if rows < conditions.min_rows:
        yield f"The scheme asks for {plural(conditions.min_rows, 'row')}, and the data has fewer."
    if conditions.min_audited:
        picks = plural(conditions.min_audited, "pick")
        yield f"The scheme asks for an audit with {picks} that people judged: assess --attach."
    if conditions.forbidden_assumptions:
        yield f"The scheme forbids the assumptions {listed(conditions.forbidden_assumptions)}."
