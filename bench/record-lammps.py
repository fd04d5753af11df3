#!/usr/bin/env python3
"""Closes the loop on LAMMPS, a program that we did not write, on two ranks.

  replay   records it, replays the recording paced, and compares that with its own clock
  predict  records it on a fast link, calibrates on a slow one, simulates, and runs it there
  cost     times it with and without the recorder

Each prints a Markdown table. They need two idle cores, and `predict` needs iproute2. LAMMPS may
have either MPI: `micromamba create -p FOLDER -c conda-forge 'lammps=*=cpu*mpi_openmpi*'`.
"""
import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
FAST_MBIT_PER_S = 10_000

# A Lennard-Jones liquid of 32,000 atoms. A `timer` reads LAMMPS's own clock.
INPUT = """
variable start timer
units lj
lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 1 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neighbor 0.3 bin
neigh_modify delay 0 every 20 check no
fix 1 all nve
thermo 10
run {steps}
variable end timer
print "own_seconds $(v_end-v_start)"
"""


def run(*words: object) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OMPI_ALLOW_RUN_AS_ROOT": "1",
                   "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return subprocess.run([str(word) for word in words], check=True, env=environment, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout


def launcher(mpiexec: object, mbit_per_s: int | None) -> tuple[object, ...]:
    if mbit_per_s is None:
        return (mpiexec, "-n", 2)
    return (BENCH / "two-hosts-mpi.sh", mbit_per_s, mpiexec)


class Loop:
    def __init__(self, options: argparse.Namespace, folder: Path):
        self.options = options
        self.commreplay = options.commreplay.resolve()
        self.folder = folder
        (folder / "in.lj").write_text(INPUT.format(steps=options.steps))

    def lammps_s(self, trace: Path | None = None, mbit_per_s: int | None = None) -> float:
        programs = self.options.lammps.resolve() / "bin"
        recorder = (self.commreplay, "record", "-o", trace, "--") if trace else ()
        output = run(*launcher(programs / "mpiexec", mbit_per_s), *recorder, programs / "lmp",
                     "-in", self.folder / "in.lj", "-log", "none")
        return float(re.findall(r"own_seconds (\S+)", output)[0])

    def report(self, *words: object, before: tuple[object, ...] = ()) -> Any:
        return json.loads(run(*before, self.commreplay, *words, "--format", "json"))

    def replay(self) -> None:
        print("| Round | LAMMPS's own time | Paced replay | Error |\n|---|---:|---:|---:|")
        for number in range(1, self.options.rounds + 1):
            trace = self.folder / f"trace{number}"
            own_s = self.lammps_s(trace)
            replayed_s = self.report("replay", trace, "--backend", "mpi", "--mode", "paced",
                                     "--warmup", 1, "--passes", 1,
                                     before=launcher("mpiexec", None))["total_time_us"] / 1e6
            print(f"| {number} | {own_s:.3f} s | {replayed_s:.3f} s "
                  f"| {replayed_s / own_s - 1:+.1%} |")

    def calibrate(self, mbit_per_s: int) -> Path:
        sweep, measured, system = (self.folder / name
                                   for name in ("sweep.ctrace", "sweep.json", "link.toml"))
        run(self.commreplay, "generate", "sweep", "--op", "all_reduce,sendrecv", "--ranks", 2,
            "--bytes", "1K..512K", "--iterations", 4, "-o", sweep)
        run(*launcher("mpiexec", mbit_per_s), self.commreplay, "replay", sweep, "--backend", "mpi",
            "--passes", 5, "-o", measured)
        run(self.commreplay, "calibrate", measured, "--system", "h100-sxm", "--gpus-per-node", 1,
            "--nics-per-node", 1, "--nic-gbps", mbit_per_s / 1e3, "-o", system)
        return system

    def predict(self) -> None:
        slow = self.options.mbit_per_s
        system = self.calibrate(slow)
        print(f"| Round | At {FAST_MBIT_PER_S:,} Mb/s | Predicted at {slow:,} Mb/s | Run there "
              "| Error |\n|---|---:|---:|---:|---:|")
        for number in range(1, self.options.rounds + 1):
            trace = self.folder / f"trace{number}"
            fast_s = self.lammps_s(trace, FAST_MBIT_PER_S)
            predicted_s = self.report("simulate", trace, "--mode", "paced", "--system",
                                      system)["total_time_us"] / 1e6
            slow_s = self.lammps_s(mbit_per_s=slow)
            print(f"| {number} | {fast_s:.3f} s | {predicted_s:.3f} s | {slow_s:.3f} s "
                  f"| {predicted_s / slow_s - 1:+.1%} |")

    def cost(self) -> None:
        traces = [self.folder / f"trace{number}" for number in range(3 * self.options.rounds)]
        pairs = [(self.lammps_s(), self.lammps_s(trace)) for trace in traces]
        changes = [recorded_s / bare_s - 1 for bare_s, recorded_s in pairs]
        bare_s, recorded_s = (statistics.median(side) for side in zip(*pairs))
        rows = self.report("stats", traces[0], "--rank", 0)["collectives"]
        calls = sum(row["count"] for row in rows)
        print("| Calls of a rank | Unrecorded | Recorded | Median change | Range of changes |")
        print("|---:|---:|---:|---:|---:|")
        print(f"| {calls:,.0f} | {bare_s:.3f} s | {recorded_s:.3f} s "
              f"| {statistics.median(changes):+.1%} | {min(changes):+.1%} to {max(changes):+.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("replay", "predict", "cost"))
    parser.add_argument("lammps", type=Path, help="the folder that has bin/lmp and bin/mpiexec")
    parser.add_argument("--commreplay", type=Path, default=BENCH.parent / "build/commreplay")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--mbit-per-s", type=int, default=250, help="the slow link's rate")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        getattr(Loop(options, Path(folder)), options.part)()


if __name__ == "__main__":
    main()
