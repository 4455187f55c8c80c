"""Notices of the scores that alter rows or explain predictions."""

from certify.notices.wording import Wording

WORDINGS: dict[str, Wording] = {}
