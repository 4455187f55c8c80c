"""An issuer's public directory: static pages that any web host can serve, from any folder."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import NamedTuple

from certify.certifier import keys
from certify.certifier.trust import Anchor
from certify.dossier import claims, scope, sentences
from certify.dossier.directory_schemas import browser_schemas
from certify.dossier.directory_states import STATES, standing_of
from certify.dossier.finding import basis_aside
from certify.dossier.pages import render
from certify.files import digest_bytes, shipped
from certify.formats.assumptions import MEANINGS
from certify.formats.certificate import AnyClaim, page_of
from certify.formats.status import StatusList
from certify.formats.trust import Trust

_MOST_GROUPS = 200
_FIRST_FACTS = ("Scope", "Intended use", "Client", "Issuer", "Valid", "Scheme", "Id", "Format")
_TOLD_ELSEWHERE = ("Model", "Basis", "Data", "Attempts", "Limits", "Not covered", "Supersedes")


class Published(NamedTuple):
    claim: AnyClaim
    content: bytes
    """Its `certificate.json`."""
    fingerprint: str
    """Of the key that signed it."""


def render_directory(
    certificates: Sequence[Published], listed: StatusList, trust: Trust
) -> dict[str, bytes]:
    """The files by relative path. `status.json` and `trust.json` must be put beside them."""
    anchors = _anchors(trust)
    files = dict(_assets())
    page = partial(
        render,
        listed=listed,
        moment=_moment,
        page_of=page_of,
        states=STATES,
        version=digest_bytes(b"".join(files.values()))[:12],
    )
    entries = []
    published = {item.claim.id for item in certificates}
    for signed, content, signer in sorted(
        certificates, key=lambda item: (item.claim.issued_at, item.claim.id), reverse=True
    ):
        claim = claims.as_shown(signed)
        standing = standing_of(signed, content, signer, listed, anchors)
        entries.append((claim, standing))
        facts = claims.facts(claim, signer, trusted=standing.state != "invalid")
        named = dict(facts)
        files[page_of(claim.id).removesuffix("html") + "json"] = content
        files[page_of(claim.id)] = page(
            "directory/certificate.html",
            root="../",
            claim=claim,
            standing=standing,
            published=published,
            facts=named,
            first=[(name, named[name]) for name in _FIRST_FACTS if name in named],
            rest=[fact for fact in facts if fact[0] not in _FIRST_FACTS + _TOLD_ELSEWHERE],
            scheme=claims.scheme_of(claim),
            items=claims.figures(claim),
            most_groups=_MOST_GROUPS,
            basis_aside=basis_aside,
            claims=claims,
            scope=scope,
            sentences=sentences,
        )
    files["index.html"] = page(
        "directory/index.html",
        root="",
        entries=entries,
        counts=Counter(standing.state for _, standing in entries),
        anchors=anchors,
    )
    files["verify.html"] = page("directory/verify.html", root="")
    return files


def _anchors(trust: Trust) -> dict[str, Anchor]:
    anchors = [
        Anchor(
            keys.parse_public(item.key.encode(), "key"),
            issuer.name,
            issuer.role,
            item.retired,
            item.compromised,
        )
        for issuer in trust.issuers
        for item in issuer.keys
    ]
    return {anchor.fingerprint: anchor for anchor in anchors}


def _moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


@cache
def _assets() -> dict[str, bytes]:
    folder = shipped("templates") / "directory"
    styles = [folder.parent / "page.css", folder / "directory.css"]
    constants = {"states": STATES, "assumptions": MEANINGS, "schemas": browser_schemas()}
    return {
        **{f"assets/{path.name}": path.read_bytes() for path in sorted(folder.glob("*.js"))},
        **{
            f"assets/{name}.js": f"const {name.upper()} = {json.dumps(value)};\n".encode()
            for name, value in constants.items()
        },
        "assets/directory.css": b"".join(path.read_bytes() for path in styles),
    }
