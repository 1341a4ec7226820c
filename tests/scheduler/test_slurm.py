import pytest

from rgsdist.scheduler.batch.slurm import Slurm
from rgsdist.scheduler.batch.system import JobState, Phase


@pytest.mark.parametrize(
    ("partitions", "phase"), [("short", Phase.IMPOSSIBLE), ("long,short", Phase.QUEUED)]
)
def test_the_limit_of_one_partition_does_not_bar_the_others(
    tmp_path, monkeypatch, partitions, phase
):
    # A real Slurm gives this reason only for some orders of partitions.
    (squeue := tmp_path / "squeue").write_text(
        f"#!/bin/sh\necho '7|PENDING|{partitions}|PartitionTimeLimit'\n"
    )
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Slurm("rgsdist-1", tmp_path).states() == {"7": JobState(phase, "PartitionTimeLimit")}
