"""Applicants, and candidates whose decisions are columns of their table."""

import numpy as np
import pandas as pd

import certify
from tests.support import RATIO, TOLD, Rule, scheme


def applicants(rows=2000):
    """Half of each group merits a yes. `fair` says so, and `harsh` denies half of those women."""
    at = np.arange(rows)
    data = pd.DataFrame({"sex": np.where(at % 2, "f", "m"), "y": at // 2 % 2, "x": at})
    denied = (data.sex == "f") & (at // 4 % 2 == 0)
    data = data.assign(fair=data.y, harsh=data.y * ~denied, race=np.where(at // 8 % 2, "A", "B"))
    return data.sample(frac=1, random_state=0, ignore_index=True)


def compare(data, *names, requirements=(RATIO,), **settings):
    """Each model repeats its own column."""
    classes = sorted(set(data.y))
    models = {name: Rule([name, "x"], lambda frame: frame.iloc[:, 0], classes) for name in names}
    target = {"data": data, "label": "y", "favorable": 1, "protected": ["sex"], "set_aside": 0}
    settings["assumptions"] = TOLD | settings.get("assumptions", {})
    return certify.compare(
        None,
        scheme(*requirements),
        requirement=requirements[0]["id"],
        models=models,
        **target | settings,
    )
