"""Five ways to select on 29 correlated variables, judged on the same held-out events.

The toy has two leptons and four b jets. In the signal they are harder and more central, and
their energies scatter less.

Run: python examples/compare_methods.py
"""

import itertools
import tempfile

import numpy as np

import rgsdist

OBJECTS = ("l1", "l2", "b1", "b2", "b3", "b4")


def events(random, count, *, signal):
    scale = random.lognormal(0, 0.2 if signal else 0.35, count)
    shape, means = (4.0, (22, 32)) if signal else (2.2, (30, 32))
    leptons, jets = (
        -np.sort(-(20 + scale * random.gamma(shape, mean, (number, count))), axis=0)
        for number, mean in zip((2, 4), means, strict=True)
    )
    pt = np.concatenate([leptons, jets])
    eta = random.normal(0, 0.5, count) + random.normal(0, 0.75 if signal else 1.05, pt.shape)
    phi = random.uniform(-np.pi, np.pi, pt.shape)
    momenta = pt * np.array([np.cosh(eta), np.cos(phi), np.sin(phi), np.sinh(eta)])

    def mass(*members):
        total = momenta[:, list(members)].sum(axis=1)
        return np.sqrt(np.maximum(total[0] ** 2 - (total[1:] ** 2).sum(axis=0), 0))

    columns = {f"pt_{name}": pt[i] for i, name in enumerate(OBJECTS)}
    columns |= {f"eta_{name}": eta[i] for i, name in enumerate(OBJECTS)}
    for i, j in [(0, 1), *itertools.combinations(range(2, 6), 2)]:
        turn = np.angle(np.exp(1j * (phi[i] - phi[j])))
        columns[f"dr_{OBJECTS[i]}{OBJECTS[j]}"] = np.hypot(eta[i] - eta[j], turn)
        columns[f"m_{OBJECTS[i]}{OBJECTS[j]}"] = mass(i, j)
    columns |= {"ht": jets.sum(axis=0), "m_all": mass(*range(6))}
    columns["met"] = scale**2 * random.rayleigh(60 if signal else 75, count)
    return {name: values.astype(np.float32) for name, values in columns.items()}


def toy_scan():
    random, samples = np.random.default_rng(29), {}
    for role, count, total in ("signal", 60_000, 677), ("background", 400_000, 222_000):
        columns = events(random, count, signal=role == "signal")
        samples[role] = {"role": role, "events": columns, "scale": total / count}
    assert len(columns) == 29
    return rgsdist.Scan(
        samples=samples,
        search={"cuts": [f"{name} auto" for name in columns], "points": 100_000},
        objective={"metric": "s_over_sqrt_s_plus_b"},
    )


def main():
    scan = toy_scan()
    with tempfile.TemporaryDirectory() as out:
        scanned = rgsdist.scan(scan, out).best()[0]
        iterated = rgsdist.iterate(scan, out, target=None)
        found = {
            "one-shot baseline": iterated.one_shot_result,
            "iterate": iterated,
            "plain scan": scanned,
            "refine": rgsdist.refine(out)[0],
            "refine --boxes 4": rgsdist.refine(out, boxes=4)[0],
            "boosted trees": rgsdist.trees(scan, out, presets="boosted").classifiers[0],
        }
    print(
        "| Method | Held-out s/sqrt(s+b) | Training | s | b | Bounds |\n|---|---|---|---|---|---|"
    )
    for name, one in found.items():
        bounds = "" if "trees" in name else one.selection.count("<") + one.selection.count(">")
        print(
            f"| {name} | {one.z:.2f} ± {one.z_error:.2f} | {one.train_z:.2f} "
            f"| {one.s:.0f} | {one.b:,.0f} | {bounds} |"
        )


if __name__ == "__main__":
    main()
