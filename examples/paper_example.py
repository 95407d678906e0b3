"""Example 1 of "Clustering Validation Inference": from word counts to classes and an interval."""

import pandas as pd

from sklearn_gammaval import KLNMF, GammaClusterValidator, ProbabilisticImage

counts = pd.DataFrame(
    [
        [4, 3, 4, 0, 0, 0],
        [5, 3, 3, 0, 0, 0],
        [4, 3, 3, 0, 0, 0],
        [0, 0, 0, 9, 0, 0],
        [0, 0, 0, 8, 2, 0],
        [0, 0, 0, 0, 3, 4],
        [0, 0, 0, 0, 4, 3],
    ],
    index=[f"d{i}" for i in range(1, 8)],
    columns=list("abcdef"),
)

image = ProbabilisticImage("frequency").set_output(transform="pandas").fit_transform(counts)
print("The probabilistic image", image.round(2), sep="\n")

nmf = KLNMF(3, random_state=0).fit(image)
classes = nmf.predict(image)
print("\nThree subjects")
for subject, members in enumerate(nmf.rank_members(image)):
    print(
        f"mass {nmf.masses_[subject]:.2f};",
        f"ranked members: {' '.join(counts.index[members])};",
        f"Bayes class: {' '.join(counts.index[classes == subject])}",
    )

print("\nHow many subjects? The paper reads three or four.")
for method in ("trace", "calibrated"):
    validator = GammaClusterValidator(method=method, random_state=0).fit(counts)
    low, high = validator.predict_interval()
    print(
        f"{method}: {validator.n_clusters_}, with 90% interval {low} to {high};",
        f"P(3 or 4) = {validator.credibility([3, 4]):.2f}",
    )
