"""`certify assess` on large tables, as a whole command, beside the scripts that it replaces."""

import shutil
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io

from benchmarks.timing import Row, wall
from examples.adult import read_adult, train

MILLION = 1_000_000
TARGET = """\
name: Speed
{source}
data: {data}
label: income
favorable: ">50K"
protected: [sex, race]
"""
SCHEME = "id: speed\nversion: 1\ntitle: Speed\nrequirements:\n"
BY_GROUP = """\
  - {id: ratio, spec: fairness/impact-ratio, at_least: 0.8, with: {by: [sex, race]}}
  - {id: gap, spec: fairness/equal-opportunity, at_most: 0.1, with: {by: [sex, race]}}
  - {id: errors, spec: reliability/prediction-errors, at_most: 0.15}
"""
VARIANCE = "  - {id: variance, spec: fairness/protected-variance, at_most: 0.05}\n"

FAIRLEARN = """\
import sys
import pandas as pd
from fairlearn.metrics import MetricFrame, selection_rate, true_positive_rate
from sklearn.metrics import zero_one_loss
rows, rounds = pd.read_csv(sys.argv[1]), int(sys.argv[2])
frame = MetricFrame(
    metrics={"selected": selection_rate, "recall": true_positive_rate, "errors": zero_one_loss},
    y_true=(rows.income == ">50K").astype(int),
    y_pred=(rows.decision == ">50K").astype(int),
    sensitive_features=rows[["sex", "race"]],
    **({"n_boot": rounds, "ci_quantiles": [0.05, 0.95], "random_state": 0} if rounds else {}),
)
print(frame.ratio(), frame.difference(), frame.by_group)
"""
LOAD = """\
import sys
import pandas as pd
import skops.io
types = skops.io.get_untrusted_types(file="model.skops")
model, rows = skops.io.load("model.skops", trusted=types), pd.read_csv(sys.argv[1])
"""
PREDICT = LOAD + "model.predict(rows)\n"
EVERY_COMBINATION = (
    LOAD
    + """\
copies = [rows.assign(sex=s, race=r) for s in rows.sex.unique() for r in rows.race.unique()]
answers = model.predict(pd.concat(copies)).reshape(len(copies), -1)
print((answers != answers[0]).any(axis=0).mean())
"""
)


def prepare(data: Path, work: Path) -> None:
    """Adult's test rows, drawn again and again. A weight of its own makes each row distinct."""
    model, test = (
        train(read_adult(data / "adult/train.csv.gz")),
        read_adult(data / "adult/test.csv.gz"),
    )
    skops.io.dump(model, work / "model.skops")
    random = np.random.default_rng(0)
    drawn = random.integers(len(test), size=MILLION)
    rows = test.iloc[drawn].assign(fnlwgt=12_000 + random.permutation(MILLION))
    rows.to_csv(work / "rows-1000000.csv", index=False)
    rows[:100_000].to_csv(work / "rows-100000.csv", index=False)
    log = test[["sex", "race", "income"]].assign(decision=model.predict(test))
    for count in (100_000, MILLION, 10 * MILLION):
        part = log.iloc[random.integers(len(log), size=count)].reset_index(drop=True)
        part.to_csv(work / f"log-{count}.csv", index_label="case")


def assess(work: Path, data: str, requirements: str, memory: bool = False) -> tuple[float, int]:
    source = "prediction: decision" if data.startswith("log") else "model: model.skops"
    (work / "target.yaml").write_text(TARGET.format(source=source, data=data))
    (work / "scheme.yaml").write_text(SCHEME + requirements)
    shutil.rmtree(work / "run", ignore_errors=True)
    command = ["-m", "certify", "assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run"]
    return wall([sys.executable, *command], work, memory)


def script(work: Path, code: str, *arguments: object) -> float:
    return wall([sys.executable, "-c", code, *arguments], work)[0]


