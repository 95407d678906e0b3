"""The kinds of partition that the grid tries at each k. To add one, list it here and refit."""

from ._compact import by_k_means, by_linkage
from ._factorised import by_factorisation
from ._mixture import by_mixture
from ._modes import by_fine_modes, by_modes
from ._trial import Family, Trial

# In order, because later families start from the partitions of earlier ones.
FAMILIES: dict[str, Family] = {
    "nmf": by_factorisation,
    "kmeans": by_k_means,
    "linkage": by_linkage,
    "modes": by_modes,
    "fine_modes": by_fine_modes,
    "mixture": by_mixture,
}

__all__ = ["FAMILIES", "Trial"]
