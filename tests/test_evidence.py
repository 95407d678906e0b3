"""Each kernel of the calibrated method against a reference implementation of its formula."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import kurtosis, multivariate_normal, skew
from sklearn.metrics import adjusted_rand_score

from sklearn_gammaval import ProbabilisticImage
from sklearn_gammaval._graph._ari import compute_pairwise_ari
from sklearn_gammaval._graph._kmeans import find_nearest_centers, run_kmeans, select_kmeans_seeds
from sklearn_gammaval._image._probabilistic_image import get_joint_image
from sklearn_gammaval._methods._calibrated._candidates import _mixture
from sklearn_gammaval._methods._calibrated._evidence import _lines, measure_lines, measure_links
from sklearn_gammaval._methods._calibrated._grid import Grid
from sklearn_gammaval._methods._calibrated._terrain import Terrain
from sklearn_gammaval._methods._calibrated._trees import (
    MAX_PROMINENCE,
    MergeTree,
    ModeTree,
    spanning_tree,
)
from sklearn_gammaval._nmf._updates import SymmetricTarget
from sklearn_gammaval._result._config import InferenceConfig
from sklearn_gammaval._views._source import PreprocessingConfig
from sklearn_gammaval._views._source_selection import prepare_sample

K = 3


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def image(rng):
    X = 2.5 * np.eye(K)[np.arange(600) % K] + rng.normal(size=(600, K))
    return get_joint_image(ProbabilisticImage(n_cells=80).fit(X))


@pytest.fixture
def graph(image):
    return image.graph


@pytest.fixture
def microclusters(image):
    return image.microclusters


@pytest.fixture
def terrain(image):
    return Terrain(image, K)


@pytest.fixture
def labels(microclusters):
    return run_kmeans(
        microclusters.means, microclusters.sizes, microclusters.means[None, :K], np.array([K]), 10
    )[0][0]


def compute_weighted_means(points, weights, labels, k=K):
    return np.array([np.average(points[labels == j], 0, weights[labels == j]) for j in range(k)])


def test_nearest_centers_match_cdist(graph):
    squared_distances = cdist(graph.points, graph.points[:7], "sqeuclidean")
    nearest, distance = find_nearest_centers(graph.points, graph.points[:7])
    np.testing.assert_array_equal(nearest, squared_distances.argmin(axis=1))
    np.testing.assert_allclose(distance, squared_distances.min(axis=1), atol=1e-14)


@pytest.mark.parametrize("share_points", [True, False])
def test_batched_kmeans_matches_individual_runs(microclusters, share_points):
    k = np.array([2, 5])
    points = np.array([microclusters.means, microclusters.means ** (1 if share_points else 3)])
    actual = run_kmeans(
        microclusters.means if share_points else points, microclusters.sizes, points[:, :5], k, 2
    )
    for run_points, cluster_count, labels, distortion in zip(points, k, *actual, strict=True):
        initial_labels = cdist(run_points, run_points[:cluster_count]).argmin(axis=1)
        squared_distances = cdist(
            run_points,
            compute_weighted_means(run_points, microclusters.sizes, initial_labels, cluster_count),
            "sqeuclidean",
        )
        np.testing.assert_array_equal(labels, squared_distances.argmin(axis=1))
        assert distortion == pytest.approx(squared_distances.min(axis=1) @ microclusters.sizes)


def test_seeds_match_greedy_kmeans_plus_plus(microclusters, rng):
    draws = rng.random((8, 3))
    squared_distances = cdist(microclusters.means, microclusters.means, "sqeuclidean")
    seeds = [np.searchsorted(microclusters.sizes.cumsum(), draws[0, 0] * microclusters.sizes.sum())]
    for row in draws[1:]:
        nearest = squared_distances[seeds].min(axis=0)
        cumulative_weights = np.cumsum(nearest * microclusters.sizes)
        candidates = np.searchsorted(cumulative_weights, row * cumulative_weights[-1])
        seeds.append(
            candidates[
                np.argmin(np.minimum(squared_distances[candidates], nearest) @ microclusters.sizes)
            ]
        )
    np.testing.assert_array_equal(
        select_kmeans_seeds(microclusters.means, microclusters.sizes, draws), seeds
    )


def test_each_microcluster_is_connected_in_the_graph(graph, microclusters):
    adjacency = np.zeros((600, 600))
    np.put_along_axis(
        adjacency,
        graph.neighbor_indices,
        microclusters.labels[graph.neighbor_indices] == microclusters.labels[:, None],
        axis=1,
    )
    assert connected_components(adjacency, directed=False)[0] == microclusters.count == 80


def test_joint_image_aggregates_the_symmetrized_kernel(graph, microclusters):
    kernel = np.zeros((600, 600))
    np.put_along_axis(kernel, graph.neighbor_indices, graph.affinity, axis=1)
    assignment = np.eye(microclusters.count)[microclusters.labels]
    expected = assignment.T @ (kernel + kernel.T) @ assignment
    np.testing.assert_allclose(
        microclusters.compute_joint(graph.affinity), expected / expected.sum()
    )


def test_weighted_ward_equals_ward_on_repeated_points(microclusters):
    repeats = microclusters.sizes.astype(int)
    expected = linkage(np.repeat(microclusters.means, repeats, axis=0), "ward")
    tree = MergeTree(microclusters.means, microclusters.sizes)
    np.testing.assert_allclose(tree.costs, expected[: -microclusters.count : -1, 2] ** 2 / 2)
    assert (
        adjusted_rand_score(
            np.repeat(tree.labels([6])[0], repeats), fcluster(expected, 6, "maxclust")
        )
        == 1
    )


def test_average_linkage_cost_is_the_mean_squared_distance(graph, microclusters, terrain):
    squared_distances = cdist(graph.points, graph.points, "sqeuclidean")
    groups = terrain.average.labels([2])[0, microclusters.labels]
    assert terrain.average.costs[0] == pytest.approx(
        squared_distances[groups == 0][:, groups == 1].mean()
    )
    expected = linkage(squared_distances[np.triu_indices(600, 1)], "average")[::-1, 2]
    np.testing.assert_allclose(MergeTree(graph.points, np.ones(600), np.zeros(600)).costs, expected)


def test_spanning_tree_matches_scipy(microclusters):
    distances = cdist(microclusters.means, microclusters.means)
    edges, lengths = spanning_tree(distances**2)
    np.testing.assert_allclose(lengths, distances[tuple(edges.T)])
    assert lengths.sum() == pytest.approx(minimum_spanning_tree(distances).sum())


def test_mode_tree_ranks_path_graph_modes_by_prominence():
    density = np.array([1.0, 4.0, 2.0, 3.0, 0.0, 2.5, 1.0])
    edges = np.column_stack([np.arange(6), np.arange(1, 7)])
    edges = edges[np.argsort(-density[edges].min(axis=1), kind="stable")]
    tree = ModeTree(density, density, np.ones(7), edges, density[edges].min(axis=1))
    assert tree.modes[:3].tolist() == [1, 5, 3]
    assert tree.prominence.tolist() == [MAX_PROMINENCE, 2.5, 1, 0, 0, 0, 0]
    assert tree.labels([2])[0, [0, 3, 5, 6]].tolist() == [0, 0, 1, 1]


def test_symmetric_update_matches_its_formula(image, labels):
    Y = image.joint
    target = SymmetricTarget(sp.csr_array(image.joint))
    W = (np.eye(K)[labels] + 0.1) / 1.3 * Y.sum(axis=1)[:, None]
    history = []
    for _ in range(6):
        H = (W / W.sum(axis=0)).T
        history.append(np.sum(Y[Y > 0] * np.log((Y / (W @ H))[Y > 0])))
        assert target.compute_divergence(W) == pytest.approx(history[-1])
        (actual,) = target.update_factors(W)
        W = W * ((Y / (W @ H)) @ H.T)
        np.testing.assert_allclose(actual, W, atol=1e-14)
    assert (np.diff(history) < 0).all()


def test_mixture_on_moments_equals_em_on_points(graph, microclusters, terrain, labels, monkeypatch):
    monkeypatch.setattr(_mixture, "_SETTLED", -np.inf)
    X = graph.points
    log_ranges = np.log(np.ptp(graph.points, axis=0))
    background_weight = _mixture._BACKGROUND_START
    prior_rows = K + 2
    membership = np.vstack(
        [
            np.eye(K)[labels].T * (1 - background_weight),
            np.full(microclusters.count, background_weight),
        ]
    )
    for _ in range(_mixture._TRIAL_BUDGET // len(terrain.moments) + _mixture._MAX_ROUNDS):
        weights = membership[:, microclusters.labels]
        counts = weights.sum(axis=1)
        covariances = [np.cov(X.T, aweights=row_weights, ddof=0) for row_weights in weights[:K]]
        pooled = np.tensordot(counts[:K], covariances, 1) / len(X)
        log_density = np.full((K + 1, microclusters.count), -log_ranges.sum())
        for j in range(K):
            prior_scatter = (
                prior_rows * np.sqrt(covariances[j].trace() / pooled.trace() + 0.01) * pooled
            )
            covariance = (counts[j] * covariances[j] + prior_scatter) / (counts[j] + prior_rows)
            gaussian = multivariate_normal(weights[j] @ X / counts[j], covariance)
            log_density[j] = microclusters.compute_means(gaussian.logpdf(X))
        log_density += np.log(counts / len(X))[:, None]
        membership = np.exp(log_density - logsumexp(log_density, axis=0))
    actual = _mixture.gaussian_mixture(
        terrain.moments, microclusters.sizes, [labels], K, log_ranges
    )
    np.testing.assert_allclose(actual.membership, membership, atol=1e-6)
    assert actual.log_likelihood == pytest.approx(
        logsumexp(log_density, axis=0) @ microclusters.sizes
    )


def test_pairwise_ari_matches_sklearn(microclusters, labels):
    other = (microclusters.means[:, 0] > 0).astype(int)
    expected = adjusted_rand_score(labels[microclusters.labels], other[microclusters.labels])
    actual = compute_pairwise_ari(np.array([labels, other, 0 * other]), microclusters.sizes)
    np.testing.assert_allclose(actual, [[1, expected, 0], [expected, 1, 0], [0, 0, 1]], atol=1e-12)
    np.testing.assert_allclose(
        compute_pairwise_ari(np.array([other, labels]), microclusters.sizes, 1), [[1, expected]]
    )


def test_edge_features_match_their_formulas(image, microclusters, terrain, labels):
    Y = image.joint
    density = terrain.density
    one_hot = np.eye(K)[labels]
    cut = one_hot.T @ Y @ one_hot
    size = microclusters.sizes @ one_hot
    mean = microclusters.sizes * density @ one_hot / size
    min_density = np.minimum.outer(density, density)
    pair_statistics = []
    for a, b in zip(*np.triu_indices(K, 1), strict=True):
        border = Y * np.outer(labels == a, labels == b)
        pair_statistics.append(
            [
                cut[a, b] / cut[[a, b]].sum(axis=1).min() * np.sqrt(size[[a, b]].min()),
                min_density[border > 0].max() - min(density[labels == j].max() for j in (a, b)),
                np.average(min_density, weights=border) - mean[[a, b]].min(),
            ]
        )
    max_conductance, saddle, border_density = np.max(pair_statistics, axis=0)
    actual = measure_links(terrain, labels[None], np.array([K]))
    narrow = one_hot.T @ microclusters.compute_joint(image.graph.narrow_affinity) @ one_hot
    min_volume = np.minimum.outer(narrow.sum(axis=1), narrow.sum(axis=1))
    narrow_conductances = np.triu(narrow, 1) / min_volume * np.sqrt(np.minimum.outer(size, size))
    assert actual.pop("narrow_leak") == pytest.approx(narrow_conductances.max())
    expected = [
        max_conductance,
        np.triu(cut, 1).sum(),
        saddle,
        border_density,
        size.min(),
        mean.min(),
    ]
    np.testing.assert_allclose(
        np.ravel(list(actual.values())), [*expected, size.max(), size @ size]
    )


def test_projection_features_match_their_formulas(graph, microclusters, terrain, labels):
    centers = compute_weighted_means(microclusters.means, microclusters.sizes, labels)
    point_labels = labels[microclusters.labels]
    pair_statistics = []
    for a, b in np.argwhere(1 - np.eye(K)):
        line = centers[b] - centers[a]
        projections = (graph.points - centers[a]) @ line / (line @ line)
        counts = np.histogram(
            projections[np.isin(point_labels, [a, b])], _lines._BINS, (-0.5, 1.5)
        )[0]
        window = np.convolve(counts, np.ones(_lines._WINDOW), "valid")
        peak = np.minimum(np.maximum.accumulate(window), np.maximum.accumulate(window[::-1])[::-1])
        pair_statistics.append(
            [
                1
                / (
                    projections[point_labels == a].std()
                    + projections[point_labels == b].std()
                    + 0.02
                ),
                np.log((peak + 1) / (window + 1)).max(),
                ((peak - window) / np.sqrt(peak + window + 1)).max(),
            ]
        )
    separation, valley, valley_z = np.reshape(pair_statistics, (K, -1, 3)).min(axis=1).T
    actual = measure_lines(terrain, labels[None], np.array([K]))
    expected = {
        "separation": separation.min(),
        "valley": valley.min(),
        "valley_z": valley_z.min(),
        "mean_separation": separation.mean(),
        "mean_valley_z": valley_z.mean(),
        "unexplained": np.mean(np.sum((graph.points - centers[point_labels]) ** 2, axis=1)),
    }
    assert {name: actual[name][0] for name in expected} == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("measure", [measure_links, measure_lines])
def test_features_are_independent_of_other_partitions_in_the_batch(terrain, measure):
    k = np.array([1, 2, 7, 3])
    partitions = terrain.ward.labels(k)
    batched = measure(terrain, partitions, k)
    for row in range(len(k)):
        unbatched = measure(terrain, partitions[[row]], k[[row]])
        for name, values in batched.items():
            assert values[row] == pytest.approx(unbatched[name][0]), name
            assert np.isfinite(values[row]) or k[row] == 1


def test_pairwise_ari_compares_only_within_a_batch(terrain):
    batches = terrain.ward.labels(np.array([2, 9, 4, 1, 5, 3])).reshape(2, 3, -1)
    expected = [compute_pairwise_ari(batch, terrain.sizes) for batch in batches]
    np.testing.assert_allclose(compute_pairwise_ari(batches, terrain.sizes), expected)
    np.testing.assert_allclose(
        compute_pairwise_ari(batches, terrain.sizes, 2), np.array(expected)[:, :2]
    )


def test_bimodality_matches_kurtosis_minus_squared_skewness(graph, terrain):
    axes = graph.points[:, np.argsort(-graph.points.var(axis=0))]
    expected = kurtosis(axes, fisher=False) - skew(axes) ** 2
    np.testing.assert_allclose(terrain.bimodality, expected, rtol=1e-5)


def test_evidence_slice_equals_the_evidence_of_a_smaller_grid(rng):
    """Training slices every stage from one full grid, whereas a fit extends its grid by stages."""
    X = np.exp(rng.normal(size=(150, 6)) * rng.uniform(0.2, 1, 6))
    full_evidence = Grid(prepare_sample(X, PreprocessingConfig()), InferenceConfig()).evidence(
        every_view=True, band=2
    )
    incremental_grid = Grid(prepare_sample(X, PreprocessingConfig()), InferenceConfig())
    assert len(full_evidence.tried) > 2
    for every_view, band, max_k in [(False, 0, 12), (False, 1, 24), (True, 1, 24), (True, 2, 36)]:
        expected = full_evidence.inputs(None if every_view else 1, max_k)
        np.testing.assert_equal(incremental_grid.evidence(every_view, band).inputs(), expected)
