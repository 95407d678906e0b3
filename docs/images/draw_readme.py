"""Plot the README's figure into this file's directory: python docs/images/draw_readme.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from sklearn_gammaval import ClusterCountDisplay, GammaClusterValidator, PartitionDisplay
from sklearn_gammaval.metrics import compare_criteria

# Three groups of three subgroups, so that both k = 3 and k = 9 are valid.
triangle = np.array([[0, 0], [1, 0], [0.5, 0.87]])
centers = [group + subgroup for group in 30 * triangle for subgroup in 7 * triangle]
X, _ = make_blobs(900, centers=centers, cluster_std=0.8, random_state=0)

validator = GammaClusterValidator(random_state=0).fit(X)
criteria = compare_criteria(X, validator, criteria=["silhouette", "bic"])

figure, axes = plt.subplots(1, 3, figsize=(11, 3.3), width_ratios=[1, 1, 1.8], layout="constrained")
PartitionDisplay.from_estimator(validator, k_values=[3, 9], ax=axes[:2])
ClusterCountDisplay.from_estimator(validator, choices=criteria, ax=axes[2])
figure.savefig(Path(__file__).with_name("readme.png"), dpi=130)
