#!/usr/bin/env python3
"""Records CPU jobs under several conditions, and predicts each recording's step from another.

Prints a Markdown table. It needs PyTorch, iproute2 and two idle cores. Recordings that are already
in the folder are used again.
"""
import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

BENCH = Path(__file__).resolve().parent


class Recording(NamedTuple):
    mbit_per_s: int
    job: str


class Pair(NamedTuple):
    change: str
    source: Recording
    target: Recording
    flags: str = ""


def other_links(name: str, job: str) -> list[Pair]:
    fast, slow = Recording(1000, job), Recording(250, job)
    return [Pair(f"{name}, 1,000 to 250 Mb/s", fast, slow),
            Pair(f"{name}, 250 to 1,000 Mb/s", slow, fast)]


DDP = Recording(250, "ddp")
ONE_BUCKET = Recording(250, "ddp --bucket-mb 25")
PAIRS = [
    *other_links("DDP", "ddp"),
    *other_links("Pipeline", "pipeline"),
    *other_links("Tensor parallel", "tensor-parallel"),
    Pair("DDP, buckets of 1 to 25 MB", DDP, ONE_BUCKET, "--bucket-mb 25"),
    Pair("DDP, buckets of 25 to 1 MB", ONE_BUCKET, DDP, "--bucket-mb 1"),
    Pair("DDP, gradients in float16", DDP, Recording(250, "ddp --float16-gradients"),
         "--cast all_reduce=float16"),
    Pair("DDP, without a slow data loader", Recording(250, "ddp --slow-loader-ms 150"), DDP,
         "--without-stragglers"),
]


def record(recording: Recording, options: argparse.Namespace) -> Path:
    words = recording.job.split()
    folder: Path = options.folder / "-".join([*(word.strip("-") for word in words),
                                              f"at-{recording.mbit_per_s}"])
    if not (folder / "rank0.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([BENCH / "two-hosts.sh", str(recording.mbit_per_s), options.python,
                        BENCH / "step_job.py", *words], cwd=folder, check=True)
    return folder


def events(folder: Path) -> list[dict[str, Any]]:
    return [event for path in folder.glob("rank*.json")
            for event in json.loads(path.read_text())["traceEvents"]]


def recorded_step_ms(folder: Path) -> float:
    """From the profiler's own step marks, so that the truth owes nothing to commreplay."""
    return statistics.fmean(event["dur"] / 1e3 for event in events(folder)
                            if event.get("name", "").startswith("ProfilerStep#"))


def matrix_products_ms(folder: Path) -> float:
    """The same in both recordings of a pair, but for the machine's own noise."""
    return float(sum(event["dur"] / 1e3 for event in events(folder)
                     if event.get("name") in ("aten::mm", "aten::addmm")))


def predicted_step_ms(source: Path, pair: Pair, commreplay: Path) -> float:
    report = subprocess.check_output(
        [commreplay, "simulate", source, "--mode", "paced", "--system", "h100-sxm",
         "--gpus-per-node", "1", "--nics-per-node", "1",
         "--nic-gbps", str(pair.target.mbit_per_s / 1e3), *pair.flags.split(), "--format", "json"])
    return float(json.loads(report)["step_time_us"]) / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commreplay", type=Path, default=BENCH.parent / "build/commreplay")
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch")
    options = parser.parse_args()

    folders = {recording: record(recording, options)
               for pair in PAIRS for recording in (pair.source, pair.target)}
    print("| Change | Before | Predicted | Recorded after | Error | Compute differs by |")
    print("|---|---:|---:|---:|---:|---:|")
    for pair in PAIRS:
        source = folders[pair.source]
        predicted_ms = predicted_step_ms(source, pair, options.commreplay)
        after_ms = recorded_step_ms(folders[pair.target])
        drift = matrix_products_ms(source) / matrix_products_ms(folders[pair.target]) - 1
        print(f"| {pair.change} | {recorded_step_ms(source):.0f} ms | {predicted_ms:.0f} ms "
              f"| {after_ms:.0f} ms | {predicted_ms / after_ms - 1:+.1%} | {drift:+.0%} |")


if __name__ == "__main__":
    main()
