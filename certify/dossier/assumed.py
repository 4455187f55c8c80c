"""Assumptions as plain sentences, for a terminal or the review screen."""

from collections.abc import Sequence

from certify.dossier.blocks import plain
from certify.dossier.outline import assumption_lines
from certify.formats.assumptions import Assumption


def assumed(assumptions: Sequence[Assumption]) -> list[str]:
    return [f"Assumed: {plain(said)}" for said in assumption_lines(assumptions)]
