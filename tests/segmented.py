"""Recorded decisions in several segments, for the tests of `within`."""

import pandas as pd

import certify
from tests.support import given, scheme


def shuffled(rows, columns):
    """Rows in the order in which they were made would look like errors that run in time."""
    return pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=0, ignore_index=True)


def errors(**sites):
    """Decisions `p` for each `site`, which is given as (errors, rows). `_` stands for a blank."""
    rows = [
        (None if site == "_" else site, at % 2, at % 2 ^ (at < wrong))
        for site, (wrong, n) in sites.items()
        for at in range(n)
    ]
    return shuffled(rows, ["site", "y", "p"])


def hires(**jobs):
    """Decisions `p` for each `job`, given as (hired, rows) of its women and then of its men."""
    rows = [
        (None if job == "_" else job, sex, int(at < hired))
        for job, cells in jobs.items()
        for sex, (hired, n) in zip("FM", cells, strict=True)
        for at in range(n)
    ]
    return shuffled(rows, ["job", "sex", "p"])


def report_of(data, *requirements, **target):
    settings = {"prediction": "p", "favorable": 1}
    settings |= {"label": "y"} if "y" in data else {}
    settings |= {"protected": ["sex"]} if "sex" in data else {}
    return certify.assess(data=data, scheme=scheme(*requirements), **settings | target)


def judged(data, requirement, within=None, **target):
    """The finding of a requirement within the data's first column, unless others are named."""
    own = given(requirement, **requirement.get("with", {}), within=within or [data.columns[0]])
    return report_of(data, own, **target).findings[0]


def verdicts(finding):
    return {" ".join(map(str, item.segment.values())): item.verdict for item in finding.segments}
