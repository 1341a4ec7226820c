"""SO1 as a script for the original RGS would do it: count, save, then read the saved tree."""

from pathlib import Path

import uproot

from rgsdist import RGS, OuterHull, signalSignificance

HERE = Path(__file__).parent
SIGNAL, BACKGROUND = HERE / "events/gluino.root", HERE / "events/ttbar.root"

rgs = RGS(SIGNAL, 0, 5000, "events", "weight", "njet >= 3 && nb >= 1 && nW >= 1 && j1pT > 200")
rgs.add(SIGNAL, 0, -1, "_s")
rgs.add(BACKGROUND, 0, -1, "_b")
rgs.run(["\\staircase", "MR", "R2", "\\end"], ["20", ">", ">", ""])
rgs.save(HERE / "out/SO1.root")

with uproot.open(HERE / "out/SO1.root") as file:
    saved = file["RGS"].arrays(library="np")
significances = signalSignificance(saved["count_s"], saved["count_b"])
hulls = OuterHull(0, 4000, 0, 0.5)
for z, mr, r2 in zip(significances, saved["MR"], saved["R2"], strict=True):
    hulls.add(z, mr, r2)
z, steps, _ = hulls(0)
print(f"Z = {z:.3f}, on the events that chose it")
for mr, r2 in steps:
    print(f"    MR > {mr:.1f} && R2 > {r2:.4f}")
