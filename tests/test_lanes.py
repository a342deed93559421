"""The update of one model, split into lanes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import sgdcli
from sgdcli.fit.loop import rounds
from sgdcli.store import sampler

ROWS = 40_000


@pytest.fixture
def lanes(monkeypatch):
    """Makes a small table count as a large one. Gives the most lanes that changed a weight, for each round."""
    found, combine = [], rounds.combine

    def noting(learner, change):
        found.append(change.sums[rounds.LANES].max())
        combine(learner, change)

    monkeypatch.setattr(rounds, "combine", noting)
    monkeypatch.setattr(rounds, "WARM_ROWS", 4000)
    monkeypatch.setattr(rounds, "LANE_WORK", 1)
    monkeypatch.setattr(sampler, "WINDOW_SLOTS", 1 << 12)
    monkeypatch.setattr(sampler, "PAGE_SLOTS", (1 << 5, 1 << 5))
    return found


def table(classes):
    random = np.random.default_rng(0)
    x, towns = random.normal(size=(ROWS, 5)), (30 ** random.random(ROWS)).astype(int)
    scores = x @ random.normal(size=(5, classes)) + random.normal(size=(30, classes))[towns]
    labels = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(x, columns=list("abcde")).assign(town=[f"t{town}" for town in towns], label=labels)


@pytest.mark.parametrize("classes", [2, 4])
def test_lanes_reach_the_optimum_with_the_same_weights_on_any_threads(lanes, classes):
    rows = table(classes)
    one, many = (sgdcli.train(rows, epochs=4, alpha=1e-5, threads=threads) for threads in (1, 5))
    assert max(lanes) >= 4
    np.testing.assert_array_equal(one.weights, many.weights)
    x = pd.get_dummies(rows.drop(columns="label"))
    exact = LogisticRegression(C=1 / (1e-5 * ROWS), tol=1e-7, max_iter=1000).fit(x, rows["label"])
    best = log_loss(rows["label"], exact.predict_proba(x))
    assert log_loss(rows["label"], one.predict_proba(rows)) == pytest.approx(best, rel=1e-3)


def test_lanes_give_the_same_weights_in_two_runs_as_in_one(lanes, tmp_path):
    rows = table(2)
    sgdcli.train(rows, epochs=1, alpha=1e-5).save(tmp_path / "first.sgd")
    both = sgdcli.train(rows, epochs=2, warm_start=tmp_path / "first.sgd")
    assert lanes
    np.testing.assert_array_equal(both.weights, sgdcli.train(rows, epochs=3, alpha=1e-5).weights)


def test_lanes_keep_the_zeros_of_l1(lanes):
    rows = table(2).assign(noise=np.random.default_rng(1).normal(size=ROWS))
    model = sgdcli.train(rows, epochs=4, penalty="l1", alpha=0.02)
    weights = dict(zip(model.features, model.coef[0], strict=True))
    assert lanes
    assert weights["noise"] == 0
    assert any(weights.values())


@pytest.mark.parametrize("flags", [{"schedule": "invscaling"}, {"shuffle": False}, {"average": True}])
def test_an_order_that_was_asked_for_is_not_split(lanes, flags):
    sgdcli.train(table(2), epochs=2, alpha=1e-5, **flags)
    assert not lanes


def test_a_rare_class_is_learned_in_turn(lanes):
    rows = table(3)
    rows.loc[:19, "label"] = 3
    sgdcli.train(rows, epochs=2, alpha=1e-5)
    assert not lanes
