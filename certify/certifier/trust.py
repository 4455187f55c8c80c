"""The keys that a verifier accepts: one alone, or those of a trust file with their holders."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from certify.certifier import keys
from certify.errors import InputError, SettingError
from certify.files import StrPath
from certify.formats.certificate import Role
from certify.formats.documents import Document
from certify.formats.trust import Trust


@dataclass(frozen=True)
class Anchor:
    """A key that the verifier accepts, with all that the verifier knows of it."""

    key: keys.PublicKey = field(repr=False)
    holder: str | None = None
    """None for a key that was given alone. Name and role are then only what it claims."""
    role: Role | None = None
    retired: date | None = None
    compromised: bool = False

    @property
    def fingerprint(self) -> str:
        return keys.fingerprint(self.key)


def load_anchors(key: StrPath | None, trust: StrPath | None) -> list[Anchor]:
    if key is not None and trust is None:
        return [Anchor(keys.load_public(Path(key)))]
    if trust is not None and key is None:
        return _from_trust_file(Path(trust))
    raise InputError("Give either the issuer's public key with --key, or a file with --trust.")


def _from_trust_file(path: Path) -> list[Anchor]:
    document = Document.from_yaml(path)
    anchors: dict[str, Anchor] = {}
    for number, issuer in enumerate(document.parse(Trust).issuers):
        for index, item in enumerate(issuer.keys):
            place = ("issuers", number, "keys", index)
            with document.locating():
                try:
                    public = _public_key(item.key, path.parent)
                except InputError as error:
                    raise SettingError(str(error), *place) from error
                anchor = Anchor(public, issuer.name, issuer.role, item.retired, item.compromised)
                if anchors.setdefault(anchor.fingerprint, anchor) is not anchor:
                    raise SettingError(
                        f"The key {anchor.fingerprint} occurs twice. Keep one entry.", *place
                    )
    return list(anchors.values())


def _public_key(text: str, folder: Path) -> keys.PublicKey:
    if "-----BEGIN" in text:
        return keys.parse_public(text.encode(), "key")
    return keys.load_public(folder / text)
