import numpy as np
import pandas as pd
import pytest
from fixed_method import FixedMethod, make_ring_of_blobs, make_unit_square
from scipy import sparse
from sklearn.cluster import DBSCAN, KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval.metrics import CRITERIA, _comparison, compare_criteria


class KMeansFailingAtFour(KMeans):
    def fit(self, X, y=None, sample_weight=None):
        if self.n_clusters == 4:
            raise RuntimeError("forced failure")
        return super().fit(X)


def get_chosen_k(table):
    return dict(table.loc[table.chosen, ["criterion", "k"]].to_numpy())


def test_all_criteria_choose_true_k_for_separated_blobs():
    X, y = make_ring_of_blobs(3, 240)
    table = compare_criteria(X, k_values=range(1, 6))
    assert list(table) == ["criterion", "k", "value", "chosen", "probability"]
    assert get_chosen_k(table) == dict.fromkeys(CRITERIA, 3)
    curves = table.pivot(index="k", columns="criterion", values="value")
    assert curves.loc[3, "silhouette"] == pytest.approx(silhouette_score(X, y))
    assert set(curves.loc[1].dropna().index) == {"gamma", "gap", "bic"}
    assert (table.probability == curves.loc[table.k, "gamma"].to_numpy()).all()


def test_gap_chooses_first_k_within_standard_error_of_next():
    values, errors = np.array([0.1, 0.5, 0.55, 0.9]), np.full(4, 0.1)
    assert _comparison._compute_chosen_mask("gap", values, errors).tolist() == [
        False,
        True,
        False,
        False,
    ]


def test_failure_at_one_k_preserves_other_values():
    validator = GammaClusterValidator(KMeansFailingAtFour(), method=FixedMethod())
    with pytest.warns(FitFailedWarning, match="k=4: forced failure"):
        table = compare_criteria(
            make_unit_square(), validator, k_values=[3, 4, 5], criteria=["dunn", "bic"]
        )
    assert table.value.isna().tolist() == [False, True, False, False, False, False]
    assert table.chosen.sum() == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("last_step", [KMeans(5, n_init=3), GammaClusterValidator()])
def test_criteria_use_input_of_last_pipeline_step(last_step):
    X, y = make_ring_of_blobs(3, 240)
    X *= [1, 1000]
    pipeline = make_pipeline(StandardScaler(), last_step)
    table = compare_criteria(X, pipeline, k_values=[3], criteria="silhouette")
    assert table.value[0] == pytest.approx(silhouette_score(StandardScaler().fit_transform(X), y))


@pytest.mark.filterwarnings("error")
def test_compare_criteria_accepts_text_sparse_and_subsampled_tables(monkeypatch):
    monkeypatch.setattr(_comparison, "_MAX_ROWS", 150)
    X, y = make_ring_of_blobs(3, 240)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.array(list("pqr"))[y])
    scaled = make_pipeline(MaxAbsScaler(), KMeans(n_init=3))
    for table, estimator in [(frame, None), (sparse.csr_array(X), scaled)]:
        result = compare_criteria(table, estimator, k_values=[2, 3, 4], criteria=["davies_bouldin"])
        assert get_chosen_k(result) == {"davies_bouldin": 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criteria": ["elbow"]}, "criteria"),
        ({"k_values": [0]}, "k_values"),
        ({"k_values": range(1, 10**12)}, "<= 300"),
        ({"k_values": []}, "empty"),
        ({"estimator": DBSCAN()}, "can be set"),
    ],
)
def test_compare_criteria_rejects_invalid_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        compare_criteria(make_unit_square(), **options)
