"""Exception safety for `fit` methods."""

from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.base import BaseEstimator

from ._parallel import restore_blas_threads


@contextmanager
def restore_state_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """Restore the attributes of `estimator` on an exception, and the BLAS thread limit always.

    The saved state is a shallow copy, so in-place changes to an attribute's value are not undone.
    The exception is re-raised.
    """
    saved_state = vars(estimator).copy()
    try:
        with restore_blas_threads:
            yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(saved_state)
        raise
