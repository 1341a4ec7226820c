"""`review`, `iterate` and a scan for precision, against reading the same branches with uproot.

Run: python benchmarks/studies.py
"""

import tempfile
import time
from pathlib import Path

import uproot

import rgsdist
from rgsdist.stages.demo import write_razor

SELECTION = (
    "njet >= 5 && nb >= 1 && nW >= 0 && j1pT > 250 && "
    "((MR > 900 && R2 > 0.08) || (MR > 1200 && R2 > 0.05) || (MR > 1600 && R2 > 0.02))"
)
CUTS = ["njet >=", "nb >=", "nW >=", "j1pT >", "R2 >"]


def seconds(work):
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def main(folder):
    paths = {role: folder / f"{role}.root" for role in ("signal", "background")}
    write_razor(paths["signal"], 100_000, 300, signal=True)
    write_razor(paths["background"], 3_000_000, 500_000, signal=False)
    samples = {role: {"role": role, "files": path} for role, path in paths.items()}
    scan = rgsdist.Scan(samples=samples, weight="weight", search={"cuts": [*CUTS, "MR >"]})
    precision = {"scores": {"mean": "log(MR / 1400) / 0.085"}, "fitting": "MR"}
    measurement = scan.changed(search={"cuts": CUTS}, precision=precision)

    def read():
        for path in paths.values():
            with uproot.open(path, array_cache=None) as file:
                for branch in file["events"].values():
                    branch.array(library="np")

    reading = seconds(read)
    print(f"{'CPU time, one thread':40}{'seconds':>8}{'/ reading':>11}")
    for title, work in {
        "reading 3.1 million events": read,
        "review of 10 bounds": lambda: rgsdist.review(scan, SELECTION, threads=1),
        "iterate (two passes)": lambda: rgsdist.iterate(scan, target=None, threads=1),
        "10,000 points for precision, 20 cells": lambda: rgsdist.scan(
            measurement, folder / "out", restart=True, threads=1
        ),
    }.items():
        taken = reading if work is read else seconds(work)
        print(f"{title:40}{taken:8.2f}{taken / reading:11.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
