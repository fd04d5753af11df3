#!/usr/bin/env python3
"""Closes the loop on LAMMPS, a program that we did not write, on two ranks.

  replay   records it, replays the recording paced, and compares that with its own clock
  predict  records it on a fast link, calibrates on a slow one, simulates, and runs it there
  cost     times it with and without the recorder

Each prints a Markdown table, in under a minute. They need two idle cores: MPI spins, so a rank
that loses its core stalls the other too, and "On CPU" then falls below 95%. `predict` needs
iproute2. LAMMPS may have either MPI:
`micromamba create -p FOLDER -c conda-forge 'lammps=*=cpu*mpi_openmpi*'`.
"""
import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

BENCH = Path(__file__).resolve().parent
FAST_MBIT_PER_S = 10_000
EAGER_BYTES = str(256 << 10)  # More than the largest message.
SECONDS, CHANGE, SHARE = "{:.3f} s", "{:+.1%}", "{:.0%}"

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


def print_table(columns: dict[str, str], rounds: Sequence[Sequence[float]]) -> None:
    """Each column has a format. The last row holds each column's median."""
    rows = {str(number): row for number, row in enumerate(rounds, 1)}
    rows["Median"] = [statistics.median(column) for column in zip(*rounds)]
    print(f"| Round | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(map(str.format, columns.values(), row))} |")


class Timing(NamedTuple):
    seconds: float
    cpu_share: float


class Loop:
    def __init__(self, options: argparse.Namespace, folder: Path):
        self.options = options
        self.commreplay = options.commreplay.resolve()
        self.folder = folder
        self.traces = [folder / f"trace{number}" for number in range(options.rounds)]
        (folder / "in.lj").write_text(INPUT.format(steps=options.steps))

    def lammps(self, trace: Path | None = None, mbit_per_s: int | None = None) -> Timing:
        programs = self.options.lammps.resolve() / "bin"
        recorder = (self.commreplay, "record", "-o", trace, "--") if trace else ()
        output = run(*launcher(programs / "mpiexec", mbit_per_s), *recorder, programs / "lmp",
                     "-in", self.folder / "in.lj", "-log", "none")
        return Timing(float(re.findall(r"own_seconds (\S+)", output)[0]),
                      float(re.findall(r"(\S+)% CPU use", output)[0]) / 100)

    def report(self, *words: object, before: tuple[object, ...] = ()) -> Any:
        return json.loads(run(*before, self.commreplay, *words, "--format", "json"))

    def paced_s(self, *words: object, before: tuple[object, ...] = ()) -> float:
        return float(self.report(*words, "--mode", "paced", before=before)["total_time_us"]) / 1e6

    def replay(self) -> None:
        rounds = []
        for trace in self.traces:
            own = self.lammps(trace)
            replayed_s = self.paced_s("replay", trace, "--backend", "mpi", "--warmup", 1,
                                      "--passes", 1, before=launcher("mpiexec", None))
            rounds.append((own.seconds, replayed_s, replayed_s / own.seconds - 1, own.cpu_share))
        print_table({"LAMMPS's own time": SECONDS, "Paced replay": SECONDS, "Error": CHANGE,
                     "On CPU": SHARE}, rounds)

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
        """The slow run is recorded too. Simulating that shows the error without compute's noise."""
        mbit_per_s = self.options.mbit_per_s
        system = self.calibrate(mbit_per_s)
        rounds = []
        for trace in self.traces:
            fast = self.lammps(trace / "fast", FAST_MBIT_PER_S)
            slow = self.lammps(trace / "slow", mbit_per_s)
            predicted_s, from_own_s = (self.paced_s("simulate", trace / link, "--system", system)
                                       for link in ("fast", "slow"))
            rounds.append((fast.seconds, predicted_s, slow.seconds, predicted_s / slow.seconds - 1,
                           from_own_s / slow.seconds - 1, min(fast.cpu_share, slow.cpu_share)))
        print_table({f"At {FAST_MBIT_PER_S:,} Mb/s": SECONDS,
                     f"Predicted at {mbit_per_s:,} Mb/s": SECONDS, "Run there": SECONDS,
                     "Error": CHANGE, "Error with that run's compute": CHANGE, "On CPU": SHARE},
                    rounds)

    def cost(self) -> None:
        rounds = []
        for trace in self.traces:
            # In this order, a machine that drifts favours neither.
            first, second, third, fourth = (self.lammps(into)
                                            for into in (None, trace / "a", trace / "b", None))
            bare_s = (first.seconds + fourth.seconds) / 2
            recorded_s = (second.seconds + third.seconds) / 2
            rows = self.report("stats", trace / "a", "--rank", 0)["collectives"]
            rounds.append((sum(row["count"] for row in rows), bare_s, recorded_s,
                           recorded_s / bare_s - 1, second.cpu_share))
        print_table({"Calls of a rank": "{:,.0f}", "Unrecorded": SECONDS, "Recorded": SECONDS,
                     "Change": CHANGE, "On CPU": SHARE}, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("replay", "predict", "cost"))
    parser.add_argument("lammps", type=Path, help="the folder that has bin/lmp and bin/mpiexec")
    parser.add_argument("--commreplay", type=Path, default=BENCH.parent / "build/commreplay")
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--mbit-per-s", type=int, default=250, help="the slow link's rate")
    parser.add_argument("--eager", action="store_true",
                        help="have MPI send each message without first asking its receiver")
    options = parser.parse_args()
    if options.eager:
        os.environ.update(OMPI_MCA_btl_tcp_eager_limit=EAGER_BYTES, UCX_RNDV_THRESH=EAGER_BYTES,
                          OMPI_MCA_btl_tcp_max_send_size=EAGER_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        getattr(Loop(options, Path(folder)), options.part)()


if __name__ == "__main__":
    main()