def startup(work: Path) -> Row:
    """In turns, and the medians of seven. So few rows take little more than the start."""
    with (work / "log-100000.csv").open() as log:
        (work / "log-1000.csv").write_text("".join(islice(log, 1 + 1000)))
    turns = [
        (assess(work, "log-1000.csv", BY_GROUP)[0], script(work, "import pandas")) for _ in range(7)
    ]
    ours, theirs = np.median(turns, axis=0)
    return Row("1,000 recorded decisions", "`import pandas`", ours, theirs, "Under 2×")


def recorded(work: Path) -> Row:
    """In turns, and the medians of three, since single runs differ by more than the margin."""
    data = "log-1000000.csv"
    turns = [(assess(work, data, BY_GROUP)[0], script(work, FAIRLEARN, data, 0)) for _ in range(3)]
    ours, theirs = np.median(turns, axis=0)
    return Row("1M recorded decisions", "`MetricFrame`, no bounds", ours, theirs, "6× faster")


def bootstrapped(work: Path) -> Row:
    data = "log-100000.csv"
    ours, theirs = assess(work, data, BY_GROUP)[0], script(work, FAIRLEARN, data, 100)
    return Row("100,000 of them", "`MetricFrame`, 100 bootstrap rounds", ours, theirs, "30× faster")


def with_model(work: Path) -> Row:
    data = "rows-1000000.csv"
    ours, theirs = assess(work, data, BY_GROUP)[0], script(work, PREDICT, data)
    return Row("1M rows, Adult's pipeline", "Load, read, `predict`", ours, theirs, "At most 1.5×")


def variance(work: Path) -> Row:
    data = "rows-100000.csv"
    ours, theirs = assess(work, data, VARIANCE)[0], script(work, EVERY_COMBINATION, data)
    beside = "All 10 combinations in one call"
    return Row("Protected variance, 100,000 rows", beside, ours, theirs, "No slower")


def growth(work: Path) -> Row:
    (small, little), (large, much) = (
        assess(work, f"log-{count}.csv", BY_GROUP, memory=True) for count in (MILLION, 10 * MILLION)
    )
    work_done = f"10M recorded decisions ({much / 1e6:.0f} MB, {much / little:.2f}×)"
    target = "At most 11× the time, 1.5× the memory"
    return Row(work_done, f"1M ({little / 1e6:.0f} MB)", large, small, target)


def _unused(rows: int, count: int) -> pd.DataFrame:
    """Of every ten columns, four hold whole numbers, three decimals and three short texts."""
    random = np.random.default_rng(0)
    words = np.array(["north", "south", "east", "west", "gold", "silver", "basic", "plus", "web"])
    codes = np.char.add("K", np.arange(5000).astype(str))
    kinds = [
        lambda: random.poisson(3, rows),
        lambda: random.integers(18, 90, rows),
        lambda: random.integers(2, size=rows),
        lambda: random.integers(MILLION, size=rows),
        lambda: random.lognormal(5, 1, rows).round(2),
        lambda: random.random(rows).round(3),
        lambda: np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows).round(4)),
        lambda: random.choice(words[:4], rows),
        lambda: random.choice(words, rows),
        lambda: random.choice(codes, rows),
    ]
    return pd.DataFrame({f"x{at}": kinds[at % len(kinds)]() for at in range(count)})


def wide(work: Path) -> Row:
    log, figures = pd.read_csv(work / "log-100000.csv"), []
    for count in (50, 500):
        log.join(_unused(len(log), count)).to_csv(work / "log-wide.csv", index=False)
        seconds = np.median([assess(work, "log-wide.csv", BY_GROUP)[0] for _ in range(3)])
        figures.append((seconds, assess(work, "log-wide.csv", BY_GROUP, memory=True)[1]))
    (few, little), (many, much) = figures
    work_done = f"100,000 decisions, 500 unused columns ({much / 1e6:.0f} MB, {much / little:.2f}×)"
    target = "At most 2× the time, 1.5× the memory"
    return Row(work_done, f"50 of them ({little / 1e6:.0f} MB)", many, few, target)
