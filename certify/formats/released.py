"""The record of each shipped spec and scheme that a release has had, in `released.json`.

It tells a genuine earlier version in a run or a certificate from a forged one. Of a spec it holds
only the digest, since whatever uses a spec includes it.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from certify.files import digest_json
from certify.formats.scheme import Ancestor, ResolvedScheme
from certify.formats.spec import Spec


@cache
def _record() -> dict[str, dict[str, Any]]:
    """Each kind's entries are named by an id and a version, with a space between them."""
    record: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return record


def has_spec(spec: Spec) -> bool:
    """Return whether some release shipped exactly this spec."""
    digest = digest_json(spec.model_dump(mode="json", exclude_defaults=True))
    return bool(_record()["specs"].get(f"{spec.id} {spec.version}") == digest)


@cache
def schemes() -> list[Ancestor]:
    return [
        Ancestor(
            id=item["content"]["id"], version=item["content"]["version"], sha256=item["sha256"]
        )
        for item in _record()["schemes"].values()
    ]


def rebuilt(name: Ancestor, specs: Mapping[str, Spec]) -> ResolvedScheme | None:
    """Return that scheme in full, or None unless it was released and `specs` has its specs."""
    if name not in schemes():
        return None
    content = _record()["schemes"][f"{name.id} {name.version}"]["content"]
    used = {item["spec"] for item in content["requirements"]}
    try:
        scheme = ResolvedScheme(**content, specs={k: v for k, v in specs.items() if k in used})
    except ValidationError:
        return None
    return scheme if scheme.digest == name.sha256 else None
