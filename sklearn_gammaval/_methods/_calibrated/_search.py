"""How far the grid goes: time is spent where the judge is in doubt."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._result import has_boundary_mass
from ._judge import Verdict

# One k this probable in the first view spares the others, unless it is 1: they may yet show more.
_CLEAR = 0.97
_MORE_IN_FIRST_VIEW = 0.5  # the probability of a larger k at which the range grows
_MORE_AT_FIRST, _MORE_LATER = 0.01, 0.2  # the same in all views; later bands cost far more


def search(
    consult: Callable[[bool, int], Verdict],
    ends: Sequence[int],
    reach: int,
    may_grow: Callable[[int], bool],
) -> tuple[Verdict, int]:
    """Return the last verdict, and the band that it covers.

    ``consult(every_view, band)`` runs the grid so far. It starts at the band that holds `reach`,
    and goes past the end of a band only if `may_grow` from there.
    """
    every_view, band = False, min(int(np.searchsorted(ends, reach)), len(ends) - 1)
    while True:
        verdict = consult(every_view, band)
        pmf = verdict.probabilities
        if every_view:
            bar = _MORE_LATER if band else _MORE_AT_FIRST
            wants_more = verdict.beyond > bar or has_boundary_mass(pmf)
        else:
            wants_more = verdict.beyond > _MORE_IN_FIRST_VIEW or pmf.argmax() == len(pmf) - 1
        if wants_more and band < len(ends) - 1 and may_grow(ends[band]):
            band += 1
        elif not every_view and pmf[1:].max(initial=verdict.beyond) < _CLEAR:
            every_view = True
        else:
            return verdict, band
