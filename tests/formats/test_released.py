"""Shipped specs and schemes get new versions, and what was signed under earlier ones holds."""

import json
import shutil

import pytest
import yaml

import certify
from certify.errors import InputError, InvalidCertificate
from certify.formats import catalog
from certify.formats.scheme import ResolvedScheme
from tests.directory_site import edited, payload_of
from tests.record_release import RECORD, with_shipped
from tests.support import ERRORS, ROOT, groups, scheme

STORED = ROOT / "tests/stored/format-1"
CHECKS = {"trust": STORED / "trust.json", "at": "2026-12-25"}


def changed_in_place():
    """The shipped specs and schemes that differ from the released ones of the same version."""
    record = json.loads(RECORD.read_bytes())
    today = with_shipped({"specs": {}, "schemes": {}})
    return [
        name
        for kind, entries in today.items()
        for name, entry in entries.items()
        if record[kind].get(name, entry) != entry
    ]


def forget_the_catalog():
    for item in vars(catalog).values():
        if hasattr(item, "cache_clear") and item.__module__ == catalog.__name__:
            item.cache_clear()


@pytest.fixture
def ship(tmp_path, monkeypatch):
    """Edits a copy of the shipped files, as a later release would."""
    for folder in ("properties", "schemes"):
        shutil.copytree(ROOT / folder, tmp_path / "shipped" / folder)
    monkeypatch.setattr(catalog, "shipped", lambda folder: tmp_path / "shipped" / folder)

    def edit(pattern, **changes):
        for path in (tmp_path / "shipped").glob(pattern):
            content = edited(yaml.safe_load(path.read_bytes()), changes)
            path.write_text(yaml.safe_dump(content, sort_keys=False))
        forget_the_catalog()

    yield edit
    forget_the_catalog()


def ship_new_versions(ship):
    ship("properties/*/*.yaml", version=lambda old: old + 1, does_not_show="Anything else.")
    ship("schemes/*.yaml", version=lambda old: old + 1, valid_for_days=100)


def stored_scheme():
    claim = json.loads(payload_of((STORED / "run/certificate.json").read_bytes()))["predicate"]
    return claim["scheme"]


def test_a_released_spec_or_scheme_changes_only_with_a_new_version():
    assert not changed_in_place(), "Raise their versions. A scheme changes with any of its specs."


def test_a_spec_that_is_changed_in_place_is_noticed_with_its_schemes(ship):
    ship("properties/fairness/impact-ratio.yaml", version=1, does_not_show="Anything else.")
    ship("schemes/four-fifths.yaml", version=1)
    assert {"fairness/impact-ratio 1", "four-fifths 1"} <= set(changed_in_place())


def test_a_certificate_of_an_earlier_version_matches_its_shipped_scheme(ship):
    ship_new_versions(ship)
    found = certify.verify(STORED / "run/certificate.json", scheme="general", **CHECKS).scheme
    assert (found.id, found.version, found.current) == ("general", 1, False)
    with pytest.raises(InvalidCertificate, match="another scheme"):
        certify.verify(STORED / "run/certificate.json", scheme="four-fifths", **CHECKS)


def test_an_earlier_version_is_genuine_only_as_it_was_released(ship):
    ship_new_versions(ship)
    earlier = ResolvedScheme.model_validate(stored_scheme())
    assert catalog.vetted(earlier).shipped
    assert catalog.outdated(earlier) == earlier.requirements
    assert catalog.outdated(catalog.load_scheme("general")) == []
    spec = earlier.requirements[0].spec
    for forgery in ({"confidence": 0.9}, {f"specs.{spec}.question": "Is it fine?"}):
        with pytest.raises(InputError, match="reserved"):
            catalog.vetted(ResolvedScheme.model_validate(edited(stored_scheme(), forgery)))


def test_a_users_scheme_still_matches_after_its_shipped_spec_has_changed(project, ship):
    released = stored_scheme()["specs"][ERRORS["spec"]]
    ship("properties/reliability/prediction-errors.yaml", **released)
    project.assess(groups(a=(50, 100)), ERRORS, label="y")
    assert project.issue().code == 0
    assert json.loads(project.verify("--scheme", "scheme.yaml", "--json").out)["scheme"]["current"]
    ship_new_versions(ship)
    result = project.verify("--scheme", "scheme.yaml")
    assert (result.code, "Some have newer versions" in " ".join(result.out.split())) == (0, True)
    project.write("scheme.yaml", scheme({**ERRORS, "at_most": 0.2}))
    assert project.verify("--scheme", "scheme.yaml").code == 1


def test_a_shipped_spec_is_in_the_file_that_its_id_names():
    assert [spec.id for spec in catalog.specs().values()] == list(catalog.specs())


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("schemes/*.yaml")))
@pytest.mark.parametrize("key", ["id", "title"])
def test_every_shipped_id_and_title_is_reserved(name, key):
    theirs = yaml.safe_load((ROOT / f"schemes/{name}.yaml").read_bytes())[key]
    errors = {"id": "errors", "spec": "reliability/prediction-errors", "at_most": 0.5}
    own = {"id": "own", "version": 1, "title": "Own", "requirements": [errors]}
    with pytest.raises(InputError, match=f"The {key} .* is reserved"):
        catalog.load_scheme(own | {key: theirs})
