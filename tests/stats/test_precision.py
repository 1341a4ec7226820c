"""The values to reproduce for Xie's formalism, on arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rgsdist.stats.precision import local_purity


@pytest.mark.parametrize(("cells", "naive"), [(20, 1672), (5000, 2719), (100_000, 4753)])
def test_thin_cells_inflate_the_counted_purity_but_not_ours(cells, naive):
    random = np.random.default_rng(0)
    s, b = (
        np.bincount(random.integers(cells, size=n), minlength=cells) * 1.0 for n in (5000, 10_000)
    )
    assert_allclose(s @ local_purity(s, b), naive, rtol=0.02)
    assert s @ local_purity(s, b, s, b) < 5000 / 3 * 1.005
    if cells == 20:
        assert_allclose(s @ local_purity(s, b, s, b), 5000 / 3, rtol=0.005)


@pytest.mark.parametrize("signal_events", [0.3, 3, 300])
@pytest.mark.parametrize("background_events", [0.1, 1, 3, 30])
@pytest.mark.parametrize("purity", [0.02, 0.5, 0.95])
def test_no_mix_of_weights_inflates_the_mean(signal_events, background_events, purity):
    random = np.random.default_rng(1)
    n, m = random.poisson([[signal_events], [background_events]], (2, 100_000))
    ws, wb = purity / signal_events, (1 - purity) / background_events
    found = (n * ws * local_purity(n * ws, m * wb, n * ws**2, m * wb**2)).mean()
    assert found < 1.01 * purity**2
    if signal_events == 300 and background_events == 30:
        assert found > 0.99 * purity**2
