"""From a raw customer table to a report: python examples/customers.py [TABLE.csv]"""

import sys

import pandas as pd

from sklearn_gammaval import (
    ClusterProfileDisplay,
    ClusterTreeDisplay,
    GammaClusterValidator,
    PartitionDisplay,
)
from sklearn_gammaval.datasets import make_customers

table = pd.read_csv(sys.argv[1]) if len(sys.argv) > 1 else make_customers()
validator = GammaClusterValidator(min_cluster_size=0.03, random_state=0).fit(table)
print(validator.summary())

for cluster, descriptions in validator.describe_clusters(table, n_top=3).groupby("cluster"):
    print(f"\nCluster {cluster}", *descriptions["description"], sep="\n  ")

labeled = table.assign(segment=validator.labels_, confidence=validator.probabilities_.round(2))
print(
    "\nLeast confident rows:", labeled.nsmallest(3, "confidence").to_string(index=False), sep="\n"
)

ClusterProfileDisplay.from_estimator(validator, table).figure_.savefig("profiles.png")
ClusterTreeDisplay.from_estimator(validator).figure_.savefig("tree.png")
PartitionDisplay.from_estimator(validator).figure_.savefig("partitions.png")
print("\nWrote profiles.png, tree.png and partitions.png.")
