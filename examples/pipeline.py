"""Use the validator in a pipeline, where it sets n_clusters of KMeans."""

from sklearn.cluster import KMeans
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_gammaval import GammaClusterValidator

X = load_wine().data
pipeline = make_pipeline(StandardScaler(), GammaClusterValidator(KMeans(), random_state=0)).fit(X)

print("Clusters:", pipeline[-1].n_clusters_)
print("90% interval:", pipeline[-1].predict_interval())
print("Labels of every twentieth row:", pipeline.predict(X[::20]))
