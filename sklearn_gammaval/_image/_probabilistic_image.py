"""The `ProbabilisticImage` estimator."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._pickling import VersionedPickleMixin
from .._table import (
    TableEncoder,
    check_table,
    convert_sparse_frame,
    has_only_numeric_dtypes,
    set_table_tags,
)
from .._utils._fitting import restore_state_on_error
from .._utils._parallel import limit_to_one_thread
from .._utils._parameters import check_option, check_scale, draw_seed, is_precomputed
from .._views import (
    VIEW_NAMES,
    PreprocessingConfig,
    View,
    check_metric,
    generate_views,
    prepare_sample,
)
from ._frequency import FrequencyImage
from ._joint import MAX_MICROCLUSTERS, JointImage
from ._marginal import KERNELS, MarginalImage

_OPTIONS: dict[str, tuple[Any, ...]] = {
    "kind": ("joint", "marginal", "frequency"),
    "scale": ("auto", True, False),
    "view": ("auto", *VIEW_NAMES),
    "normalize": ("total", "column"),
    "kernel": tuple(KERNELS),
    "sparse_output": (True, False),
}


class ProbabilisticImage(VersionedPickleMixin, TransformerMixin, BaseEstimator):
    """Transform a table into non-negative probabilities, as input for `KLNMF`.

    Text columns and missing values are accepted. All state is learned in `fit`, so the image of a
    row does not depend on the rows transformed with it.

    Parameters
    ----------
    kind : {"joint", "marginal", "frequency"}, default="joint"
        - ``"joint"`` divides the rows into a few hundred microclusters, and returns
          P(microcluster | row) under an adaptive neighbor kernel. Its non-negative rank tracks
          the number of clusters.
        - ``"marginal"`` replaces each value by a kernel estimate of its column's density at
          that value (eqs 3-5 of [1]_). A missing value gets the column's mean density.
          Sparse input is converted to dense, and may have at most 50,000,000 entries.
        - ``"frequency"`` divides counts by their total (eq. 12). A missing value counts as zero,
          an all-numeric table keeps every column, and sparse input stays sparse.

        The last two never center or rescale a column.
    columns : mapping or None, default=None
        Overrides the inferred type of some columns, as in `TableEncoder`.
    scale : "auto" or bool, default="auto"
        Joint kind: whether to standardize the columns. ``"auto"`` does so when their units
        appear to differ.
    metric : str or callable, default="euclidean"
        Joint kind: the distance between rows, as for `GammaClusterValidator`.
    view : str, default="auto"
        Joint kind: the geometry, such as ``"standard"`` or ``"log_shares"``. ``"auto"`` uses the
        most plausible. A validator's ``image_.view`` names the view that produced its labels.
    n_cells : "auto" or int, default="auto"
        Joint kind: the approximate number of microclusters, at most 1,500. ``"auto"`` uses one per
        row for up to 100 rows, and about 300 for 4,000 rows.
    normalize : {"total", "column"}, default="total"
        Marginal and frequency kinds: whether the image of the training table sums to one
        overall, or in each column.
    kernel : {"gaussian", "triangular"}, default="gaussian"
        Marginal kind: the shape of the kernel.
    bandwidth : "silverman" or float, default="silverman"
        Marginal kind: the Gaussian's standard deviation or the triangle's half-width, in the
        units of the columns. ``"silverman"`` chooses one for each column by that rule.
    sparse_output : bool, default=False
        Return a CSR array. The joint image is mostly zeros, so this saves memory on many rows. The
        frequency image of sparse input is a CSR array regardless.
    random_state : int, RandomState instance or None, default=None
        Joint kind: seeds the row sampling of a large table.

    Attributes
    ----------
    joint_ : ndarray of shape (n_cells, n_cells)
        The probability that two neighboring rows lie in each microcluster pair. Defined only for
        ``kind="joint"``.
    bandwidths_ : ndarray of shape (n_features_out,)
        The bandwidth of each output column. Defined only for ``kind="marginal"``.
    encoder_ : TableEncoder
        The encoder that parses the table.
    columns_ : dict
        The preprocessing of each input column, keyed by name or, for an array, by index.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if `X` had string names.

    References
    ----------
    .. [1] Figuera, Cuzzocrea and García Bringas, "Clustering Validation Inference",
       Mathematics 12(15):2349, 2024. https://doi.org/10.3390/math12152349

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.metrics import adjusted_rand_score
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_gammaval import KLNMF, ProbabilisticImage
    >>> X, y = make_moons(400, noise=0.05, random_state=0)
    >>> pipeline = make_pipeline(ProbabilisticImage(random_state=0), KLNMF(2, random_state=0))
    >>> adjusted_rand_score(y, pipeline.fit_predict(X))
    1.0
    >>> ProbabilisticImage("frequency").fit_transform([[1, 3], [4, 2]])
    array([[0.1, 0.3],
           [0.4, 0.2]])
    """

    def __init__(
        self,
        kind: Literal["joint", "marginal", "frequency"] = "joint",
        *,
        columns: Mapping[Any, str] | None = None,
        scale: bool | Literal["auto"] = "auto",
        metric: Any = "euclidean",
        view: str = "auto",
        n_cells: int | Literal["auto"] = "auto",
        normalize: Literal["total", "column"] = "total",
        kernel: Literal["gaussian", "triangular"] = "gaussian",
        bandwidth: float | Literal["silverman"] = "silverman",
        sparse_output: bool = False,
        random_state: Any = None,
    ) -> None:
        self.kind = kind
        self.columns = columns
        self.scale = scale
        self.metric = metric
        self.view = view
        self.n_cells = n_cells
        self.normalize = normalize
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.sparse_output = sparse_output
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the image of a table.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The table.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        with restore_state_on_error(self):
            self._fit(X)
        return self

    def _fit(self, X: Any) -> None:
        """Validate the parameters and `X`, and fit the image that `kind` selects."""
        for name, options in _OPTIONS.items():
            check_option(getattr(self, name), name, options)
        check_metric(self.metric)
        if self.kind != "joint" and is_precomputed(self.metric):
            raise ValueError(
                f'kind={self.kind!r} requires features, so it cannot use metric="precomputed".'
            )
        if self.n_cells != "auto":
            check_scalar(self.n_cells, "n_cells", Integral, min_val=1, max_val=MAX_MICROCLUSTERS)
        bandwidth = _parse_bandwidth(self.bandwidth)
        self._image: JointImage | MarginalImage | FrequencyImage
        if self.kind == "joint":
            with limit_to_one_thread():
                fit_image_to_view(self, self._select_view(check_table(None, X, reset=True)))
            return

        table = check_table(None, X, reset=True)
        columns = self.columns
        # The encoder drops constant and empty columns by default, but they are valid counts.
        is_dense = not sparse.issparse(convert_sparse_frame(table))
        if self.kind == "frequency" and has_only_numeric_dtypes(table) and is_dense:
            declared = TableEncoder(columns).fit(table).parser_.declared if columns else {}
            column_names = getattr(table, "columns", range(table.shape[1]))
            columns = {
                column_name: declared.get(j, "number") for j, column_name in enumerate(column_names)
            }
        self._set_encoder(TableEncoder(columns).fit(table))
        matrix = self.encoder_.parser_.transform(table)
        by_column = self.normalize == "column"
        if self.kind == "frequency":
            self._image = FrequencyImage.fit(matrix, by_column=by_column)
        else:
            self._image = MarginalImage.fit(
                matrix, by_column=by_column, kernel=self.kernel, bandwidth=bandwidth
            )

    def _select_view(self, table: Any) -> View:
        """Return the view of `table` named `self.view`, or the first of `generate_views` if "auto".

        Raises ValueError if `table` has no view of that name.
        """
        config = PreprocessingConfig(
            self.columns, check_scale(self.scale), self.metric, draw_seed(self.random_state)
        )
        names = []
        for view in generate_views(prepare_sample(table, config)):
            if self.view in ("auto", view.name):
                return view
            names.append(view.name)
        raise ValueError(f"view={self.view!r} is not available for X. Available views: {names}.")

    def _set_encoder(self, encoder: TableEncoder) -> None:
        """Store a fitted `encoder`, and copy its input column count and names."""
        self.encoder_ = encoder
        self.n_features_in_ = encoder.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(encoder, "feature_names_in_"):
            self.feature_names_in_ = encoder.feature_names_in_

    def transform(self, X: Any) -> Any:
        """Return the non-negative probabilities that `kind` defines for each row of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The table.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            One column per microcluster or, for the other kinds, per encoded input column.
        """
        check_is_fitted(self)
        table = check_table(self, X, reset=False, parser=self.encoder_.parser_)
        if isinstance(self._image, JointImage):
            self._image.view.source.check_values(table, training=False)
            image = self._image.transform(table)
            return _downcast_indices(image) if self.sparse_output else image.toarray()
        image = self._image.transform(self.encoder_.parser_.transform(table))
        return _downcast_indices(image) if self.sparse_output or sparse.issparse(image) else image

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            Names for the input columns, which must match any seen in `fit`.

        Returns
        -------
        ndarray of str
            ``cell0, cell1, ...`` for the joint kind, else the encoded columns' names.
        """
        check_is_fitted(self)
        names = self.encoder_.get_feature_names_out(input_features)
        if isinstance(self._image, JointImage):
            return np.array([f"cell{i}" for i in range(len(self.joint_))], dtype=object)
        return names

    @property
    def columns_(self) -> dict[Any, str]:
        """A description of each input column's preprocessing, keyed by column name or index."""
        check_is_fitted(self)
        if isinstance(self._image, JointImage):
            return self._image.view.describe_columns()
        return self.encoder_.columns_

    @property
    def joint_(self) -> np.ndarray:
        """The probability that two neighboring rows lie in each pair of microclusters.

        It is symmetric, sums to one and has shape (n_microclusters, n_microclusters). Raises
        AttributeError unless `kind` is "joint".
        """
        return self._get_fitted_image(JointImage, "joint_").joint

    @property
    def bandwidths_(self) -> np.ndarray:
        """The kernel bandwidths, of shape (n_features_out,).

        Raises AttributeError unless `kind` is "marginal".
        """
        densities = self._get_fitted_image(MarginalImage, "bandwidths_").densities
        return np.array([density.bandwidth for density in densities])

    def _get_fitted_image(self, image_class: type, attribute: str) -> Any:
        """Return the fitted image, which must be an instance of `image_class`.

        Otherwise raises AttributeError, with `attribute` as the missing name in its message.
        """
        check_is_fitted(self)
        if not isinstance(self._image, image_class):
            raise AttributeError(f"An image of kind={self.kind!r} has no {attribute}.")
        return self._image

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_image")

    def __sklearn_tags__(self) -> Tags:
        tags = set_table_tags(super().__sklearn_tags__(), pairwise=is_precomputed(self.metric))
        tags.input_tags.positive_only |= self.kind == "frequency"
        return tags


