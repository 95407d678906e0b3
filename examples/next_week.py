"""Save a segmentation, and score next week's customers with it."""

import joblib
import numpy as np

from sklearn_gammaval import GammaClusterValidator
from sklearn_gammaval.datasets import make_customers

joblib.dump(GammaClusterValidator(random_state=0).fit(make_customers()), "segments.joblib")

# A week later. Columns that fit dropped are not needed.
model = joblib.load("segments.joblib")
new_customers = make_customers(8, random_state=1).drop(columns=["customer_id", "joined"])
new_customers.loc[0, "age"] = 400
new_customers.loc[1] = np.nan

scored = new_customers.assign(
    segment=model.predict(new_customers),
    confidence=model.predict_proba(new_customers).max(axis=1).round(2),
    atypical=model.score_samples(new_customers) < 0.01,
)
print(scored.to_string())
