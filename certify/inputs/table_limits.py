"""How large a table may be. Each limit is far above real use, and guards time and memory."""

from typing import NoReturn

from certify.errors import InputError

MOST_BYTES = 64 << 30
MOST_ROWS = 200_000_000
MOST_COLUMNS = 10_000
MOST_LINE = 4 << 20
MOST_FILES = 100_000
MOST_AT_ONCE = 1 << 30
"""Bytes of a Parquet file that have to be unpacked together."""
MOST_WORKBOOK = 512 << 20
MOST_CELLS = 20_000_000
MOST_RATIO = 200
"""How many times its own size a file may unpack to, once that is over `ANY_RATIO` bytes."""
ANY_RATIO = 128 << 20


def refuse(place: object, what: str, fix: str) -> NoReturn:
    raise InputError(f"{place}: {what}, which is over the limit. {fix}")


def size(count: int) -> str:
    return f"{count >> 30} GiB" if count >> 30 else f"{count >> 20} MiB"


def require_size(place: object, unpacked: int, most: int = MOST_BYTES) -> None:
    if unpacked > most:
        refuse(place, f"this unpacks to more than {size(most)}", "Supply fewer rows or columns.")


def require_ratio(place: object, unpacked: int, packed: int) -> None:
    if unpacked > max(ANY_RATIO, MOST_RATIO * packed):
        what = f"this unpacks to more than {MOST_RATIO} times its size"
        refuse(place, what, "If it is a real table, supply it as plain CSV.")


def require_rows(place: object, rows: int) -> None:
    if rows > MOST_ROWS:
        refuse(place, f"there are more than {MOST_ROWS:,} rows", "Supply a random sample.")


def require_columns(place: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        what = f"there are more than {MOST_COLUMNS:,} columns"
        refuse(place, what, "Keep those that the model and the target use.")


def require_length(place: object, length: int, what: str) -> None:
    if length > MOST_LINE:
        refuse(place, f"{what} is longer than {size(MOST_LINE)}", "Shorten or remove it.")
