"""Writes the form on which an evaluator answers a scheme's checklist items."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from certify.dataset.candidates import model_marks
from certify.dataset.checklist import Documents, asks, read_form
from certify.dataset.targets import locate
from certify.errors import InputError
from certify.files import write_file
from certify.formats.checklist import CHECKLIST, Checklist, Item
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.text import visible

_HEAD = """\
# Read the documents, write your name, and fill in three lines for each item:
#   answer: met, or not met. An item with only_if may also get: does not apply
#   place:  the section or the page that shows it. Only "met" needs one.
#   remark: what you found, what is lacking, or why the item does not apply.
# If another document shows it, write that one's name, from the list at the end.
# Write between the double quotes. Within them, quote with 'single' ones.
# Your name, the places and the remarks are published with whatever is signed.
format: 1"""


class Written(NamedTuple):
    items: int
    kept: int
    """The items whose answers were taken over."""
    missing: list[str]
    """The documents that the items cite, and that the target lacks."""


def write_form(target: Path, scheme: ResolvedScheme, out: Path, keep: Path | None) -> Written:
    """Write a form for this model and these documents, with the answers in `keep` that hold."""
    if not (asked := scheme.checklist):
        raise InputError(f"The scheme {scheme.id} has no checklist items, so it needs no form.")
    located = locate(target, {CHECKLIST: None})
    documents = Documents(located.sources)
    (model,) = model_marks(located.target, located.sources.get("model"), None)
    earlier = read_form(keep) if keep else Checklist(items={})
    lines = [_HEAD, _line("evaluator", earlier.evaluator), "items:"]
    kept, cited = 0, []
    for requirement in asked:
        given = {k: v for k, v in requirement.parameters.items() if k in Item.model_fields}
        item, old = Item.model_validate(given), earlier.items.get(requirement.id)
        if (
            old
            and earlier.model == model
            and asks(old, item.question, item.only_if)
            and earlier.digests.get(old.document) == documents.digests.get(old.document)
        ):
            item, kept = old, kept + bool(old.answer)
        cited.append(item.document)
        lines += _item(requirement, item)
    lines += [
        "",
        "# The model that you answer for. Leave this line as it is.",
        _line("model", model),
    ]
    if documents.digests:
        lines += ["", "# The documents that you read. Leave these lines as they are.", "digests:"]
        lines += [f'  {name}: "{digest}"' for name, digest in documents.digests.items()]
    write_file(out, "\n".join([*lines, ""]).encode())
    missing = [name for name in dict.fromkeys(cited) if not documents.is_supplied(name)]
    return Written(len(asked), kept, missing)


def _item(requirement: Requirement, item: Item) -> Iterator[str]:
    yield ""
    if requirement.clause:
        yield f"  # {visible(' '.join(requirement.clause.split()))}"
    yield f"  {requirement.id}:"
    for key, text in (("question", item.question), ("only_if", item.only_if)):
        if text:
            yield f"    {key}: >-"
            wrapped = textwrap.wrap(text, 90, break_long_words=False, break_on_hyphens=False)
            yield from (f"      {part}" for part in wrapped)
    yield f"    document: {item.document}"
    yield from (f"    {_line(key, getattr(item, key))}" for key in ("answer", "place", "remark"))


def _line(key: str, text: str) -> str:
    return f"{key}: {json.dumps(text, ensure_ascii=False)}"
