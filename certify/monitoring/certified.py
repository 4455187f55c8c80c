"""Takes the monitor's limits from a certificate, and holds the target to what was signed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from certify.dataset.targets import Located, Opened
from certify.errors import InputError, InvalidCertificate
from certify.files import StrPath, digest_path
from certify.formats.catalog import SchemeSource
from certify.formats.certificate import AnyClaim, Claim
from certify.formats.checklist import CHECKLIST
from certify.formats.scheme import ResolvedScheme
from certify.formats.setup import ServedModel
from certify.formats.signed import SERVED_MODEL, SYSTEM_SHA256, SignedTarget
from certify.formats.target import DOCUMENT, FURTHER_FILES, Target
from certify.formats.target_settings import is_url
from certify.signing.rules import understood_scheme
from certify.signing.verification import verify
from certify.text import joined, quoted

_NAMES = ("name", "vendor", "intended_use", "model")
_FREE = {*_NAMES, "sha256", "max_weight", SERVED_MODEL}
"""The signed keys that decide nothing, or are checked by a digest. Real use may be heavier."""
_UNPUBLISHED = ("features", "categories", "read")
"""These decide, but format 2 signs them only through the digest of the whole target."""


class CertificateFiles(NamedTuple):
    """A certificate, and what it is checked with."""

    certificate: Path
    key: Path | None = None
    trust: Path | None = None
    status: Path | None = None


def limits_from(
    scheme: SchemeSource | None,
    certificate: StrPath | None,
    key: StrPath | None,
    trust: StrPath | None,
    status: StrPath | None,
) -> SchemeSource | CertificateFiles:
    """Return the scheme or the certificate, whichever was given."""
    if certificate and scheme is None:
        checks = (Path(own) if own else None for own in (key, trust, status))
        return CertificateFiles(Path(certificate), *checks)
    if certificate or scheme is None:
        raise InputError("Say where the limits come from, with either --scheme or --certificate.")
    if key or trust or status:
        raise InputError("--key, --trust and --status check a certificate. Give --certificate.")
    return scheme


@dataclass(frozen=True)
class Certified:
    """A certificate that holds, for the model file and the settings of a target."""

    files: CertificateFiles
    claim: AnyClaim
    scheme: ResolvedScheme

    def require_opened(self, opened: Opened, served: ServedModel | None) -> None:
        """Raise unless the reference data, and an endpoint's model, are the certified ones."""
        signed = self.claim
        if opened.data_facts.sha256 != signed.data.sha256:
            raise _refusal(
                self.files,
                f"The target's data is not the certified {quoted(signed.data.name)}. Name that "
                "file as data, and give production rows as batches.",
            )
        named = signed.target.choices.get(SERVED_MODEL) if isinstance(signed, Claim) else None
        if named and (certified := ServedModel.model_validate(named)) != served:
            now = served or "a model that it does not name"
            raise _another_model(self.files, f"The endpoint serves {now}, not {certified}.")

    def __str__(self) -> str:
        claim = self.claim
        caveats = [] if self.files.status else ["Only --status shows whether it still stands."]
        if claim.model is None:
            caveats.append("It covers recorded outputs, so the model itself cannot be checked.")
        elif claim.model.is_endpoint:
            caveats.append("Of an endpoint, only the address and the name can be checked.")
        what = "model, settings" if claim.model else "settings"
        said = (
            f"{self.files.certificate}: the limits are those of {claim.kind} {claim.id}, valid "
            f"until {claim.valid_until}. The {what} and reference data are the signed ones."
        )
        return " ".join([said, *caveats])


def open_certified(files: CertificateFiles, located: Located) -> Certified:
    """Verify the certificate, and hold the target to it before any model is loaded."""
    try:
        claim = verify(
            files.certificate, key=files.key, trust=files.trust, status=files.status, report=True
        ).claim
    except InvalidCertificate as error:
        raise _refusal(files, str(error)) from error
    if claim.verdict != "pass" or claim.kind not in ("certificate", "declaration"):
        raise _refusal(
            files, "This is a signed report, which certifies nothing. Use --scheme instead."
        )
    if (scheme := understood_scheme(claim)) is None:
        raise InputError(
            f"{files.certificate}: its scheme has settings that this release does not know. "
            "Upgrade certify."
        )
    _require_model(files, claim, located)
    _require_settings(files, claim, located.target)
    _require_files(files, claim, located)
    return Certified(files, claim, scheme)


def _refusal(files: CertificateFiles, reason: str) -> InvalidCertificate:
    return InvalidCertificate(f"{files.certificate}: no rows were counted. {reason}")


