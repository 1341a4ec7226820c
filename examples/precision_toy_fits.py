"""Toy fits of a CP asymmetry: the cut chosen for precision against that of s / sqrt(s + b).

Most background decays at once, where the signal says nothing about S and the fit tells the two
apart anyway. A cut that removes it helps s / sqrt(s + b) and only costs the fit its signal.

Run: python examples/precision_toy_fits.py
"""

import tempfile

import numpy as np
from scipy.stats import norm

import rgsdist

S, DM, MISTAG = 0.7, 0.5, 0.3
# Yield, lifetime, and the mean of `quality`, a unit Gaussian that the search cuts on.
PROCESSES = {"signal": (5000, 1.5, 1.0), "prompt": (100_000, 0.1, 0.0), "slow": (2000, 1.5, -1.0)}


def wave(t, q):
    return q * (1 - 2 * MISTAG) * np.sin(DM * t)


def decays(random, name, events):
    t = random.exponential(PROCESSES[name][1], events)
    plus = (1 + S * wave(t, 1)) / 2 if name == "signal" else 0.5
    return t, np.where(random.random(events) < plus, 1, -1)


def choose_cuts(random, events=200_000):
    samples = {}
    for name, (total, _, mean) in PROCESSES.items():
        t, q = decays(random, name, events)
        samples[name] = {
            "role": "signal" if name == "signal" else "background",
            "events": {"t": t, "q": q, "quality": random.normal(mean, 1, events)},
            "scale": total / events,
        }
    scan = rgsdist.Scan(
        samples=samples,
        search={"cuts": ["quality >"], "points": 500},
        precision={"cp": {"time": "t", "tag": "q", "mistag": MISTAG, "dm": DM, "S": S}},
    )
    with tempfile.TemporaryDirectory() as out:
        result, chosen = rgsdist.scan(scan, out), {}
        for metric in "precision", "s_over_sqrt_s_plus_b", "tagged_yield":
            outcome = result.best(metric=metric)[0]
            predicted = rgsdist.review(result, outcome).z ** -0.5
            chosen[metric] = outcome.region.bounds[0].value, predicted
    return chosen


def fit(random, cut):
    """The unbinned maximum-likelihood estimate of S from one toy experiment."""
    yields = {name: total * norm.sf(cut - mean) for name, (total, _, mean) in PROCESSES.items()}
    drawn = [decays(random, name, random.poisson(total)) for name, total in yields.items()]
    t, q = np.concatenate(drawn, axis=1)
    rates = {name: yields[name] / tau * np.exp(-t / tau) for name, (_, tau, _) in PROCESSES.items()}
    slope, estimate = rates["signal"] * wave(t, q) / sum(rates.values()), 0.0
    for _ in range(3):  # Newton's method; the density is proportional to 1 + S * slope
        scores = slope / (1 + estimate * slope)
        estimate += scores.sum() / (scores @ scores)
    return estimate


def compare(toys):
    """For each metric: its cut, the predicted error of S, and the spread of the fits."""
    random = np.random.default_rng(1)
    return {
        metric: (cut, predicted, np.std([fit(random, cut) for _ in range(toys)]))
        for metric, (cut, predicted) in choose_cuts(random).items()
    }


if __name__ == "__main__":
    TOYS = 3000
    print(f"{'chosen by':22}{'cut':>18}{'predicted':>11}{f'{TOYS} fits':>20}")
    for metric, (cut, predicted, spread) in compare(TOYS).items():
        error = spread / np.sqrt(2 * TOYS)
        print(f"{metric:22}   quality > {cut:5.2f}{predicted:11.4f}    {spread:.4f} +- {error:.4f}")
