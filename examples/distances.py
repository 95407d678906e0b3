"""Estimate the number of habitats from only the Bray-Curtis distances between survey plots."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import pairwise_distances

from sklearn_gammaval import GammaClusterValidator

rng = np.random.default_rng(0)
habitats = rng.dirichlet(np.full(60, 0.3), 4)
abundances = rng.poisson(habitats.repeat(30, axis=0) * rng.gamma(4, 50, (120, 60)))
distances = pairwise_distances(abundances, metric="braycurtis")

# The clusterer receives the distance matrix and the most probable k.
upgma = AgglomerativeClustering(linkage="average")
validator = GammaClusterValidator(upgma, metric="precomputed", random_state=0).fit(distances)
print(validator.summary())

species = [f"species {i}" for i in range(60)]
indicators = validator.describe_clusters(abundances, n_top=1, feature_names=species)
print(indicators[["cluster", "description"]].to_string(index=False))
