"""Geographic coordinates: one cluster crosses the date line, and one surrounds the pole."""

import numpy as np

from sklearn_gammaval import GammaClusterValidator

rng = np.random.default_rng(0)
date_line = rng.normal([-18, 180], 3, (200, 2))
date_line[:, 1] = (date_line[:, 1] + 180) % 360 - 180
pole = np.column_stack([90 - rng.rayleigh(3, 200), rng.uniform(-180, 180, 200)])
inland = rng.normal([35, 70], 3, (200, 2))
degrees = np.vstack([date_line, pole, inland])  # latitude, then longitude

validator = GammaClusterValidator(metric="haversine", random_state=0).fit(np.radians(degrees))
print(validator.summary())
print(
    "Clusters with the Euclidean metric:",
    GammaClusterValidator(random_state=0).fit(degrees).n_clusters_,
)
