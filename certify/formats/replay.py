"""How a replay compared, as a certificate's basis states it."""

from typing import Literal

from pydantic import Field

from certify.formats.base import Format
from certify.formats.setup import Setup

Dependence = Literal["machine", "person"]
"""Why a replay cannot confirm a requirement: it is a timing, or rests on people's judgements."""


class Tolerance(Format):
    """Floats agree if they differ by at most `absolute` plus `relative` times the replay's."""

    relative: float = Field(ge=0)
    """A share of the value."""
    absolute: float = Field(ge=0)
    """An amount."""

    def allows(self, stored: float, fresh: float) -> bool:
        return abs(stored - fresh) <= self.absolute + self.relative * abs(fresh)


# Summing in another order, as other batch sizes and machines do, moves the last digits.
DOUBLE_PRECISION = Tolerance(relative=1e-6, absolute=1e-9)
SINGLE_PRECISION = Tolerance(relative=1e-4, absolute=1e-4)


def tolerance_for(setup: Setup) -> Tolerance:
    """torch, ONNX and XGBoost compute with seven digits."""
    kind = setup.model.kind.lower() if setup.model else ""
    single = "torch" in setup.software or kind.startswith(("onnx", "xgboost"))
    return SINGLE_PRECISION if single else DOUBLE_PRECISION


class Sample(Format):
    """What a quick replay checked, and what it could have found."""

    rows: int = Field(ge=1)
    """The random rows of each requirement. One with no more rows than this had all checked."""
    forged_share: float = Field(gt=0, le=1)
    """Had this share of any one requirement's rows been forged, it would have noticed."""
    confidence: float = Field(gt=0, le=1)
    """With at least this probability."""
