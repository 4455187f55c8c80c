"""How a comparison or an audit names the second table that its target joins."""

from pathlib import Path

from certify.dataset.joining import join_of
from certify.formats.report import FileFacts
from certify.tables.base import Table


def joined_facts(table: Table) -> FileFacts | None:
    """Return the name and the digest of the table that is joined to this one, if any."""
    joined = join_of(table)
    if joined is None:
        return None
    return FileFacts(name=Path(joined.second.name).name, sha256=joined.second.sha256)
