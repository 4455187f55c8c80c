"""How long a reviewer waits for the next case, in Chromium, with a pool of 100,000 rows.

python -m benchmarks.review_latency [../shared/data] [--rows 100000] [--judgements 200]

A script answers from Adult's labels as fast as the screen allows, so the auditor never rests. Now
and then it pauses until the server writes the dossier, and judges in the middle of that.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from playwright.sync_api import Browser, sync_playwright

from benchmarks.data import add_data
from examples.adult import read_adult, train

CERTIFY = [sys.executable, "-m", "certify"]
TARGET = "name: Adult\nmodel: model.skops\ndata: pool.csv\n"
SCHEME = """\
id: latency
version: 1
title: A limit so near the true rate that it stays open
requirements: [{{id: errors, spec: reliability/prediction-errors, at_most: {rate:.3f}}}]
"""
AUDITS = {
    "Finding errors": "run --budget 50",
    "Certifying": "draw --scheme scheme.yaml --requirement errors --budget 20000",
}
PAUSE_EVERY, PAUSE_MILLISECONDS = 10, (2600, 3200)

# From the key's own time stamp until the frame that has the change is drawn.
STOPWATCH = """() => {
  const card = document.querySelector("#queue .case"), row = card.dataset.row;
  const pressed = new Promise((done) =>
    addEventListener("keydown", (event) => done(event.timeStamp), { once: true }));
  const drawn = (isThere) => new Promise((done) => {
    const observer = new MutationObserver(() => {
      if (!isThere()) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(async () => done(performance.now() - await pressed)));
    });
    observer.observe(document.body, { subtree: true, childList: true });
  });
  const isNew = () => card.hidden || card.dataset.row !== row;
  const isExplained = () => card.hidden || card.querySelector("[data-explanation=ready]");
  const late = new Promise((_, fail) => setTimeout(fail, 60000, "no explained case came"));
  const both = Promise.all([drawn(isNew), drawn(() => isNew() && isExplained())]);
  window.waits = Promise.race([both, late]);
}"""


def jittered(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    pool = rows.sample(count, replace=True, random_state=0).reset_index(drop=True)
    for name, step in (("age", 1), ("hours_per_week", 2), ("fnlwgt", 5000)):
        pool[name] = (pool[name] + random.integers(-step, step + 1, count)).clip(lower=1)
    return pool


def write_pool(data: Path, rows: int, work: Path) -> np.ndarray:
    """Gives whether the model is wrong on each row."""
    model = train(read_adult(data / "adult/train.csv.gz"))
    pool = jittered(read_adult(data / "adult/test.csv.gz"), rows)
    wrong = (pool.pop("income") != model.predict(pool)).to_numpy()
    pool.to_csv(work / "pool.csv", index=False)
    skops.io.dump(model, work / "model.skops")
    (work / "target.yaml").write_text(TARGET)
    (work / "scheme.yaml").write_text(SCHEME.format(rate=wrong.mean()))
    return wrong


def waits(browser: Browser, folder: Path, wrong: np.ndarray, judgements: int) -> np.ndarray:
    """For each judgement, the milliseconds until the next case, and until its explanation."""
    command, found = [*CERTIFY, "review", folder, "--reviewer", "A script"], []
    random = np.random.default_rng(0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page()
            page.goto(server.stdout.readline().strip())
            while len(found) < judgements and not page.is_visible("#ending"):
                page.wait_for_selector("#queue [data-phase=ready]")
                if len(found) % PAUSE_EVERY == PAUSE_EVERY - 1:
                    page.wait_for_timeout(random.uniform(*PAUSE_MILLISECONDS))
                row = int(page.get_attribute("#queue .case", "data-row"))
                page.evaluate(STOPWATCH)
                page.keyboard.press("w" if wrong[row] else "r")
                found.append(page.evaluate("window.waits"))
            page.close()
        finally:
            server.terminate()
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the review screen in Chromium.")
    add_data(parser)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--judgements", type=int, default=200)
    arguments = parser.parse_args()
    if not (chromium := shutil.which("chromium")):
        parser.error("chromium is not installed")
    lines = [
        "| Mode | Judgements | Next case: median | 95th percentile | Longest "
        "| Its explanation: median | 95th percentile | Load |",
        "|---" * 8 + "|",
    ]
    with tempfile.TemporaryDirectory() as place, sync_playwright() as playwright:
        work, browser = Path(place), playwright.chromium.launch(executable_path=chromium)
        wrong = write_pool(arguments.data, arguments.rows, work)
        for name, flags in AUDITS.items():
            audit = [*CERTIFY, "audit", *flags.split(), "target.yaml", "--out", name]
            subprocess.run(audit, cwd=work, check=True, stdout=subprocess.DEVNULL)
            cases, explanations = waits(browser, work / name, wrong, arguments.judgements).T
            times = [*np.percentile(cases, [50, 95, 100]), *np.percentile(explanations, [50, 95])]
            cells = " | ".join(f"{time:.0f} ms" for time in times)
            lines.append(f"| {name} | {len(cases)} | {cells} | {os.getloadavg()[0]:.1f} |")
    print("\n".join(lines))
    print(f"\nThe target is 200 ms. The load is the last minute's, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
