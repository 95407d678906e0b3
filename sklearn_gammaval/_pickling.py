"""Version checks for pickled estimators.

Pickles refer to `_create_estimator` and `check_version` by name, so both must stay in this module
in every release.
"""

import sys
from functools import partial
from types import ModuleType
from typing import Any

from ._version import __version__

_VERSION_KEY = "_sklearn_gammaval_version"
_UNRECORDED_VERSION = "0.1.0"  # the only release whose pickles hold no version
# Such a pickle would fail on the import of a private class before `__setstate__` could check it.
# So the first name that it imports, which is that of its estimator, raises the version error.
_UNRECORDED_ESTIMATORS = {
    "_image._transformer": "ProbabilisticImage",
    "_table._encoder": "TableEncoder",
    "_validator._estimator": "GammaClusterValidator",
}


class VersionedPickleMixin:
    """Records the package version in a pickle, and checks it before anything else is unpickled."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return (
            _create_estimator,
            (_VersionCheck(type(self).__name__), type(self)),
            self.__getstate__(),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), _VERSION_KEY: __version__}  # type: ignore[dict-item]

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(type(self).__name__, state.pop(_VERSION_KEY, _UNRECORDED_VERSION))
        super().__setstate__(state)  # type: ignore[misc]


class _VersionCheck:
    """Unpickles as a call of `check_version`, ahead of classes that another version may lack."""

    def __init__(self, class_name: str) -> None:
        self._class_name = class_name

    def __reduce__(self) -> tuple[Any, ...]:
        return check_version, (self._class_name, __version__)


def _create_estimator(version_check: Any, estimator_class: type) -> Any:
    """Return an uninitialized instance. `version_check` is unused; unpickling it ran the check."""
    return object.__new__(estimator_class)


def check_version(class_name: str, pickled_version: str) -> None:
    """Raise ValueError unless `pickled_version` is the installed version."""
    if pickled_version != __version__:
        raise ValueError(
            f"This {class_name} was pickled by sklearn_gammaval {pickled_version}, but "
            f"{__version__} is installed. Fit it again, or install {pickled_version}."
        )


def _reject_attribute(class_name: str, requested_name: str) -> None:
    """Raise for any attribute of a stub for a module that only version 0.1.0 had.

    The error is the ValueError of `check_version` if `requested_name` is `class_name`, the
    estimator that the module defined, and AttributeError otherwise.
    """
    if requested_name == class_name:
        check_version(class_name, _UNRECORDED_VERSION)
    raise AttributeError(requested_name)


for _path, _class_name in _UNRECORDED_ESTIMATORS.items():
    _module = sys.modules[f"{__package__}.{_path}"] = ModuleType(f"{__package__}.{_path}")
    vars(_module)["__getattr__"] = partial(_reject_attribute, _class_name)
