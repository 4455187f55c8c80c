"""Notices about protected and prohibited attributes."""

from certify.notices.wording import Wording

WORDINGS: dict[str, Wording] = {}
