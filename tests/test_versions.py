"""The package version, and pickles that another version wrote."""

import io
import pickle
import re
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path

import joblib
import pytest
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_array_equal

from sklearn_gammaval import (
    KLNMF,
    GammaClusterValidator,
    ProbabilisticImage,
    TableEncoder,
    __version__,
    _pickling,
)

X = abs(make_ring_of_blobs(3, 90)[0])
ESTIMATOR_CLASSES = [GammaClusterValidator, KLNMF, ProbabilisticImage, TableEncoder]


def test_version_matches_metadata_and_heads_the_changelog():
    changelog = (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8")
    assert version("sklearn-gammaval") == __version__ == re.search("## (.*)", changelog)[1]


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
@pytest.mark.parametrize("library", [pickle, joblib])
def test_pickle_from_another_version_names_both_versions(estimator_class, library, monkeypatch):
    fitted, file = estimator_class().fit(X), io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(_pickling, "__version__", "99.0.0")
        library.dump(fitted, file)
    # That version's private modules need not exist in this one.
    stored = re.sub(rb"gammaval\._(?!pickling)\w", b"gammaval._X", file.getvalue())
    with pytest.raises(ValueError, match=f"gammaval 99.0.0, but {__version__} is installed"):
        library.load(io.BytesIO(stored))


@pytest.mark.parametrize(
    "path",
    [
        "_validator._estimator\nGammaClusterValidator",
        "_table._encoder\nTableEncoder",
        "_image._transformer\nProbabilisticImage",
        "_nmf._estimator\nKLNMF",
    ],
)
def test_pickle_without_a_version_is_attributed_to_the_first_release(path):
    stored = b"\x80\x02csklearn_gammaval." + path.encode() + b"\n)\x81}b."
    with pytest.raises(ValueError, match=f"gammaval 0.1.0, but {__version__} is installed"):
        pickle.loads(stored)


@pytest.mark.parametrize("copy", [deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_same_version_round_trip_keeps_state(copy):
    fitted = GammaClusterValidator().fit(X)
    restored = copy(fitted)
    assert vars(restored).keys() == vars(fitted).keys()
    assert_array_equal(restored.predict(X), fitted.labels_)
