"""A model that takes columns beside those that it was fitted on, such as an offset.

They are inputs like any other, so a change to one of them shows in every measure.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from certify.errors import SettingError
from certify.formats.target import Target
from certify.models.base import Model, Signature
from certify.models.names import same_input, with_names
from certify.notices import Notice
from certify.text import plural


class FurtherInputs(Model):
    """Its inputs are those of `inner`, followed by the further ones that are not among them."""

    def __init__(self, inner: Model, further: Sequence[str], target: Target) -> None:
        self.inner = inner
        own = _own_names(inner.signature, target)
        names, self._width = list(own), len(own)
        self._places = []
        for name in further:
            same = [at for at, item in enumerate(names) if item == name]
            same = same or [at for at, item in enumerate(names) if same_input(item, name)]
            self._places.append(same[0] if same else len(names))
            names += [] if same else [name]
        self.further = [names[at] for at in self._places]
        signature = with_names(inner.signature, own)
        self.signature = signature._replace(
            inputs=names,
            width=len(names),
            ignored=signature.ignored - set(self.further),
            can_retrain=False,
        )

    def split(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, list["pd.Series[Any]"]]:
        """Return the columns of `inner`, and the further ones."""
        return frame.iloc[:, : self._width].copy(), [frame.iloc[:, at] for at in self._places]

    def inspect(self, frame: pd.DataFrame) -> list[Notice]:
        return self.inner.inspect(self.split(frame)[0])


def _own_names(signature: Signature, target: Target) -> Sequence[str]:
    if signature.inputs is not None:
        return signature.inputs
    names = target.features or target.media_columns
    if not names or signature.width not in (None, len(names)):
        count = plural(signature.width, "column") if signature.width else "its columns"
        raise SettingError(
            f"The model takes {count} without names. List them in the order of training, as "
            '"features: [a, b]".',
            "features" if target.features else "model",
        )
    return names