def _downcast_indices(image: Any) -> sparse.csr_array:
    """Return a CSR array with 32-bit indices if possible, as `KMeans` and trees require."""
    image = sparse.csr_array(image)
    if max(image.nnz, *image.shape) <= np.iinfo(np.int32).max:
        image.indices, image.indptr = image.indices.astype(np.int32), image.indptr.astype(np.int32)
    return image


def _parse_bandwidth(bandwidth: Any) -> float | None:
    """Return the bandwidth as a number, or None for ``"silverman"``.

    Raises ValueError for any other value that is not a positive, finite number.
    """
    if isinstance(bandwidth, str) and bandwidth == "silverman":
        return None
    if isinstance(bandwidth, Real) and 0 < float(bandwidth) < np.inf:
        return float(bandwidth)
    raise ValueError(f"bandwidth must be 'silverman' or a positive number, not {bandwidth!r}.")


def get_joint_image(fitted: ProbabilisticImage) -> JointImage:
    """Return the `JointImage` of `fitted`. Raise AttributeError if it is of another kind."""
    return fitted._get_fitted_image(JointImage, "joint_")


def fit_image_to_view(image: ProbabilisticImage, view: View) -> ProbabilisticImage:
    """Fit an `image` of the joint kind in place to an existing `view`, and return it."""
    image._image = JointImage(view, None if image.n_cells == "auto" else int(image.n_cells))
    image._set_encoder(view.ordered.encoder)
    return image
