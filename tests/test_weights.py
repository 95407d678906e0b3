"""The packaged model weights, and the simulator that generates their training data."""

from dataclasses import replace

import numpy as np
import pytest
from fixed_method import make_ring_of_blobs
from sklearn.base import clone
from sklearn.datasets import load_wine

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval._methods._calibrated._evidence import Inputs
from sklearn_gammaval._methods._calibrated._grid import Grid
from sklearn_gammaval._methods._calibrated._judge import SHIPPED_WEIGHTS, Judge, load_judge
from sklearn_gammaval._result._config import InferenceConfig
from sklearn_gammaval._views._source import PreprocessingConfig
from sklearn_gammaval._views._source_selection import prepare_sample
from sklearn_gammaval.datasets import KINDS, make_table
from training.examples import fingerprint


def test_weights_match_current_reference_features():
    model, message = load_judge(), "Refit, with python -m training."
    features = fingerprint(model.scales)
    assert features.shape == model.fingerprint.shape, message
    drift = np.abs(features - model.fingerprint)
    # Rounding on another processor can change the best restart in a minority of tables.
    assert np.median(drift, axis=0).max() < 0.02, message
    assert np.mean(drift > 0.3, axis=0).max() < 0.3, message


def test_model_inputs_are_matched_by_name(monkeypatch):
    X, original_predict = load_wine().data, Judge.weigh
    expected = GammaClusterValidator(random_state=0).fit(X).pmf_

    def predict_reordered(model, inputs):
        feature_groups = [dict(reversed(features.items())) for features in inputs.get_levels()]
        return original_predict(model, Inputs(*feature_groups, inputs.tried, inputs.agreement))

    monkeypatch.setattr(Judge, "weigh", predict_reordered)
    np.testing.assert_array_equal(GammaClusterValidator(random_state=0).fit(X).pmf_, expected)


def test_weights_for_another_order_of_algorithms_are_rejected(tmp_path):
    with np.load(SHIPPED_WEIGHTS) as file:
        np.savez(tmp_path / "weights.npz", **{**file, "algorithms": file["algorithms"][::-1]})
    with pytest.raises(ValueError, match="was fitted for the algorithms"):
        load_judge(tmp_path / "weights.npz")


def test_ensemble_returns_mean_of_its_networks():
    model = replace(load_judge(), second={})
    inputs = (
        Grid(prepare_sample(load_wine().data, PreprocessingConfig()), InferenceConfig())
        .evidence(True, 0)
        .inputs()
    )
    member_predictions = [
        replace(model, first={name: w[[member]] for name, w in model.first.items()}).weigh(inputs)
        for member in range(len(model.first["logit"]))
    ]
    expected = np.mean([each.probabilities for each in member_predictions], axis=0)
    np.testing.assert_allclose(model.weigh(inputs).probabilities, expected, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_tables_are_labeled_and_deterministic(kind):
    table, repeated = make_table(3, kind=kind), make_table(3, kind=kind)
    assert table.X.shape[0] == len(table.labels)
    assert set(table.labels) - {-1} == set(range(table.n_clusters))
    assert repr(table.X) == repr(repeated.X)


def test_make_table_rejects_unknown_kind():
    with pytest.raises(ValueError, match="kind must be one of"):
        make_table(0, kind="clouds")


@pytest.mark.filterwarnings("ignore:Probability piles up")
def test_intervals_reach_nominal_coverage_on_unseen_tables():
    covered = []
    for seed in range(100):
        X, _, k, _ = make_table(seed)
        low, high = GammaClusterValidator(random_state=0).fit(X).predict_interval()
        covered.append(low <= k <= high)
    assert np.mean(covered) >= 0.9


def test_separated_clusters_give_high_probability_to_true_k():
    for k in (2, 5, 9):
        assert (
            GammaClusterValidator(random_state=0).fit(make_ring_of_blobs(k)[0]).credibility(k) > 0.8
        )


def test_uniform_prior_divides_out_learned_prior():
    X, _ = make_ring_of_blobs(4)
    default = GammaClusterValidator(max_clusters=30, random_state=0).fit(X)
    uniform = clone(default).set_params(prior=dict.fromkeys(range(1, 31), 1)).fit(X)
    learned_prior = default.pmf_ / uniform.pmf_
    assert learned_prior[2] > 10 * learned_prior[-1]
    np.testing.assert_allclose(
        learned_prior / learned_prior[0], load_judge().prior[:30] / load_judge().prior[0], rtol=1e-4
    )
