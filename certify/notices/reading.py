"""Notices about how a table was read, and how a model takes it."""

from certify.notices.wording import Wording

WORDINGS = {
    "spellings-merged": Wording(
        "In column {column:quoted}, {spellings:listed} were taken as one value, {name:quoted}."
    ),
}
