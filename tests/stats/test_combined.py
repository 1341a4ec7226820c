import warnings

import numpy as np
import pytest

from rgsdist.stats.combined import combined_z, kappa

S, B, V = np.array([2, 4, 5.0]), np.array([50, 10, 1.5]), np.array([3, 1.5, 0.6]) ** 2


def pyhf_z(signal, backgrounds, variance, kind, total=0.0, own=()):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pyhf uses deprecated parts of jsonschema
        import pyhf

        def normsys(name, size):
            data = {"hi": kappa(size), "lo": 1 / kappa(size)}
            return [{"name": name, "type": "normsys", "data": data}] if size else []

        mu = {"name": "mu", "type": "normfactor", "data": None}
        samples = [{"name": "signal", "data": list(signal), "modifiers": [mu]}]
        for index, values in enumerate(backgrounds):
            errors = list(np.sqrt(variance / len(backgrounds)))
            modifiers = [{"name": "mc", "type": kind, "data": errors}, *normsys("all", total)]
            modifiers += normsys(f"own{index}", own[index]) if own else []
            samples.append({"name": f"b{index}", "data": list(values), "modifiers": modifiers})
        model = pyhf.Model({"channels": [{"name": "bins", "samples": samples}]})
        truth = model.config.suggested_init()
        data = model.expected_data(truth)
        _, null = pyhf.infer.mle.fixed_poi_fit(
            0, data, model, return_fitted_val=True, tolerance=1e-12
        )
        return np.sqrt(null + 2 * model.logpdf(truth, data)[0])


def test_independent_bins_give_the_reference_values():
    assert combined_z(S, B) == pytest.approx(3.250009, abs=1e-6)
    assert combined_z(S, B, V) == pytest.approx(2.838297, abs=1e-6)
    assert combined_z(S, [0.7 * B, 0.3 * B], V) == pytest.approx(2.838297, abs=1e-6)
    assert combined_z(S, B, V, constraint="poisson") == pytest.approx(2.751103, abs=1e-6)


@pytest.mark.parametrize("total", [0, 0.3])
@pytest.mark.parametrize(
    ("constraint", "kind"), [("gaussian", "staterror"), ("poisson", "shapesys")]
)
def test_a_shared_uncertainty_matches_pyhf(constraint, kind, total):
    ours = combined_z(S, B, V, uncertainty=total, constraint=constraint)
    assert ours == pytest.approx(pyhf_z(S, [B], V, kind, total), rel=1e-6)


def test_uncertainties_per_process_match_pyhf():
    backgrounds = [B * [0.9, 0.5, 0.1], B * [0.1, 0.5, 0.9]]
    ours = combined_z(S, backgrounds, V, uncertainty=0.1, process_uncertainties=[0.2, 0.5])
    assert ours == pytest.approx(pyhf_z(S, backgrounds, V, "staterror", 0.1, [0.2, 0.5]), rel=1e-6)


def test_large_yields_reach_the_gaussian_limit():
    s, b = np.array([1e3, 3e4]), np.array([1e9, 1e8])
    covariance = np.diag(b) + 0.2**2 * np.outer(b, b)
    expected = np.sqrt(s @ np.linalg.solve(covariance, s))
    assert combined_z(s, b, uncertainty=0.2) == pytest.approx(expected, rel=1e-3)


def test_bins_without_background_add_nothing():
    assert combined_z([*S, 9], [*B, -1], [*V, 1]) == combined_z(S, B, V)
    assert np.isnan(combined_z([1], [0]))
