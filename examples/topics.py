"""From documents that each mix several topics to a rank, an interval and top words."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_gammaval import KLNMF, GammaClusterValidator

topics = [
    "match goal coach league striker season final referee stadium injury",
    "vote party minister election senate campaign ballot policy debate season",
    "oven butter flour recipe simmer garlic dough season sauce roast",
    "orbit rocket launch planet telescope crew module comet lunar final",
]
rng = np.random.default_rng(0)
stop_words = "the of and a to in is that"
words = np.array([f"{topic} {stop_words}".split() for topic in topics])
documents = [
    " ".join(words[rng.choice(4, 120, p=proportions), rng.integers(words.shape[1], size=120)])
    for proportions in rng.dirichlet(np.full(4, 0.5), 300)
]

vectorizer = CountVectorizer()
counts = vectorizer.fit_transform(documents)
validator = GammaClusterValidator(KLNMF(), method="rank", random_state=0).fit(counts)
print("Topics:", validator.n_clusters_, "with the 90% interval", validator.predict_interval())

vocabulary = vectorizer.get_feature_names_out()
top_words = validator.estimator_.top_features(5, feature_names=vocabulary, distinctive=True)
print(top_words.assign(stability=validator.component_stability_.round(2)).to_string())
