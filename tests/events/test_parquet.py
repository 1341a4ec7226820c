import datetime
import math

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from rgsdist.events import parquet
from rgsdist.events.source import open_source
from rgsdist.model.errors import InputError
from rgsdist.model.inputs import Location
from tests.inputs import as_lists, read


def test_any_range_across_row_groups_and_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 16)
    random = np.random.default_rng(5)
    counts = random.poisson(2, 200)
    pt = ak.unflatten(random.random(counts.sum()), counts)
    events = ak.Array(
        {"Jet": ak.zip({"pt": pt, "tag": pt > 0.5}), "n": counts, "pairs": pt[:, :, None]}
    )
    ak.to_parquet(events, tmp_path / "events.bin", row_group_size=50)
    expected = {"Jet.pt": pt, "Jet.tag": pt > 0.5, "n": counts, "pairs": events.pairs}
    with open_source(Location(str(tmp_path / "events.bin"))) as source:
        assert source.boundaries(expected) == [0, 50, 100, 150, 200]
        for start, stop in [*np.sort(random.integers(0, 201, (15, 2))).tolist(), (0, 0)]:
            for name, values in expected.items():
                assert as_lists(source.read(name, start, stop)) == values[start:stop].tolist()


def test_nulls_text_and_unusable_columns(tmp_path):
    columns = {
        "n": [1, 2, None],
        "ok": [True, False, None],
        "label": pa.array(["s", None, "b"]).dictionary_encode(),
        "pt": [[1.0], None, [2.0, None]],
        "day": [datetime.date(2020, 1, 1)] * 3,
    }
    path = tmp_path / "a.parquet"
    pa.parquet.write_table(pa.table(columns), path, row_group_size=2)
    np.testing.assert_equal(read(path, "n", step=1), [1, 2, math.nan])
    np.testing.assert_equal(read(path, "ok"), [1, 0, math.nan])
    np.testing.assert_equal(read(path, "pt"), [[1], [], [2, math.nan]])
    assert read(path, "label") == ["s", "", "b"]
    with open_source(Location(str(path))) as source:
        assert source.read("n", 0, 0).dtype == source.read("n", 0, 2).dtype == float
    with pytest.raises(InputError, match="'day' holds date32"):
        read(path, "day")
