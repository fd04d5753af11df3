#!/usr/bin/env python3
"""Prints how often `compare` exits with 1, as the table in docs/comparing.md.

Usage: bench/gate.py [--trials N] [--replays FOLDER | --synthetic]

Synthetic runs are nccl-tests tables with seeded noise. Real runs are MPI replays of a sweep on two
ranks of this machine, which should be idle. They are kept in FOLDER, and reused if it has them.
"""
import argparse
import json
import math
import os
import random
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMREPLAY = os.environ.get("COMMREPLAY", str(ROOT / "build/commreplay"))
RUNS_ON_EACH_SIDE = ((1, 1), (2, 2), (1, 5), (8, 2), (3, 3), (5, 5))
SIZES = [1 << power for power in range(16, 28)]
REPLAYS = 60

# Draws the texts of the baseline's and the candidate's runs, given how many each has.
Sides = Callable[[random.Random, int, int], tuple[list[str], list[str]]]


@dataclass(frozen=True)
class Noise:
    """Standard deviations of log time: what a run's sizes share, and each size's own."""
    drift: float
    own: float
    heavy_tails: bool = False

    def factor(self, draw: random.Random, deviation: float) -> float:
        value = draw.gauss(0, deviation)
        if self.heavy_tails:  # Student's t with 3 degrees of freedom, at the same variance.
            value /= math.sqrt(draw.gammavariate(1.5, 2))
        return math.exp(value)


def table(draw: random.Random, noise: Noise, slowdown: float, slowed_sizes: int) -> str:
    drift = noise.factor(draw, noise.drift)
    rows = ["$ all_gather_perf"]
    for index, size in enumerate(SIZES):
        time_us = (20 + size / 2e5) * drift * noise.factor(draw, noise.own)
        time_us *= slowdown if index < slowed_sizes else 1
        rows.append(f"{size} {size // 32} float none -1" + f" {time_us:.2f} 0 0 0" * 2)
    return "\n".join(rows) + "\n"


def synthetic(noise: Noise, slowdown: float = 1, slowed_sizes: int = len(SIZES)) -> Sides:
    return lambda draw, before, after: (
        [table(draw, noise, 1, 0) for _ in range(before)],
        [table(draw, noise, slowdown, slowed_sizes) for _ in range(after)])


def slowed(value: object, factor: float, is_time: bool = False) -> object:
    """A result's JSON with every time multiplied."""
    if isinstance(value, dict):
        return {key: slowed(item, factor, is_time or key.endswith("_us"))
                for key, item in value.items()}
    if isinstance(value, list):
        return [slowed(item, factor, is_time) for item in value]
    return value * factor if is_time and isinstance(value, (int, float)) else value


def real(replays: list[str], slowdown: float = 1) -> Sides:
    slow_replays = [json.dumps(slowed(json.loads(text), slowdown)) for text in replays]

    def sides(draw: random.Random, before: int, after: int) -> tuple[list[str], list[str]]:
        chosen = draw.sample(range(len(replays)), before + after)
        return ([replays[index] for index in chosen[:before]],
                [slow_replays[index] for index in chosen[before:]])
    return sides


def replays_in(folder: Path) -> list[str]:
    run = partial(subprocess.run, check=True, capture_output=True)
    paths = [folder / f"{index}.json" for index in range(REPLAYS)]
    if not all(path.exists() for path in paths):
        folder.mkdir(parents=True, exist_ok=True)
        sweep = folder / "sweep.ctrace"
        run([COMMREPLAY, "generate", "sweep", "--op", "all_reduce", "--ranks", "2",
             "--bytes", "128..256K", "--iterations", "20", "-o", sweep])
        for path in paths:
            run(["mpiexec", "-n", "2", COMMREPLAY, "replay", sweep, "--backend", "mpi", "-o", path])
    return [path.read_text() for path in paths]


def gate_fails(baseline: list[str], candidate: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        command = [COMMREPLAY, "compare", "--format", "csv"]
        for side, texts in (("baseline", baseline), ("candidate", candidate)):
            folder = Path(scratch) / side
            folder.mkdir()
            for index, text in enumerate(texts):
                (folder / str(index)).write_text(text)
            command += [f"--{side}", str(folder)]
        outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    if outcome.returncode not in (0, 1):
        raise SystemExit(outcome.stderr)
    return outcome.returncode == 1


def cases(replays: list[str]) -> list[tuple[str, str, Sides]]:
    five, ten = Noise(0.05, 0.01), Noise(0.1, 0.01)
    three, heavy = Noise(0.021, 0.021), Noise(0.021, 0.021, heavy_tails=True)
    rows = [("5% drift", "no slower", synthetic(five)),
            ("5% drift", "45% slower", synthetic(five, 1.45)),
            ("10% drift", "no slower", synthetic(ten)),
            ("10% drift", "twice as slow", synthetic(ten, 2)),
            ("3% noise", "15% slower", synthetic(three, 1.15)),
            ("3% noise", "15% slower in one size", synthetic(three, 1.15, 1)),
            ("3%, heavy tails", "no slower", synthetic(heavy)),
            ("3%, heavy tails", "15% slower in one size", synthetic(heavy, 1.15, 1))]
    if replays:
        rows += [("MPI replays", "no slower", real(replays)),
                 ("MPI replays", "15% slower", real(replays, 1.15)),
                 ("MPI replays", "45% slower", real(replays, 1.45))]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--replays", type=Path, default=ROOT / "build/gate-replays")
    parser.add_argument("--synthetic", action="store_true", help="leave out the replays")
    options = parser.parse_args()
    print("| Runs | Candidate |", *(f"{before} v {after} |" for before, after in RUNS_ON_EACH_SIDE))
    print("|---" * (2 + len(RUNS_ON_EACH_SIDE)) + "|")
    for runs, candidate, sides in cases([] if options.synthetic else replays_in(options.replays)):
        draw = random.Random(1)
        failures = [sum(gate_fails(*sides(draw, *counts)) for _ in range(options.trials))
                    for counts in RUNS_ON_EACH_SIDE]
        print(f"| {runs} | {candidate} |",
              *(f"{count / options.trials:.0%} |" for count in failures), flush=True)


if __name__ == "__main__":
    main()
