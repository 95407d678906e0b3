"""Parallel execution: independent tasks under joblib, and row blocks on local threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

TaskOutput = TypeVar("TaskOutput")

# Starting and polling workers costs tens of milliseconds, more than a smaller grid would save.
_MIN_PARALLEL_OPERATIONS = 5e8
_TASKS_PER_WORKER_PER_BATCH = 4

# A new thread gets the default of 1, which prevents nested parallelism.
_local_thread_count = ContextVar("local_thread_count", default=1)


@cache
def _get_thread_pools(api: str) -> ThreadpoolController:
    """Return a cached controller of the thread pools of `api`, "blas" or "openmp"."""
    return ThreadpoolController().select(user_api=api)


class _SharedBlasLimit:
    """A reference-counted BLAS thread limit, set on the first entry and reset on the last exit.

    The limit is process-wide. If each thread restored the value that it read on entry, the second
    thread would permanently restore the limit that the first one set.
    """

    def __init__(self, thread_limit: int | None) -> None:
        """Store `thread_limit`. None sets no limit, but still restores the original on exit."""
        self._thread_limit = thread_limit
        self._lock = Lock()
        self._entry_count = 0
        self._exit_stack = ExitStack()

    def __enter__(self) -> None:
        """Apply the limit, unless another entry is active."""
        with self._lock:
            if not self._entry_count:
                self._exit_stack.enter_context(
                    _get_thread_pools("blas").limit(limits=self._thread_limit)
                )
            self._entry_count += 1

    def __exit__(self, *exc_info: object) -> None:
        """Restore the original limit, if this is the last active entry."""
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._exit_stack.close()


# For code that limits BLAS threads without reference counting, as scikit-learn's KMeans does.
restore_blas_threads = _SharedBlasLimit(None)
_single_thread_blas_limit = _SharedBlasLimit(1)


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, so that only joblib controls the parallelism."""
    with (
        restore_blas_threads,
        _single_thread_blas_limit,
        _get_thread_pools("openmp").limit(limits=1),
    ):
        yield


@contextmanager
def use_local_threads(n_jobs: int | None) -> Iterator[None]:
    """Set the thread count of `map_locally` to the effective `n_jobs`, at most the CPU count."""
    worker_count = effective_n_jobs(n_jobs)
    token = _local_thread_count.set(min(worker_count, cpu_count()) if worker_count > 1 else 1)
    try:
        yield
    finally:
        _local_thread_count.reset(token)


def map_locally(task: Callable[[Any], TaskOutput], items: Iterable[Any]) -> Iterator[TaskOutput]:
    """Yield ``task(item)`` for each of `items` in order, computed on threads of this process.

    It bypasses joblib, for data too large to send to a backend. The thread count is 1 unless
    `use_local_threads` sets it.
    """
    if _local_thread_count.get() == 1:
        yield from map(task, items)
        return
    with ThreadPoolExecutor(_local_thread_count.get()) as executor:
        yield from executor.map(task, items)


def run_grid(
    task: Callable[..., TaskOutput],
    arguments: Sequence[tuple[Any, ...]],
    *,
    operations: float,
    n_jobs: int | None,
    verbose: int,
) -> list[TaskOutput]:
    """Return ``task(*each)`` for each of `arguments`, in order.

    `operations` is a rough count of the multiplications in the whole grid; below
    `_MIN_PARALLEL_OPERATIONS`, `n_jobs` is ignored and the tasks run serially. Threads are
    preferred, because the kernels release the GIL; ``joblib.parallel_config`` overrides that.
    BLAS and OpenMP are limited to one thread. A nonzero `verbose` shows a progress bar.
    """
    # n_jobs is resolved here, because with prefer="threads" joblib ignores a configured n_jobs.
    is_large = operations >= _MIN_PARALLEL_OPERATIONS and len(arguments) > 1
    worker_count = effective_n_jobs(n_jobs) if is_large else 1
    with limit_to_one_thread():
        if worker_count == 1 and not verbose:
            return [task(*each) for each in arguments]  # dispatch would add 10% to a small fit
        calls = [delayed(task)(*each) for each in arguments]
        with Parallel(worker_count, prefer="threads") as parallel:
            return _run_with_progress_bar(parallel, calls) if verbose else parallel(calls)


def _run_with_progress_bar(parallel: Parallel, calls: list[Any]) -> list[Any]:
    """Run the delayed `calls` on `parallel` with a progress bar; return their results in order.

    The bar advances once per batch, since not every backend can return results as a generator.
    """
    from tqdm.auto import tqdm  # a slow import that only a progress bar needs

    results: list[Any] = []
    batch_size = _TASKS_PER_WORKER_PER_BATCH * parallel.n_jobs
    with tqdm(total=len(calls), desc="grid") as progress_bar:
        for start in range(0, len(calls), batch_size):
            results += parallel(calls[start : start + batch_size])
            progress_bar.update(len(results) - start)
    return results
