"""Runs the same work on CUDA and on the CPU. It needs only numpy, scipy and torch."""

import argparse
import copy
import itertools
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from certify.auditor.learning.cases import Cases, Judged
from certify.auditor.learning.episodes import Simulator
from certify.auditor.learning.policy import FIRST, REWARDS, Reward
from certify.auditor.learning.sequential import SequentialAgent
from certify.auditor.learning.settings import Settings
from certify.auditor.learning.strategies import train
from certify.comparator.bandit import Rule
from certify.comparator.simulation import Experiments, replay_experiments
from certify.explain.grad_cam import find_layer, heats
from certify.models.neural.network import TABLE_ROWS, Network, place

AIM = 10


def largest_gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.abs(ours - theirs).max())


def mean_gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.abs(ours - theirs).mean())


class Job(NamedTuple):
    work: str
    run: Callable[[str], np.ndarray]
    """From a device to results on the CPU, so that a timing covers all the device's work."""
    gap: Callable[[np.ndarray, np.ndarray], float]
    allowed: float


def auditor(small: bool) -> Job:
    """Rounding grows over a training, so two trainings agree only on average."""
    count, random = 300 if small else 5000, np.random.default_rng(0)
    features, blank = random.normal(size=(count, 8 if small else 256)), np.full(count, np.nan)
    chance = expit(2 * features[:, 0])
    cases = Cases(np.column_stack([1 - chance, chance]), chance > 0.5, features, features / 2)
    wrong = random.random(count) < np.where(features[:, 1] > 1, 0.8, 0.05)
    judged = Judged(wrong, blank, wrong != (chance > 0.5))
    settings = Settings(budget=10, episodes=8, warm_up=100) if small else Settings()

    def run(device: str) -> np.ndarray:
        agent = train("agent", cases, judged, settings=settings, seed=0, device=device)
        return np.column_stack([agent.risk(cases, device=device), agent.scores(cases, device)])

    return Job(f"The auditor's training on {count:,} cases", run, mean_gap, 0.05)


def policy(small: bool) -> Job:
    """The whole training for each reward, and then fresh episodes under the trained weights.

    One rounding that differs changes all later picks, so only the mean returns must agree.
    """
    rows, width, count, steps = (2000, 12, 128, 20) if small else (5000, 200, 1024, 200)
    random = np.random.default_rng(0)
    holds = random.random((rows, width)) < random.uniform(0.03, 0.5, width)
    traits = SimpleNamespace(weights=np.full(width, 1 / width), holds=holds)
    risks, features = random.random(rows) ** 4 / 2, holds.astype(float)
    chance = np.where(holds[:, 0], 1 - risks, risks)
    cases = Cases(np.column_stack([1 - chance, chance]), chance > 0.5, features, features / 2)

    def mean_reward(reward: Reward, device: str) -> float:
        settings = {"budget": steps, "reward": reward, "seed": 0, "device": device}
        agent = SequentialAgent.build(traits, risks, cases, policy="learned", **settings)
        if not agent.weights.any():  # It has learned nothing.
            return np.nan
        simulator = Simulator(agent.priors, steps, reward, np.random.default_rng(1), device)
        returns = simulator.play(simulator.plant(count), np.tile(agent.weights, (count, 1)))
        return float(returns.mean()) / steps / (FIRST if reward == "faults" else 1)

    def run(device: str) -> np.ndarray:
        return np.array([mean_reward(reward, device) for reward in REWARDS])

    return Job(f"The training of the agent's policy on {rows:,} rows", run, largest_gap, 0.03)


