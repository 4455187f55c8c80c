"""Adds the shipped specs and schemes to the record of released ones. Run it for each release:

python -m tests.record_release
"""

import json
from pathlib import Path

from certify.files import digest_json
from certify.formats import catalog

RECORD = Path(__file__).parents[1] / "certify/formats/released.json"


def with_shipped(record):
    """A version that is in the record already stays as it is."""
    for spec in catalog.specs().values():
        digest = digest_json(spec.model_dump(mode="json", exclude_defaults=True))
        record["specs"].setdefault(f"{spec.id} {spec.version}", digest)
    for scheme in catalog.schemes().values():
        content = scheme.model_dump(mode="json", exclude_defaults=True, exclude={"specs"})
        entry = {"sha256": scheme.digest, "content": content}
        record["schemes"].setdefault(f"{scheme.id} {scheme.version}", entry)
    return record


def one_entry_per_line(record):
    def lines(entries):
        return ",\n".join(f'    "{name}": {json.dumps(entries[name])}' for name in sorted(entries))

    kinds = (f'  "{kind}": {{\n{lines(entries)}\n  }}' for kind, entries in record.items())
    return "{\n" + ",\n".join(kinds) + "\n}\n"


if __name__ == "__main__":
    RECORD.write_text(one_entry_per_line(with_shipped(json.loads(RECORD.read_bytes()))))
