"""Run every study in this folder, and print the best region of each."""

from pathlib import Path

import rgsdist

HERE = Path(__file__).parent
# label: (scan file, constraints on its thresholds)
STUDIES = {
    "HO1": ("HO1", []),
    "HO2": ("HO2", []),
    "HO3": ("HO3", []),
    "SO1": ("SO1", []),
    "SO2a": ("SO2", []),
    "SO2b": ("SO2", ["njet <= 6"]),
    "SO3a": ("SO3", []),
    "SO3b": ("SO3", ["njet <= 6"]),
    "control": ("control_region", []),
}

for label, (name, constraints) in STUDIES.items():
    result = rgsdist.scan(HERE / f"{name}.toml", HERE / "out" / name)
    (region,) = result.best(top=1, where=constraints)
    figure = "none" if region.z is None else f"{region.z:.3f} +- {region.z_error:.3f}"
    print(f"{label}: {region.metric} = {figure}, s = {region.s:.1f}, b = {region.b:.1f}")
    print(f"    {region.selection}")