def bandit(small: bool) -> Job:
    """Every winner, every number of draws, and Beta draws from many posteriors must be equal."""
    runs, rows, burn_in = (200, 100, 20) if small else (5000, 2000, 1400)
    arguments = np.tile([0.9, 0.92, 0.95], (runs, 1)), rows, Rule(burn_in=burn_in), 0

    def run(device: str) -> np.ndarray:
        experiments, each = Experiments(*arguments, device), torch.arange(runs, device=device)
        counts = torch.stack([each % rows, each // 7 % rows])[:, None]
        draws = experiments.samples(experiments.start() + counts, each, each, 8)
        return np.append(replay_experiments(*arguments, device), draws.cpu().numpy())

    return Job(f"The bandit's simulations, {runs:,} experiments", run, largest_gap, 0)


def _networks(module: nn.Module, devices: set[str]) -> dict[str, Network]:
    copies = {device: copy.deepcopy(module) for device in devices}
    return {name: Network(own, ["no", "yes"], place(own, name)) for name, own in copies.items()}


def counterfactuals(small: bool, devices: set[str]) -> Job:
    """Every combination of two protected columns, for every row."""
    count, width = (200, 16) if small else (20_000, 1024)
    hidden = [part for _ in range(3) for part in (nn.Linear(width, width), nn.ReLU())]
    module = nn.Sequential(nn.Linear(32, width), nn.ReLU(), *hidden, nn.Linear(width, 2))
    networks, rows = _networks(module, devices), np.random.default_rng(0).normal(size=(count, 32))

    def run(device: str) -> np.ndarray:
        network, found = networks[device], []
        for values in itertools.product(range(2), range(5)):
            rows[:, :2] = values
            found.append(network.outputs(rows, TABLE_ROWS))
        return np.array(found)

    return Job(f"Counterfactuals, {count:,} rows × 10", run, largest_gap, 1e-4)


def grad_cam(small: bool, devices: set[str]) -> Job:
    """In stacks of 32, as an assessment hands them over. A map runs from 0 to 1."""
    count, side, widths = (8, 16, (3, 8)) if small else (64, 224, (3, 64, 128, 256, 512))
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.ReLU(), nn.Conv2d(b, b, 3, 1, 1), nn.ReLU())
        for a, b in itertools.pairwise(widths)
    ]
    module = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 2))
    for part in module.modules():
        if isinstance(part, nn.Conv2d):  # Or else the picture would fade out in the deep layers.
            nn.init.kaiming_normal_(part.weight)
    networks, black = _networks(module, devices), np.zeros((3, 1, 1), np.float32)
    images = np.random.default_rng(0).random((count, 3, side, side), np.float32)

    def run(device: str) -> np.ndarray:
        network, maps = networks[device], []
        layer = find_layer(network, images, None)
        for stack in np.split(images, range(32, count, 32)):
            answers = np.arange(len(stack)) % 2
            maps += [heat.map for heat in heats(network, layer, stack, answers, black)]
        return np.array(maps)

    return Job(f"Grad-CAM, {count:,} images of {side} × {side}", run, largest_gap, 1e-2)


def jobs(small: bool, device: str) -> list[Job]:
    torch.manual_seed(0)
    devices = {"cpu", device}
    return [
        auditor(small),
        policy(small),
        bandit(small),
        counterfactuals(small, devices),
        grad_cam(small, devices),
    ]


def timed(job: Job, device: str) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    result = job.run(device)
    return time.perf_counter() - start, result


def report(chosen: list[Job], device: str) -> bool:
    """Print a row for each job, and say whether all results agree."""
    other = "CUDA" if device == "cuda" else "CPU again"
    print(f"| Work | CPU | {other} | Speed-up (the aim is {AIM}×) | Gap | Allowed | Results |")
    print("|---|---|---|---|---|---|---|")
    agreeing = []
    for job in chosen:
        (slow, expected), (fast, found) = timed(job, "cpu"), timed(job, device)
        gap = job.gap(expected, found)
        agreeing.append(gap <= job.allowed)
        speed_up = f"{slow / fast:.1f}×" if device == "cuda" else "not measured"
        cells = job.work, f"{slow:.3g} s", f"{fast:.3g} s", speed_up, f"{gap:.2g}"
        cells += f"{job.allowed:.2g}", "agree" if agreeing[-1] else "DIFFER"
        print(f"| {' | '.join(cells)} |", flush=True)
    return all(agreeing)


def main() -> int:
    parser = argparse.ArgumentParser(description="Check and time CUDA beside the CPU.")
    parser.add_argument("--small", action="store_true", help="seconds of work, too few to time")
    parser.add_argument("--dry-run", action="store_true", help="use the CPU on both sides")
    arguments = parser.parse_args()
    device = "cpu" if arguments.dry_run else "cuda"
    if device == "cuda" and not torch.cuda.is_available():
        print(
            f"torch {torch.__version__} finds no CUDA device, so nothing was checked or timed. "
            "To try the script on the CPU alone, add --dry-run.",
            file=sys.stderr,
        )
        return 2
    gpu = torch.cuda.get_device_name() if device == "cuda" else "Dry run: no GPU is used"
    print(f"{gpu}; torch {torch.__version__}; CPU threads: {torch.get_num_threads()}\n", flush=True)
    if not arguments.small:  # The first calls load libraries and kernels.
        for job, name in itertools.product(jobs(True, device), {"cpu", device}):
            job.run(name)
    return 0 if report(jobs(arguments.small, device), device) else 1
