#!/usr/bin/env python3
"""Measures reading, simulating and replaying, as ratios to baselines that run in turn with them.

Usage: bench/speed.py [WORD]...   Words choose cases.
Needs `scripts/build all`, a quiet machine, GNU time and 3 GB.
"""
import gzip
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMREPLAY = os.environ.get("COMMREPLAY", str(ROOT / "build/commreplay"))
RUNS = 3

Command = Sequence[object]


@dataclass
class Cost:
    seconds: float
    peak_mib: float


def measure(command: Command) -> Cost:
    # A child of this process would start out with our own peak memory; one of `time` does not.
    begin = time.perf_counter()
    done = subprocess.run(["time", "--format", "%M", *map(str, command)], check=True, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return Cost(time.perf_counter() - begin, int(done.stderr.split()[-1]) / 1024)


def compare(work: str, ours: Command, baseline_name: str, baseline: Command) -> str:
    pairs = [(measure([COMMREPLAY, *ours]), measure(baseline)) for _ in range(RUNS)]
    seconds = statistics.median(own.seconds for own, _ in pairs)
    ratio = statistics.median(own.seconds / other.seconds for own, other in pairs)
    own, other = pairs[-1]
    return (f"| {work} | {seconds:.2f} s | {own.peak_mib:,.0f} MiB | {baseline_name} "
            f"| {ratio:.2f} | {own.peak_mib / other.peak_mib:.2f} |")


def commreplay(*arguments: object) -> None:
    subprocess.run([COMMREPLAY, *map(str, arguments)], check=True, capture_output=True)


def write_profile(path: Path, size_bytes: int) -> Path:
    """A sample's steps over and over, each time later and with new ids."""
    sample = json.loads(gzip.decompress((ROOT / "traces/fsdp-nccl/rank0.json.gz").read_bytes()))
    events = json.dumps(sample.pop("traceEvents"), indent=1)[1:-1]
    sample["distributedInfo"].update(world_size=64)
    pieces = re.split(r'("(?:ts|id|External id|correlation)": )(\d+)', events)
    with gzip.open(path, "wt", compresslevel=6) as file:
        file.write(json.dumps(sample)[:-1] + ', "traceEvents": [')
        for repeat in range(size_bytes // len(events) + 1):
            shifted = pieces.copy()
            shifted[2::3] = [str(int(number) + repeat * 1_000_000) for number in pieces[2::3]]
            file.write(("," if repeat else "") + "".join(shifted))
        file.write("]}")
    return path


def write_padded(path: Path, sample: Path, category: str, size_bytes: int) -> Path:
    """A profile behind events that say nothing of its job."""
    profile = json.loads(gzip.decompress(sample.read_bytes()))
    events = profile.pop("traceEvents")
    idle = json.dumps({"ph": "X", "cat": category, "name": "idle.py(1): poll", "pid": 1, "tid": 1,
                       "ts": 0, "dur": 1, "args": {"Input Dims": [[64, 256, 56, 56]] * 20}})
    before, after = idle.split('"ts": 0')
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write(json.dumps(profile)[:-1] + ', "traceEvents": [')
        for index in range(size_bytes // len(idle)):
            file.write(f'{before}"ts": {2 * index}{after},\n')
        file.write(json.dumps(events)[1:] + "}")
    return path


def write_param(path: Path, calls: int) -> Path:
    draw = random.Random(7)
    with open(path, "w") as file:
        for call in range(calls):
            elements = 2 ** draw.randrange(4, 25)
            file.write(("[" if call == 0 else ",\n") + json.dumps({
                "comms": "all_reduce", "in_msg_size": elements, "out_msg_size": elements,
                "dtype": "Float", "world_size": 8, "startTime_ns": 10_000 * call,
                "markers": [f"layer {call % 32}"]}))
        file.write("]")
    return path


def profiles(folder: Path) -> Iterator[str]:
    small = write_profile(folder / "small.json.gz", 140_000_000)
    yield compare("`stats`, a gzipped profile of 140 MB", ["stats", small],
                  "`gzip -t`", ["gzip", "-t", small])
    large = write_profile(folder / "large.json.gz", 1_400_000_000)
    yield compare("The same at 1.4 GB", ["stats", large], "`gzip -t`", ["gzip", "-t", large])
    padded = write_padded(folder / "padded.json.gz", ROOT / "traces/fsdp-nccl/rank0.json.gz",
                          "python_function", 1_400_000_000)
    yield compare("1.4 GB, nearly all Python frames around no call", ["stats", padded],
                  "`gzip -t`", ["gzip", "-t", padded])
    text = gzip.decompress(small.read_bytes())
    with zipfile.ZipFile(folder / "small.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("small.json", text)
    yield compare("140 MB in a zip file", ["stats", folder / "small.zip"],
                  "Gzipped", [COMMREPLAY, "stats", small])
    job = folder / "job"
    job.mkdir()
    # All 64 files then belong to one group, whichever rank each is read as.
    text = re.sub(rb'"(Process Group Ranks|Rank|pg_config)":', rb'"unused \1":', text)
    zipped = gzip.compress(text.replace(b'"Group size": 4', b'"Group size": 64'), compresslevel=6)
    for rank in range(64):
        (job / f"rank{rank}.json.gz").write_bytes(zipped)
    yield compare("A folder of 64 profiles of 140 MB", ["stats", job, "--rank-from-name"],
                  "One of them", [COMMREPLAY, "stats", small])


def param_and_ctrace(folder: Path) -> Iterator[str]:
    small, large = write_param(folder / "a.json", 10**6), write_param(folder / "b.json", 10**7)
    python = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", small]
    yield compare("`stats`, a million PARAM calls", ["stats", small], "`json.load`", python)
    yield compare("Ten million", ["stats", large], "A million", [COMMREPLAY, "stats", small])
    native, large_native = folder / "a.ctrace", folder / "b.ctrace"
    commreplay("convert", small, "-o", native)
    commreplay("convert", large, "-o", large_native)
    yield compare(f"A million as `.ctrace`, {native.stat().st_size / 10**6:.1f} bytes a call",
                  ["stats", native], "As JSON", [COMMREPLAY, "stats", small])
    yield compare("Ten million", ["stats", large_native],
                  "A million", [COMMREPLAY, "stats", native])


def simulation(folder: Path) -> Iterator[str]:
    def step(replicas: int, microbatches: int = 32) -> Command:
        path = folder / f"{replicas}-{microbatches}.ctrace"
        if not path.exists():
            commreplay("generate", "llm", "--tp", 8, "--pp", 16, "--dp", replicas, "--layers", 128,
                       "--microbatches", microbatches, "-o", path)
        return ["simulate", path, "--system", "h100-sxm", "--mode", "paced"]

    small, large = [COMMREPLAY, *step(13)], [COMMREPLAY, *step(1040)]
    yield compare("`simulate`, a paced training step on 133,120 ranks", step(1040),
                  "1,664 ranks", small)
    yield compare("With a slow rank", [*step(1040), "--slow-rank", "70000:1.5"], "Without", large)
    yield compare("1,048,576 ranks, 2.4 billion calls", step(8192, 64), "133,120 ranks", large)
    yield compare("1,664 ranks, 320 microbatches", step(13, 320), "32 microbatches", small)
    grown = ["simulate", ROOT / "traces/fsdp-nccl/rank0.json.gz", "--system", "h100-sxm",
             "--mode", "paced", "--ranks"]
    yield compare("One recorded rank, grown to 133,120", [*grown, 133_120],
                  "To 1,664", [COMMREPLAY, *grown, 1664])


def replay_overhead(folder: Path) -> Iterator[str]:
    calls, trace = 50_000, folder / "small.ctrace"
    commreplay("generate", "sweep", "--op", "all_reduce", "--ranks", 2, "--bytes", 8,
               "--iterations", calls, "-o", trace)

    def on_two_ranks(*command: object) -> str:
        return subprocess.check_output(["mpiexec", "-n", "2", *map(str, command)], text=True)

    ours_us, bare_us = [], []
    for _ in range(15):
        result = on_two_ranks(COMMREPLAY, "replay", trace, "--backend", "mpi", "--format", "json")
        ours_us.append(json.loads(result)["total_time_us"] / calls)
        bare_us.append(float(on_two_ranks(Path(COMMREPLAY).with_name("mpi_loop"), calls)))
    ratio = statistics.median(own / bare for own, bare in zip(ours_us, bare_us))
    yield (f"| `replay`, an 8-byte all_reduce on two MPI ranks "
           f"| {statistics.median(ours_us):.2f} us | | A bare loop | {ratio:.2f} | |")


def main(words: list[str]) -> None:
    cases: list[Callable[[Path], Iterator[str]]] = [
        profiles, param_and_ctrace, simulation, replay_overhead]
    print("| Work | Time | Peak memory | Baseline | Time ÷ baseline | Memory ÷ baseline |")
    print("|---|---|---|---|---|---|")
    for case in cases:
        if words and not any(word in case.__name__ for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            for row in case(Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
