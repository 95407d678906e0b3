"""Retrain the scoring model without some features, algorithms or views, and print its accuracy.

    python -m benchmarks.ablation EVIDENCE [--drawn DIRECTORY] [--only NAME ...]

EVIDENCE is the cache directory that ``python -m training`` wrote. Each row trains a small model,
and scores held-out simulated tables, real tasks of held-out families, and the datasets of --drawn.
A row takes a few minutes.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from sklearn_gammaval._methods._calibrated._candidates import FAMILIES
from sklearn_gammaval._methods._calibrated._judge import Judge
from sklearn_gammaval._methods._calibrated._search import search
from training.cache import load_examples
from training.examples import Example, run_task
from training.fitting import FIRST, SECOND, fit_first, fit_second
from training.tasks import SIMULATED, Task

from .labelled import labelled_sets
from .real_tasks import folds
from .report import print_table

SIMULATED_TABLES, HELD_OUT, SCORED_REAL = 6000, 1000, 1500


class Removal(NamedTuple):
    evidence: str = "^$"  # a pattern for the names of inputs
    families: tuple[str, ...] = ()
    views: tuple[str, ...] = ()
    seed: int = 0


REMOVALS = {
    "nothing": Removal(),
    "nothing, seed 1": Removal(seed=1),
    "nothing, seed 2": Removal(seed=2),
    "joint view": Removal(views=("joint",)),
    "direction views": Removal(
        views=("unit_directions", "standard_directions", "share_directions")
    ),
    "log_shares view": Removal(views=("log_shares",)),
    "rare_words view": Removal(views=("rare_words",)),
    "logged view": Removal(views=("logged",)),
    "sharpened view": Removal(views=("sharpened",)),
    "whitened view": Removal(views=("whitened",)),
    "uncleaned view": Removal(views=("uncleaned",)),
    "nmf": Removal("nmf_", families=("nmf",)),
    "linkage": Removal("average_linkage", families=("linkage",)),
    "mixture": Removal("mixture", families=("mixture",)),
    "modes": Removal("mode|saddle|border_density|sparsest", families=("modes", "fine_modes")),
    "projection features": Removal("separation|valley"),
    "cut features": Removal("leak|modularity"),
    "axis features": Removal("axis_|axes_left|explained_of_bound"),
    "agreement features": Removal("agreement_|recurrence"),
}


def without(example: Example, removal: Removal) -> Example:
    """Drop views, and put k-means in the place of families. A joint view stays as it was made."""
    evidence = example.evidence
    dropped = sum(
        (evidence.of_view[f"view_{name}"] for name in removal.views), np.zeros(len(evidence.tried))
    )
    views = np.flatnonzero((dropped == 0) | (np.arange(len(dropped)) == 0))
    families = [list(FAMILIES).index("kmeans" if f in removal.families else f) for f in FAMILIES]
    evidence = replace(
        evidence,
        **{
            level: {name: values[views] for name, values in getattr(evidence, level).items()}
            for level in ("of_view", "of_count", "criteria")
        },
        of_partition={
            name: values[views][..., families] for name, values in evidence.of_partition.items()
        },
        tried=evidence.tried[views],
        agreement=evidence.agreement[:, *np.ix_(views, families, views, families)],
        cut=evidence.cut[views][:, :, families][..., views],
    )
    return example._replace(evidence=evidence, rand=example.rand[views][..., families])


def judged(judge: Judge, example: Example, accepted: list[int]) -> dict[str, float]:
    """Search the stored evidence as `fit` would search the grid."""
    ends = [end for end in example.ends if end <= example.rand.shape[1]]

    def consult(every_view: bool, band: int) -> Any:
        return judge.weigh(example.evidence.inputs(None if every_view else 1, ends[band]))

    verdict = search(consult, ends, 1, lambda end: True)[0]
    pmf, position = np.append(verdict.probabilities, verdict.beyond), verdict.probabilities.argmax()
    choice = np.argmax(verdict.rand[:, position] * verdict.inputs.tried[:, position, None])
    return {
        "ari": float(example.rand[:, position].ravel()[choice]),
        "exact": position + 1 in accepted,
        "log loss": -np.log(sum(pmf[min(k, len(pmf)) - 1] for k in accepted) + 1e-6),
    }


def ablate(
    examples: list[Example], drawn: list[Any], labels: list[str]
) -> Iterator[dict[str, Any]]:
    held_out = folds({(each.kind, each.family) for each in examples if each.family != SIMULATED})
    names = [name for level in examples[0].evidence.inputs()[:3] for name in level]
    for label in labels:
        removal = REMOVALS[label]
        reduced = [without(each, removal) for each in examples]
        removed = [
            name
            for name in names
            if re.search(removal.evidence, name) and not name.startswith("view_")
        ]
        simulated = [each for each in reduced[HELD_OUT:] if each.family == SIMULATED]
        first = fit_first(
            simulated, FIRST._replace(members=1, epochs=6, first_seed=removal.seed), removed
        )
        judges = fit_second(
            first, reduced[HELD_OUT:], held_out, SECOND._replace(members=1, first_seed=removal.seed)
        )
        real = [
            judged(judge, each, [each.k])
            for judge, families in zip(judges, held_out, strict=True)
            for each in reduced[-SCORED_REAL:]
            if each.family in families
        ]
        unseen = [judged(judges[0], each, [each.k]) for each in reduced[:HELD_OUT]]
        public = [judged(judges[0], without(each, removal), accepted) for each, accepted in drawn]
        row: dict[str, Any] = {"Removed": label}
        for name, results, score in (
            ("Real", real, "ari"),
            ("Simulated", unseen, "exact"),
            ("Drawn", public, "exact"),
        ):
            if results:
                means = pd.DataFrame(results).mean()
                row |= {f"{name}: {each}": f"{means[each]:.3f}" for each in (score, "log loss")}
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("evidence", type=Path)
    parser.add_argument("--drawn", type=Path, help="labelled sets, as for benchmarks.accuracy")
    parser.add_argument(
        "--only", nargs="+", choices=REMOVALS, default=list(REMOVALS), metavar="NAME"
    )
    options = parser.parse_args()
    simulated = list(load_examples(options.evidence, "simulated"))[:SIMULATED_TABLES]
    sets = list(labelled_sets(options.drawn)) if options.drawn else []
    evidence = Parallel(-1)(
        delayed(run_task)(Task(each.X, each.labels, "drawn", each.group, {}), 0) for each in sets
    )
    drawn = [(example, each.accepted) for example, each in zip(evidence, sets, strict=True)]
    print_table(ablate([*simulated, *load_examples(options.evidence, "real")], drawn, options.only))


if __name__ == "__main__":
    main()
