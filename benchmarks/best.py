"""The time of `best` against that of reading the store once.

Run: python benchmarks/best.py
"""

import tempfile
import time

import numpy as np

import rgsdist
from rgsdist.stages.demo import razor_events
from rgsdist.store.counts import SUMS

BOX = ["njet >=", "nb >=", "j1pT >", "MR >", "R2 >"]
STAIRCASE = [*BOX[:3], {"staircase": 20, "cuts": BOX[3:]}]
CASES = {  # points, signals, backgrounds, cuts
    "1,000,000 boxes": (1_000_000, 1, 1, BOX),
    "1,000,000 boxes, 10 backgrounds": (1_000_000, 1, 10, BOX),
    "300,000 staircases": (300_000, 1, 1, STAIRCASE),
    "200 signals, 30,000 boxes": (30_000, 200, 5, BOX),
}


def seconds(work, *arguments):
    times = []
    for _ in range(3):
        began = time.process_time()
        work(*arguments)
        times.append(time.process_time() - began)
    return min(times)


def read(out):
    counts = rgsdist.open(out).counts
    for name in counts.names:
        for row in range(counts.shape(name)[0]) if name in SUMS else [slice(None)]:
            counts.read(name, row)


def main():
    random = np.random.default_rng(0)
    print(f"{'CPU seconds':34}{'read':>8}{'best':>8}{'ratio':>8}")
    for title, (points, signals, backgrounds, cuts) in CASES.items():
        samples = {
            f"{role}{index}": {
                "role": role,
                "events": razor_events(random, events // count, signal=role == "signal"),
            }
            for role, count, events in (
                ("signal", signals, 100_000),
                ("background", backgrounds, 200_000),
            )
            for index in range(count)
        }
        scan = rgsdist.Scan(
            samples=samples, weight="weight", search={"cuts": cuts, "points": points}
        )
        with tempfile.TemporaryDirectory() as out:
            rgsdist.scan(scan, out)
            reading, ranking = seconds(read, out), seconds(rgsdist.best, out)
        print(f"{title:34}{reading:8.2f}{ranking:8.2f}{ranking / reading:8.2f}")


if __name__ == "__main__":
    main()
