"""What a replay did and did not confirm, in words."""

import math
from collections.abc import Mapping

from certify.dossier.figures import exact
from certify.formats.replay import Dependence, Sample, Tolerance
from certify.text import joined, plural

_SKIPPED: dict[Dependence, str] = {
    "machine": "Not replayed, since it depends on the machine",
    "person": "Taken as given, since it depends on people's judgements",
}


def tolerance_words(tolerance: Tolerance) -> str:
    relative, absolute = (f"{value:.9f}".rstrip("0") for value in dict(tolerance).values())
    return (
        f"Floats may differ by {relative} of their value plus {absolute}. Up to 1% of the rows may "
        "differ if that much decides them, no verdict changes, and the figures hardly move."
    )


def threshold_words(rows: int) -> str:
    return (
        f"{plural(rows, 'row')} on a threshold came out otherwise, within the tolerance for "
        "floats. That changes no verdict, and no figure by over a tenth of its plausible range."
    )


def sample_words(sample: Sample) -> str:
    digits = max(1, 1 - math.floor(math.log10(sample.forged_share * 100)))
    percent = math.ceil(round(sample.forged_share * 10 ** (digits + 2), 6)) / 10**digits
    return (
        f"A check of {plural(sample.rows, 'random row')} for each requirement catches, with "
        f"{exact(sample.confidence)} probability, a forgery of {percent:g}% of its rows or more. "
        "Fewer can decide a verdict, in a small group or near the limit."
    )


def skipped_words(skipped: Mapping[str, Dependence]) -> list[str]:
    by_cause = {why: [name for name in skipped if skipped[name] == why] for why in _SKIPPED}
    return [
        f"{_SKIPPED[why]}: {joined(names, len(names))}." for why, names in by_cause.items() if names
    ]
