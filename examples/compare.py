"""Compare with the silhouette and five other criteria, on two interleaved half-moons."""

from sklearn.datasets import make_moons

from sklearn_gammaval.metrics import compare_criteria

X, _ = make_moons(500, noise=0.06, random_state=0)
table = compare_criteria(X)

print("Each criterion's choice, and the probability of that choice:")
print(table.loc[table.chosen, ["criterion", "k", "probability"]].round(3).to_string(index=False))
