"""Held-out Z of each binning method: python benchmarks/binning_quality.py [Higgs_data.root]

The file is the subset of the UCI Higgs data with the trees `sig_tree` and `bkg_tree`. Without it
only the toy runs. Each figure is a mean over several splits of the events. Needs scikit-learn.
"""

import sys

import numpy as np
import uproot
from sklearn.ensemble import HistGradientBoostingClassifier

import rgsdist

SPLITS = 10
TOTALS = {"signal": 100, "background": 1000}


def scan_of(scores, held_out, totals):
    samples = {
        role: {
            "role": role,
            "events": {"score": scores[role], "held_out": held_out[role]},
            "scale": totals[role] / len(scores[role]),
        }
        for role in totals
    }
    return rgsdist.Scan(split="held_out", samples=samples)


def toy(random):
    """logistic(2.5 x), where x is a unit Gaussian at 1.25 or at -1.25."""
    x = {"signal": random.normal(1.25, 1, 50_000), "background": random.normal(-1.25, 1, 200_000)}
    scores = {role: 1 / (1 + np.exp(-2.5 * own)) for role, own in x.items()}
    held_out = {role: random.random(len(own)) < 0.5 for role, own in x.items()}
    return scan_of(scores, held_out, {"signal": 10, "background": 200})


def boosted_trees(random, events):
    """Trees learn from half of the events. The other half is split to choose and to judge edges."""
    learns = {role: random.random(len(own)) < 0.5 for role, own in events.items()}
    features = np.concatenate([own[learns[role]] for role, own in events.items()])
    labels = np.repeat([1, 0], [own.sum() for own in learns.values()])
    trees = HistGradientBoostingClassifier(learning_rate=0.07, max_depth=5, max_iter=150)
    trees.fit(features, labels)
    scores = {role: trees.predict_proba(own[~learns[role]])[:, 1] for role, own in events.items()}
    held_out = {role: random.random(len(own)) < 0.5 for role, own in scores.items()}
    return scan_of(scores, held_out, TOTALS)


def compare(title, make_scan):
    scans = [make_scan(np.random.default_rng(split)) for split in range(SPLITS)]
    for bins in None, 13:
        results = [rgsdist.bin(scan, "score", bins=bins, threads=1) for scan in scans]
        print(f"\n{title}, bins: {bins or 'chosen'}")
        print("  method     bins  training  held-out  to optimum")
        table = np.array([[(a.bins, a.train_z, a.z) for a in own.comparison] for own in results])
        for place, attempt in enumerate(results[0].comparison):
            count, train, z = table[:, place].mean(axis=0)
            gap = table[:, place, 2] - table[:, 0, 2]
            print(
                f"  {attempt.method:9}  {count:4.1f}  {train:8.3f}  {z:8.3f}  "
                f"{gap.mean():+.3f} +- {gap.std(ddof=1) / SPLITS**0.5:.3f}"
            )


if __name__ == "__main__":
    compare("Toy", toy)
    for path in sys.argv[1:]:
        with uproot.open(path) as file:
            trees = {"signal": file["sig_tree"], "background": file["bkg_tree"]}
            columns = {role: tree.arrays(library="np") for role, tree in trees.items()}
        events = {role: np.stack(list(own.values()), axis=1) for role, own in columns.items()}
        compare("UCI Higgs", lambda random, events=events: boosted_trees(random, events))
