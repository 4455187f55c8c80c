"""A perfectly fair model on as many rows of each race as Adult's test set has."""

import numpy as np
import pandas as pd

import certify
from tests.support import Rule, reasons

ADULT = {"White": 13_946, "Black": 1561, "Asian": 480, "Native": 159, "Other": 135}


def under_general(sizes, uneven=0.0, **target):
    """In every race, 24% merit the favorable outcome. 90% of them get it, and 4% of the others."""
    parts = []
    for race, rows in sizes.items():
        place = (np.arange(rows) + 0.5) / rows
        granted = (place < 0.24 * 0.9) | (place > 0.97)
        columns = {"y": np.where(place < 0.24, "yes", "no"), "x": granted + place / 2}
        parts.append(pd.DataFrame({**columns, "race": race}))
        if "weight" in target:
            parts[-1]["w"] = ADULT[race] / rows * (1 - uneven * (np.arange(rows) % 2))
    data = pd.concat(parts).sample(frac=1, random_state=0)
    data["x"] += np.random.default_rng(0).random(len(data)) / 100
    model = Rule(["x"], lambda rows: np.where(rows.x >= 1, "yes", "no"), ["no", "yes"])
    settings = {"label": "y", "favorable": "yes", "protected": ["race"], **target}
    return certify.assess(data=data, model=model, scheme="general", **settings)


def test_the_smallest_races_have_too_few_rows_and_the_dossier_names_the_way_out():
    """Of 135 people, 33 get the favorable outcome. Their rate could be a quarter lower."""
    report = under_general(ADULT)
    unsettled = [item for item in report.findings if item.verdict != "pass"]
    assert [item.requirement for item in unsettled] == ["four-fifths", "equal-opportunity"]
    for item in unsettled:
        assert item.short_group["race"] in ("Native", "Other")
        assert reasons(item) == ["unsettled-by-small-groups", "assumption-lifts"]
    dossier = report._repr_html_()
    assert "small-groups-not-covered" in dossier
    assert "if the small groups are oversampled" in dossier


def test_it_passes_for_the_larger_races_if_someone_answers_for_leaving_out_the_others():
    report = under_general(ADULT, assumptions={"small-groups-not-covered": "Too few to tell."})
    assert report.verdict == "pass"
    left_out = [group.group["race"] for group in report.findings[2].groups if group.excluded]
    assert left_out == ["Native", "Other"]


def test_it_passes_for_all_races_on_a_third_of_the_rows_if_the_small_ones_are_oversampled():
    report = under_general(dict.fromkeys(ADULT, 1000), weight="w", max_weight=14)
    assert report.verdict == "pass"
    assert not any(group.excluded for group in report.findings[2].groups)
    assert "no-larger-weights" in [item.id for item in report.assumptions]


def test_where_weights_vary_within_groups_any_group_may_hide_a_row_of_the_largest():
    report = under_general(dict.fromkeys(ADULT, 1000), uneven=0.1, weight="w", max_weight=14)
    assert report.findings[2].verdict == "inconclusive"
