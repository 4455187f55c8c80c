"""How a replay compared, as a certificate's basis states it."""

from typing import Literal

from pydantic import Field

from certify.formats.base import Format

Dependence = Literal["machine", "person"]
"""Why a replay cannot confirm a requirement: it is a timing, or rests on people's judgements."""


class Tolerance(Format):
    """Floats agree if they differ by at most `absolute` plus `relative` times the replay's."""

    relative: float = Field(ge=0)
    """A share of the value."""
    absolute: float = Field(ge=0)
    """An amount."""


class Sample(Format):
    """What a quick replay checked, and what it could have found."""

    rows: int = Field(ge=1)
    """The random rows of each requirement. One with no more rows than this had all checked."""
    forged_share: float = Field(gt=0, le=1)
    """Had this share of any one requirement's rows been forged, it would have noticed."""
    confidence: float = Field(gt=0, le=1)
    """With at least this probability."""