def _another_model(files: CertificateFiles, reason: str) -> InvalidCertificate:
    return _refusal(
        files,
        f"The deployed model is not the certified one. {reason} Go back to the certified model, "
        "or have this one certified.",
    )


def _require_model(files: CertificateFiles, claim: AnyClaim, located: Located) -> None:
    signed, given, path = claim.model, located.target.model, located.paths.get("model")
    if signed and not signed.is_endpoint and path:
        try:
            verify(files.certificate, key=files.key, trust=files.trust, model=path)
        except InvalidCertificate as error:
            raise _another_model(files, str(error)) from error
    elif (signed or given) and not (signed and is_url(given) and signed.name == given):
        was, now = (
            quoted(name) if name else "recorded outputs" for name in (signed and signed.name, given)
        )
        raise _another_model(files, f"It covers {was}, but the target names {now}.")


def changed_settings(claim: AnyClaim, target: Target) -> list[str]:
    """Return the signed settings that can sway a verdict, and in which the target differs."""
    was, now = _deciding(claim.target), _deciding(target)
    changed = [key for key in was if was[key] != now.get(key)]
    changed += [key for key in now if key not in was and not _is_unsaid(claim, key, now[key])]
    if changed or not isinstance(claim, Claim) or claim.target.sha256 in _digests(target, claim):
        return ["system" if key == SYSTEM_SHA256 else key for key in changed]
    return [f"a key such as {joined(_UNPUBLISHED)}, which the certificate covers only by a digest"]


def _require_settings(files: CertificateFiles, claim: AnyClaim, target: Target) -> None:
    if changed := changed_settings(claim, target):
        raise _refusal(
            files,
            f"The target differs from the certified one in {joined(changed)}. Use the target file "
            "that was assessed.",
        )


def _require_files(files: CertificateFiles, claim: AnyClaim, located: Located) -> None:
    """A limit can be about a further file, such as the previous model."""
    for key in FURTHER_FILES:
        signed, path = claim.files.get(key), located.paths.get(key)
        if key == CHECKLIST or not (signed and signed.sha256):
            continue
        if path and path.is_dir() and not isinstance(claim, Claim):
            continue  # Format 1 took a folder's digest otherwise.
        if not path or digest_path(path) != signed.sha256:
            raise _refusal(
                files,
                f"The target's {key} is not the certified {quoted(signed.name)}. Name that file.",
            )


def _is_unsaid(claim: AnyClaim, key: str, value: object) -> bool:
    """Whether the claim cannot tell: it has no such key, or 0.1.0 took the value for granted."""
    if isinstance(claim, Claim):
        return key in _UNPUBLISHED
    is_high = key in ("favorable_scores", "positive_scores") and value == "high"
    return is_high or (key in ("weight", "offset") and value is False)


def _deciding(target: Target | SignedTarget) -> dict[str, Any]:
    """The settings that can sway a verdict, without the names of files."""
    found: dict[str, Any] = {}
    if isinstance(target, Target):
        found = target.model_dump(mode="json", exclude_defaults=True, include=set(_UNPUBLISHED))
        target = SignedTarget.of_target(target)
    found |= {**target.model_dump(mode="json", exclude={"choices"}), **target.choices}
    if isinstance(join := found.get("join"), Mapping):
        found["join"] = {key: value for key, value in join.items() if key != "data"}
    return {key: value for key, value in found.items() if key not in _FREE}


def _digests(target: Target, claim: Claim) -> Iterator[str]:
    """The target's digest with the signed names, and without assumptions that came later."""
    signed = claim.target
    same = {key: getattr(signed, key) for key in _NAMES}
    same |= {"data": claim.data.name, "max_weight": signed.choices.get("max_weight")}
    same["train_data"] = claim.train_data and claim.train_data.name
    named = {key: file.name for key, file in claim.files.items()}
    same |= {key: named.get(key) for key in FURTHER_FILES if key in named or key == CHECKLIST}
    same["documents"] = {
        key.removeprefix(DOCUMENT): name for key, name in named.items() if key.startswith(DOCUMENT)
    }
    if target.join and isinstance(join := signed.choices.get("join"), Mapping):
        same["join"] = target.join.model_copy(update={"data": join.get("data")})
    assumed = {item.id: item.reason for item in claim.assumptions}
    own = {name: reason for name, reason in assumed.items() if name in target.assumptions}
    for assumptions in (target.assumptions, own, assumed, {}):
        then = target.model_copy(update={**same, "assumptions": assumptions})
        yield SignedTarget.of_target(then).sha256
