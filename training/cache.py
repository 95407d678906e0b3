"""An on-disk cache of examples, keyed by the content of each task and by the source code."""

import hashlib
import json
import pickle
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import joblib
from joblib import Parallel, delayed

import sklearn_gammaval

from . import examples
from .examples import Example, run_task
from .tasks import Task

DEFAULT_CACHE_DIRECTORY = Path("build/evidence")


@cache
def compute_code_digest() -> str:
    """Return a hash of the source files that compute an example from a task."""
    paths = [*sorted(Path(sklearn_gammaval.__file__).parent.rglob("*.py")), Path(examples.__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def gather_examples(
    cache_directory: Path, set_name: str, make_task: Callable[[int], Task], task_count: int
) -> None:
    """Run the tasks that are not cached, on every core, and record them all as `set_name`."""
    directory = cache_directory / compute_code_digest()
    directory.mkdir(parents=True, exist_ok=True)
    jobs = (delayed(_cache_example)(directory, make_task, index) for index in range(task_count))
    (directory / f"{set_name}.json").write_text(json.dumps(Parallel(-1)(jobs)))


def load_examples(cache_directory: Path, set_name: str) -> Iterator[Example]:
    """Yield the examples that the current code last recorded as `set_name`."""
    directory = cache_directory / compute_code_digest()
    if not (manifest := directory / f"{set_name}.json").exists():
        raise FileNotFoundError(
            f"{cache_directory} has no {set_name} examples from the current code. "
            "Run python -m training --gather-only."
        )
    for file_name in json.loads(manifest.read_text()):
        yield pickle.loads((directory / file_name).read_bytes())


def _cache_example(directory: Path, make_task: Callable[[int], Task], index: int) -> str:
    """Run task `index` unless its example is cached, and return the example's file name."""
    with warnings.catch_warnings(action="ignore"):
        task = make_task(index)
        path = directory / f"{joblib.hash((task, index))}.pickle"  # the index is also the seed
        if not path.exists():
            path.with_suffix(".part").write_bytes(pickle.dumps(run_task(task, index)))
            path.with_suffix(".part").replace(path)
    return path.name
