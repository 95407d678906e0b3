"""Probabilistic images: a table as a non-negative matrix that KL-NMF can factorize."""

from ._frequency import FrequencyImage
from ._joint import MAX_MICROCLUSTERS, JointImage, get_default_microcluster_count
from ._marginal import KernelDensityEstimate, MarginalImage, densify_matrix
from ._probabilistic_image import ProbabilisticImage, fit_image_to_view, get_joint_image

__all__ = [
    "MAX_MICROCLUSTERS",
    "FrequencyImage",
    "JointImage",
    "KernelDensityEstimate",
    "MarginalImage",
    "ProbabilisticImage",
    "densify_matrix",
    "fit_image_to_view",
    "get_default_microcluster_count",
    "get_joint_image",
]
