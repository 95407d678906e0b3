"""Execution on a Dask cluster, and with an unwritable, corrupt or stale kernel cache."""

import errno
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import joblib
import pandas as pd
import pytest
from distributed import Client
from fixed_method import make_ring_of_blobs
from numpy.testing import assert_array_equal
from sklearn.base import clone

import sklearn_gammaval
from sklearn_gammaval import GammaClusterValidator, TraceMethod


@pytest.fixture(scope="module")
def client():
    address_options = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, processes=True, **address_options) as client:
        yield client


def count_executed_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("method", ["calibrated", TraceMethod(n_updates=10)])
def test_grid_on_dask_gives_identical_results(client, method):
    X, _ = make_ring_of_blobs(6, 1500)
    # The grid exceeds the operation threshold for parallel execution.
    validator = GammaClusterValidator(method=method, max_clusters=40, n_init=8, random_state=0)
    expected = clone(validator).fit(X)
    initial_task_count = count_executed_tasks(client)
    with joblib.parallel_config(backend="dask"):
        validator.set_params(n_jobs=-1).fit(X)
    assert count_executed_tasks(client) > initial_task_count
    pd.testing.assert_frame_equal(validator.results_, expected.results_, check_exact=True)
    assert_array_equal(validator.labels_, expected.labels_)


def test_package_runs_without_a_writable_cache_directory(tmp_path):
    package = tmp_path / "sklearn_gammaval"
    source = Path(sklearn_gammaval.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A regular file at each cache directory's path blocks writes even for root.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    unwritable_path = str(package / "__pycache__")
    cache_variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], unwritable_path)
    script = """
import sys, sklearn_gammaval
from scipy import sparse
assert "matplotlib" not in sys.modules
counts = sparse.csr_array([[5.0, 0], [4, 0], [0, 3]])
print(sklearn_gammaval.__file__, sklearn_gammaval.KLNMF(2).fit_predict(counts))
"""
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | cache_variables, text=True
    )
    assert output.strip() == f"{package / '__init__.py'} [0 0 1]"
    assert not list(tmp_path.rglob("*.nbi"))


KERNEL_SOURCES = {
    "inner.py": """
from sklearn_gammaval._utils._compile import compile_kernel
@compile_kernel
def factor():
    return 2
""",
    "outer.py": """
from inner import factor
from sklearn_gammaval._utils._compile import compile_kernel
@compile_kernel
def scaled(x):
    return factor() * x
""",
}


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Return a function that reimports a kernel, and returns its result and its cache hit count."""
    for name, source in KERNEL_SOURCES.items():
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def import_and_run():
        for name in ("inner", "outer"):
            sys.modules.pop(name, None)
        scaled = import_module("outer").scaled
        return scaled(5), len(scaled.stats.cache_hits)

    return import_and_run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"not a pickle"])
def test_corrupt_cache_causes_one_recompilation(run_kernel, tmp_path, suffix, content):
    run_kernel()
    for path in tmp_path.rglob(f"*.{suffix}"):
        path.write_bytes(content)
    assert [run_kernel(), run_kernel()] == [(10, 0), (10, 1)]


def test_full_disk_only_disables_caching(run_kernel, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", raise_disk_full)
    assert [run_kernel(), run_kernel()] == [(10, 0), (10, 0)]


def test_modified_callee_invalidates_the_cache_of_its_caller(run_kernel, tmp_path):
    run_kernel()
    (tmp_path / "inner.py").write_text(KERNEL_SOURCES["inner.py"].replace("2", "30"))
    assert run_kernel() == (150, 0)
