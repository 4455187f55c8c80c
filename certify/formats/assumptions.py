"""Assumptions: what the data cannot show, and someone therefore answers for by name."""

from collections.abc import Iterable
from typing import Annotated, get_args

from pydantic import BeforeValidator

from certify.formats.base import Format, Text, as_list, reject
from certify.notices.wording import AssumptionId
from certify.text import joined, quoted, suggestion

MEANINGS: dict[AssumptionId, str] = {
    "labels-missing-at-random": "Rows without a true outcome are like the others.",
    "groups-missing-at-random": "Rows whose group is not recorded are like the others.",
    "independent-rows": (
        "Rows that repeat, share an id, follow each other in time or have no unit are separate "
        "cases."
    ),
    "rewritten-data": "What the target replaces or leaves out in the data is right.",
    "unseen-in-training": "The model was not trained on the test cases.",
    "modelled-shift": "Real use differs from the test data only in the ways that were modelled.",
    "small-groups-not-covered": "The result need not hold for small groups.",
    "codes-are-values": "Outcomes and groups that look like codes for a missing value are real.",
    "groups-are-distinct": "Groups whose names look alike are different groups.",
    "inputs-as-in-use": "The model was given its inputs as it gets them in real use.",
    "same-answers-across-versions": "Another version of its library gives the same predictions.",
    "no-larger-weights": "No case could have had a larger sampling weight than those in the data.",
    "units-count-equally": "The units are real, and one with more rows matters no more.",
    "one-kind-of-prompt": "Prompts in real use follow the same template as the test prompts.",
    "replies-are-complete": "No recorded reply was cut off or filtered, unless the data says so.",
    "reused-test-rows": "Test rows that were used before still give a fair test of the model.",
}


class Assumption(Format):
    """Something that the verdict rests on, and that was not checked."""

    id: AssumptionId
    """Its name."""
    reason: Text
    """Why the target or the scheme makes it, or else why the run had to."""

    @property
    def meaning(self) -> str:
        return MEANINGS[self.id]


def assumption_words(name: str, reason: str) -> str:
    """Return an assumption in full. One that a later release added has no meaning here."""
    meaning = [text for known, text in MEANINGS.items() if known == name]
    return " ".join([*meaning, reason, f"({name})"])


def _known(names: object) -> object:
    """Validate the assumptions that a list or a mapping names, with advice for a misspelt one."""
    known = get_args(AssumptionId)
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else ():
        if name not in known:
            hint = suggestion(name, known) or f" There are {joined(known)}."
            reject(f"There is no assumption {quoted(name)}.{hint}")
    return names


Reasons = Annotated[dict[AssumptionId, Text], BeforeValidator(_known)]
AssumptionIds = Annotated[list[AssumptionId], BeforeValidator(_known), BeforeValidator(as_list)]
