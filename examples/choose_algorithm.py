"""Search over algorithms and preprocessing together, without labels."""

import pandas as pd
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gammaval.metrics import WholeTable, partition_scorer, silhouette_scorer

X, cultivar = load_wine(return_X_y=True)
pipeline = Pipeline([("scale", "passthrough"), ("cluster", KMeans())])
linkages = [AgglomerativeClustering(linkage=linkage) for linkage in ("ward", "average", "single")]
grid = {
    "scale": ["passthrough", StandardScaler()],
    "cluster": [KMeans(random_state=0), *linkages],
    "cluster__n_clusters": range(2, 7),
}
# The partition scorer evaluates every candidate against the partitions of X itself.
scoring = {"partition": partition_scorer, "silhouette": silhouette_scorer}
search = GridSearchCV(pipeline, grid, scoring=scoring, refit=False, cv=WholeTable()).fit(X)

results = pd.DataFrame(search.cv_results_)
for name in scoring:
    best_parameters = results.loc[results[f"mean_test_{name}"].idxmax(), "params"]
    ari = adjusted_rand_score(cultivar, pipeline.set_params(**best_parameters).fit_predict(X))
    print(
        f"The {name} score selects {best_parameters['cluster']} after {best_parameters['scale']}."
    )
    print(f"  Adjusted Rand index with the cultivars, which the search did not use: {ari:.2f}")
