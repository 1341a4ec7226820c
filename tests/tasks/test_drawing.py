import numpy as np
import pytest

from rgsdist import InputError, Search
from rgsdist.tasks.drawing import random_points


def draw(events, **search):
    return random_points(Search(**search), [np.array(events, float)])


def test_each_event_is_a_point_and_further_points_combine_thresholds():
    events = np.random.default_rng(1).normal(size=(100, 3))
    thresholds = draw(events, points=2000, cuts=["a >", "b <", "c >="]).clauses[0].thresholds

    assert (thresholds[:100] == events).all()
    assert all(np.isin(thresholds[:, i], events[:, i]).all() for i in range(3))
    assert len(np.unique(thresholds, axis=0)) > 1400


def test_few_events_in_one_variable_pair_still_give_distinct_points():
    events = np.random.default_rng(1).normal(size=(200, 2))
    thresholds = draw(events, points=3000, cuts=["a >", "b <"]).clauses[0].thresholds
    assert len(np.unique(thresholds, axis=0)) > 2800


def test_missing_infinite_and_disallowed_values_never_become_thresholds():
    events = [[np.nan, 9], [np.inf, 3], [1, 7], [-np.inf, 5], [2, 2]]
    cuts = ["a <>", {"cut": "njet >=", "min": 3, "max": 6}]
    thresholds = draw(events, points=200, cuts=cuts).clauses[0].thresholds

    assert set(thresholds[:, :2].ravel()) == {1, 2}
    assert set(thresholds[:, 2]) == {3, 5}
    assert (thresholds[:, 0] <= thresholds[:, 1]).all()


def test_a_variable_that_is_never_there_is_an_error():
    with pytest.raises(InputError, match="'b' is missing"):
        draw([[1, np.nan]], cuts=["a >", "b >"])


def test_auto_cuts_on_subsets_and_on_every_side():
    events = np.random.default_rng(2).normal(size=(500, 8))
    clause = draw(events, points=500, cuts=[f"x{i} auto" for i in range(8)]).clauses[0]
    present = ~np.isnan(clause.thresholds).reshape(500, 8, 2)

    assert len(np.unique(present[:, 0], axis=0)) == 4
    assert set(present.any(axis=2).sum(axis=1)) >= set(range(1, 8))
    assert present.any(axis=(1, 2)).all()


def test_a_staircase_keeps_exactly_its_outer_steps():
    events = np.random.default_rng(3).integers(0, 8, (300, 2))
    points = draw(events, points=300, cuts=[{"staircase": 20, "cuts": ["a >", "b <"]}])

    for point, (own_a, own_b) in enumerate(events):
        steps = [(a.value, b.value) for a, b in points.region(point).clauses[0]]
        assert any(a <= own_a and b >= own_b for a, b in steps)
        assert all(sum(a <= c and b >= d for a, b in steps) == 1 for c, d in steps)
