#!/usr/bin/env python3
"""Measures what `commreplay record` adds to an MPI call, beside the unrecorded run.

Prints a Markdown table, and exits with 1 if a call costs more than 150 ns. It needs an optimised
build and an idle core. bench/record-lammps.py measures the cost to a real program.
"""
import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIMIT_NS = 150


def call_ns(*command: object) -> dict[str, list[float]]:
    """By loop: the elapsed time and the CPU time."""
    output = subprocess.run([str(word) for word in command], check=True, capture_output=True,
                            text=True).stdout
    rows = (line.split("\t") for line in output.splitlines())
    return {name: [float(ns) for ns in times] for name, *times in rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--calls", type=int, default=600_000)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    job = (options.build / "mpi_call_cost", options.calls)
    bare, recorded = [], []
    for _ in range(options.rounds):
        bare.append(call_ns(*job))
        with tempfile.TemporaryDirectory(dir=options.build) as folder:
            recorder = (options.build / "commreplay", "record", "-o", folder, "--")
            recorded.append(call_ns(*recorder, *job))
    print("| Loop | Unrecorded | Recorded | Cost of a call | In CPU time |")
    print("|---|---:|---:|---:|---:|")
    costs_ns = []
    for loop in bare[0]:
        (before, cpu_before), (after, cpu_after) = (
            [statistics.median(run[loop][clock] for run in runs) for clock in range(2)]
            for runs in (bare, recorded))
        costs_ns.append(after - before)
        print(f"| {loop} | {before:.0f} ns | {after:.0f} ns | {after - before:.0f} ns "
              f"| {cpu_after - cpu_before:.0f} ns |")
    return int(max(costs_ns) > LIMIT_NS)


if __name__ == "__main__":
    sys.exit(main())
