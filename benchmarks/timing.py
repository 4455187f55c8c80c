"""Wall time, CPU time and peak memory of a whole command, and a row of the table of speeds."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

FINE = (0, 1, 3)
"""A verdict of any kind is a finished run."""


class Row(NamedTuple):
    work: str
    beside: str
    ours_seconds: float
    theirs_seconds: float
    target: str

    def __str__(self) -> str:
        ours, theirs = self.ours_seconds, self.theirs_seconds
        ratio = (
            f"{theirs / ours:.1f}× faster" if ours < theirs else f"{ours / theirs:.2f}× the time"
        )
        cells = [self.work, f"{ours:.3g} s", self.beside, f"{theirs:.3g} s", ratio, self.target]
        return f"| {' | '.join(cells)} |"


def wall(
    command: Sequence[object],
    cwd: Path | None = None,
    memory: bool = False,
    codes: Sequence[int] = FINE,
) -> tuple[float, int]:
    """With `memory`, also the peak of all its processes together, counting shared pages once."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), cwd=cwd, **quiet) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                errors = process.communicate(timeout=0.1 if memory else None)[1]
                break
            with suppress(psutil.Error):
                family = [psutil.Process(process.pid)]
                family += family[0].children(recursive=True)
                peak = max(peak, sum(item.memory_full_info().pss for item in family))
    if process.returncode not in codes or "Traceback" in errors:
        raise SystemExit(f"{command} failed:\n{errors}")
    return time.perf_counter() - start, peak


def cpu_seconds(command: Sequence[str], cwd: Path) -> float:
    """Of all its processes. Workers are no children that it waits for, so they are read alive."""
    used = {}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=cwd, **quiet) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                errors = process.communicate(timeout=0.1)[1]
                break
            with suppress(psutil.Error):
                first = psutil.Process(process.pid)
                for item in (first, *first.children(recursive=True)):
                    used[item.pid] = sum(item.cpu_times()[:2])
    if process.returncode not in FINE or "Traceback" in errors:
        raise SystemExit(f"{command} failed:\n{errors}")
    return sum(used.values())
