"""Inputs such as `sex_Male` that the target does not map to the attribute `sex`."""

import re
from collections.abc import Iterator, Sequence

from certify.inputs.layout import Layout
from certify.text import folded, listed, quoted


def lookalikes(layout: Layout, name: str, columns: Sequence[str]) -> Iterator[str]:
    assert layout.features is not None
    words = "|".join(re.escape(folded(word)) for word in (name, *columns))
    pattern = rf"(^|[\W_])({words})($|[\W_])"
    others = sorted(layout.features.used - set(columns))
    if alike := [other for other in others if re.search(pattern, folded(other))]:
        yield (
            f"The model uses {listed(alike)}, which by its name may encode {quoted(name)}. "
            "The target does not list it under that attribute."
        )
