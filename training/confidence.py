"""Fit the coefficients behind `probabilities_`: python -m training.confidence

Copy what it prints to `sklearn_gammaval/_result/_confidence.py`, after any refit of the judge.
"""

import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.cluster import contingency_matrix

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval._result._confidence import (
    compute_cluster_distances,
    compute_confidence_features,
)
from sklearn_gammaval.datasets import make_table

_TABLES, _POINTS_PER_TABLE = 600, 200


def compute_correct_mask(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Mask the rows whose cluster is paired with their class, in the best one-to-one pairing."""
    shared = contingency_matrix(labels, classes)
    paired = np.zeros(shared.shape, bool)
    paired[linear_sum_assignment(shared, maximize=True)] = True
    return paired[tuple(np.unique(each, return_inverse=True)[1] for each in (labels, classes))]


def _observe(index: int) -> tuple[np.ndarray, np.ndarray] | None:
    X, classes, _, _ = make_table([3, index])
    with warnings.catch_warnings(action="ignore"):
        validator = GammaClusterValidator(random_state=0).fit(X)
    count, labeler = validator.n_labels_, validator._result.labeler
    codes, propagated = validator._propagate_point_labels()
    if count == 1:
        return None
    distances, own = (
        compute_cluster_distances(labeler.points, codes, count),
        np.eye(count, dtype=bool)[codes],
    )
    signs = compute_confidence_features(validator.partitions_, distances, propagated, own)
    known = classes[labeler.sample_indices] >= 0
    right = compute_correct_mask(codes[known], classes[labeler.sample_indices][known])
    return signs[known][:_POINTS_PER_TABLE], right[:_POINTS_PER_TABLE]


if __name__ == "__main__":
    observed = filter(None, Parallel(-1)(map(delayed(_observe), range(_TABLES))))
    model = LogisticRegression().fit(*map(np.concatenate, zip(*observed, strict=True)))
    print(model.coef_[0].round(2).tolist(), model.intercept_[0].round(2))
