"""What is known of one view before any k is tried."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from ..._image import JointImage
from ._density import Density
from ._trees import MergeTree, spanning_tree

MIXTURE_AXES = 8


class Terrain:
    """A joint image's cells, with their moments, spectrum, hierarchies and density.

    Attributes
    ----------
    sizes, means, scatter : ndarray
        Each cell's count of points, their mean, and their mean squared distance from it.
    moments : ndarray
        For each cell, a column of the mean products of (1, x) with itself, on the leading axes.
    points, starts : ndarray
        The points sorted by cell, and where each cell starts among them.
    variances, bimodality : ndarray
        Of each axis, the widest first. The latter is its kurtosis less its squared skewness, which
        is 1 for two tight groups of any sizes, and 3 for a bell.
    joint : sparse matrix
        The image, and `mass` is the sum of each of its rows.
    edges, edge_weights : ndarray
        Each pair of linked cells, with its entry in the image and in the image of a narrower
        kernel, which sees gaps only a row or two wide. That one's rows sum to `narrow_mass`.
    spectrum : ndarray
        The least eigenvalues of the image's Laplacian, times the number of points.
    eigenvectors : ndarray
        The smoothest functions on the image, up to a factor in each row.
    ward, average : MergeTree
    gaps : ndarray
        The lengths of the edges of the cells' spanning tree, falling.
    density : ndarray
        Each cell's log density.
    modes : dict of str to ModeTree
    """

    def __init__(self, image: JointImage, top: int) -> None:
        graph, cells = image.graph, image.microclusters
        self.sizes, self.means, self.starts = cells.sizes, cells.means, cells.starts
        self.scatter = cells.compute_means(
            ((graph.points - cells.means[cells.labels]) ** 2).sum(axis=1)
        )
        self.points = graph.points[cells.order]
        axes = self.points.T.copy()
        padded = np.vstack([np.ones(len(self.points)), axes[:MIXTURE_AXES]])
        rows, columns = np.tril_indices(len(padded))
        products = padded[rows] * padded[columns]
        self.moments = np.add.reduceat(products, self.starts[:-1], axis=1) / self.sizes
        self.log_spans = np.log(np.ptp(axes, axis=1))
        squares = axes * axes
        variances = squares.mean(axis=1)
        third, fourth = (
            np.einsum("ij,ij->i", squares, each) / len(axes.T) for each in (axes, squares)
        )
        widest_first = np.argsort(-variances)
        self.variances = variances[widest_first]
        self.bimodality = (fourth / variances**2 - third**2 / variances**3)[widest_first]

        self.joint, self.mass = sp.csr_array(image.joint), image.joint.sum(axis=1)
        narrow = cells.compute_joint(graph.narrow_affinity)
        ends = self.joint.tocoo().coords
        self.edges = np.column_stack(ends)[ends[0] < ends[1]].astype(np.uintp)
        self.edge_weights = np.column_stack([each[*self.edges.T] for each in (image.joint, narrow)])
        self.narrow_mass = narrow.sum(axis=1)
        leading = [0, top - 1]
        values, vectors = eigh(_laplacian(image.joint), subset_by_index=leading, check_finite=False)
        self.spectrum = values * len(graph.points)
        self.eigenvectors = vectors.astype(float, order="C")

        self.ward = MergeTree(cells.means, cells.sizes)
        self.average = MergeTree(cells.means, cells.sizes, self.scatter)
        tree_edges, tree_lengths = spanning_tree(cdist(cells.means, cells.means, "sqeuclidean"))
        self.gaps = np.sort(tree_lengths)[::-1]
        density = Density(graph, cells, tree_edges, tree_lengths)
        self.density = cells.compute_means(density.at_points)
        self.modes = density.mode_trees(graph.affinity, graph.narrow_affinity)
        self.dimension, self.density_spread = density.dimension, density.at_points.std()
        self.irregularity = np.log(graph.edge_lengths[:, 0] / graph.edge_lengths[:, -1]).std()
        self.hubness = (
            np.bincount(graph.neighbor_indices.ravel(), minlength=len(graph.neighbor_indices)).std()
            / graph.neighbor_indices.shape[1]
        )


def _laplacian(joint: np.ndarray) -> np.ndarray:
    """Return the normalised Laplacian in single precision, which halves the cost of a spectrum."""
    root = (1 / np.sqrt(joint.sum(axis=1))).astype(np.float32)
    laplacian = joint.astype(np.float32) * -root * root[:, None]
    laplacian.flat[:: len(root) + 1] += 1
    return laplacian.T
