import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from sklearn_gammaval._methods._calibrated._method import CalibratedMethod

pytest.importorskip("optax")

from sklearn_gammaval import GammaClusterValidator
from training import cache, fitting
from training.batches import TABLES_PER_BATCH, stack, stages_of
from training.confidence import compute_correct_mask
from training.examples import run_task
from training.sources import read_index
from training.tasks import SIMULATED, Task, real_task


def make_blobs_task(index, family=SIMULATED):
    k = 2 + index % 3
    X, y = make_blobs(40 * k, centers=20 * np.eye(4)[:k], random_state=index)
    return Task(X, y, family, "blobs", {"scale": False})


@pytest.fixture(scope="module")
def examples():
    return [
        run_task(make_blobs_task(index), index, free_bands=1) for index in range(TABLES_PER_BATCH)
    ]


@pytest.fixture(scope="module")
def model(examples):
    # Keep only the first range of k, so that one shape is compiled.
    truncated = [each._replace(ends=each.ends[:1]) for each in examples]
    return fitting.fit_first(truncated, fitting.FIRST._replace(members=1, epochs=80))


def test_trained_model_predicts_true_k_after_save_and_load(model, tmp_path):
    model.save(tmp_path / "weights.npz")
    validator = GammaClusterValidator(method=CalibratedMethod(tmp_path / "weights.npz"))
    validator.set_params(scale=False, max_clusters=12, random_state=0)
    k_estimates = [validator.fit(make_blobs_task(index).X).n_clusters_ for index in (99, 100, 101)]
    assert k_estimates == [2, 3, 4]


def test_training_and_inference_forward_passes_match(model, examples):
    stage = next(stages_of(examples[0], model.scales))
    network = {name: weights[0] for name, weights in model.first.items()}
    k_logits, _ = fitting.forward(fitting.jnp, fitting.affine(network), stack([stage]).arrays)
    prediction = model.weigh(examples[0].evidence.inputs(top=12))
    np.testing.assert_allclose(
        fitting.jax.nn.softmax(k_logits)[0, :-1], prediction.probabilities, 0, 1e-2
    )


def test_held_out_group_does_not_affect_weights(model, examples):
    training_examples = [each._replace(ends=each.ends[:1]) for each in examples]
    held_out_examples = [each._replace(family="held_out", k=7) for each in training_examples]
    config = fitting.SECOND._replace(members=1, simulated_weight=1.0)
    with_holdout, without_holdout = fitting.fit_second(
        model, training_examples + held_out_examples, [{"held_out"}, set()], config
    )
    (baseline,) = fitting.fit_second(model, training_examples, recipe=config)
    np.testing.assert_array_equal(with_holdout.second["logit"], baseline.second["logit"])
    np.testing.assert_array_equal(with_holdout.prior, baseline.prior)
    assert not np.array_equal(with_holdout.second["logit"], without_holdout.second["logit"])


def test_cache_is_keyed_by_task_and_code(tmp_path, monkeypatch):
    def gather_cluster_counts(make_task):
        cache.gather_examples(tmp_path, "simulated", make_task, 2)
        return [each.k for each in cache.load_examples(tmp_path, "simulated")]

    with joblib.parallel_config(backend="sequential"):
        assert gather_cluster_counts(make_blobs_task) == [2, 3]
        assert gather_cluster_counts(lambda index: make_blobs_task(index + 1)) == [3, 4]
        monkeypatch.setattr(cache, "run_task", lambda task, seed: 1 / 0)
        assert gather_cluster_counts(make_blobs_task) == [2, 3]
    monkeypatch.setattr(cache, "compute_code_digest", lambda: "edited")
    with pytest.raises(FileNotFoundError, match="current code"):
        next(cache.load_examples(tmp_path, "simulated"))


def test_real_task_supports_every_dataset_format(tmp_path):
    X, y = make_blobs(300, 4, centers=3, center_box=(20, 60), random_state=0)
    pd.DataFrame(X).assign(label=y).to_csv(tmp_path / "a.csv.gz", index=False)
    np.savez(tmp_path / "b.npz", X=X, y=y)
    sparse.save_npz(tmp_path / "c.sparse.npz", sparse.csr_array(X.round()))
    np.save(tmp_path / "c.labels.npy", y)
    files = ["a.csv.gz", "b.npz", "c.sparse.npz"]
    index = {"name": list("abc"), "domain": "any", "family": list("abc"), "file": files}
    pd.DataFrame(index).to_csv(tmp_path / "index.csv", index=False)
    tasks = [real_task(index, read_index(tmp_path)) for index in range(20)]
    assert {task.family for task in tasks} == set("abc")
    assert all(task.X.shape[0] == len(task.labels) for task in tasks)


def test_correct_mask_excludes_smaller_part_of_split_class():
    is_correct = compute_correct_mask(np.array([0, 0, 0, 1, 2, 2]), np.array([5, 5, 5, 5, 7, 7]))
    assert is_correct.tolist() == [True, True, True, False, True, True]
