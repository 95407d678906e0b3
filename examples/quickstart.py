"""Describe the clusters of a table with an identifier, dates, text amounts and missing values."""

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval.datasets import make_customers

table = make_customers()
validator = GammaClusterValidator(random_state=0).fit(table)
print(validator.summary())
print(validator.describe_clusters(table, n_top=1)[["cluster", "description"]])
