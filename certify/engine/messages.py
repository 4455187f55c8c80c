"""Errors and warnings where one command works on several models or batches."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from certify.errors import InputError, SettingError
from certify.formats.target_settings import Address, is_url


def require_text(paths: Iterable[object]) -> None:
    """These names go into JSON, which cannot hold the bytes of another encoding."""
    for name in map(str, paths):
        if name != name.encode(errors="replace").decode():
            raise InputError(f"{name}: this name is not valid UTF-8. Use another.")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """With several models or batches, an error has to say which one it is about."""
    if is_url(name):
        Address.parse(name)  # One that holds a secret must not be repeated.
    try:
        yield
    except SettingError as error:
        raise SettingError(f"With {name}: {error}", *error.keys) from error
    except InputError as error:
        if name in str(error):
            raise
        raise InputError(f"With {name}: {error}") from error


def unrepeated_warnings() -> AbstractContextManager[None]:
    """What is wrong with a target is wrong with it for every candidate, so it is said once."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    return _filtering(is_new)


def without_warnings() -> AbstractContextManager[None]:
    """For a step whose result holds whatever it has to say."""
    return _filtering(lambda record: False)


@contextmanager
def _filtering(is_shown: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    logging.getLogger("certify").addFilter(is_shown)
    try:
        yield
    finally:
        logging.getLogger("certify").removeFilter(is_shown)
