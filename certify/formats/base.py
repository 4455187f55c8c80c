"""What all formats share: strict keys, a version, and the kinds of field that recur."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, NoReturn, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)
from pydantic_core import PydanticCustomError

from certify.text import joined, quoted, shortened, suggestion

DIGEST_PATTERN = r"^[0-9a-f]{64}$"
# An id also names a file, so it holds nothing that a file system could read as a path.
ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$"
SPEC_ID_PATTERN = r"^[a-z0-9-]+/[a-z0-9-]+$"
_MAX_KEYS_LISTED = 10


def reject(message: str, *keys: str | int) -> NoReturn:
    """Fail validation with a whole sentence. `keys` lead from the validated value to the fault."""
    raise PydanticCustomError("certify", "{message}", {"message": message, "keys": keys})


def reject_repeats(values: Iterable[str], what: str, *keys: str | int) -> None:
    """Fail validation if a value occurs twice, in any letter case."""
    seen = set()
    for index, value in enumerate(values):
        if value.casefold() in seen:
            reject(f"The {what} {quoted(value)} occurs twice. Remove or rename one.", *keys, index)
        seen.add(value.casefold())


class Format(BaseModel):
    """Unknown keys are errors, so that a misspelt one can never switch a check off."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        protected_namespaces=(),
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        version = data.get("format", 1)
        field = cls.model_fields.get("format")
        if field and isinstance(version, int) and version > max(get_args(field.annotation)):
            reject(f"This file has format {version}. Upgrade certify to read it.", "format")
        for key in data:
            if key not in known:
                hint = suggestion(shortened(str(key)), known) or _where_to_find(known)
                reject(f"Unknown key {quoted(key)}.{hint}", str(key))
        return data

    def to_json(self) -> bytes:
        return (self.model_dump_json(indent=2) + "\n").encode()


def _where_to_find(keys: list[str]) -> str:
    if len(keys) <= _MAX_KEYS_LISTED:
        return f" The keys here are {joined(keys, _MAX_KEYS_LISTED)}."
    return ' Remove it, or look up the right key with "certify schema FORMAT".'


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, bool | int | float) else value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty.")
    return value


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}.")
    return value


def percentage(value: object) -> float | None:
    """Return 0.8 for `80%`, and None for anything else."""
    found = isinstance(value, str) and re.fullmatch(r"([0-9]{1,3}([.,][0-9]{1,2})?)\s?%", value)
    return float(Decimal(found[1].replace(",", ".")) / 100) if found else None


def _as_share(value: object) -> object:
    share = percentage(value)
    return _not_boolean(value) if share is None else share


def _as_whole(value: object) -> object:
    if isinstance(value, float | str) and re.fullmatch(r"[1-9][0-9]{0,2}\.000", str(value)):
        raise ValueError(f"is {value}, which could mean thousands. Write it without the point.")
    return _not_boolean(value)


def now() -> datetime:
    """Return the time as every format stores it: in UTC, to the second."""
    return datetime.now(UTC).replace(microsecond=0)


def day_of(moment: datetime) -> date:
    """Return the moment's date in UTC."""
    return moment.astimezone(UTC).date()


def _has_a_day(moment: datetime) -> datetime:
    try:
        day_of(moment)
    except OverflowError as error:
        raise ValueError("must be in the years 1 to 9999, in UTC.") from error
    return moment


def as_list(value: object) -> object:
    """Let one value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_as_text), AfterValidator(_not_blank)]
_Scalar = str | float | bool
Texts = Annotated[
    list[Text], BeforeValidator(as_list, json_schema_input_type=_Scalar | list[_Scalar])
]
Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_as_whole)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_share)]
NumberOrPercent = Annotated[float, BeforeValidator(_as_share)]
"""Only for a number that is a share wherever it is written with `%`."""
Moment = Annotated[AwareDatetime, AfterValidator(_has_a_day)]
Digest = Annotated[str, StringConstraints(pattern=DIGEST_PATTERN)]
Id = Annotated[str, StringConstraints(pattern=ID_PATTERN), BeforeValidator(_as_text)]
