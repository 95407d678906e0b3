"""Refit the judge: python -m training [--real FOLDER]

Runs the grid on simulated tables and on tasks cut from the real sources in FOLDER, keeps that
evidence on disk, and fits the weights. A task is run again only if its table or the package's
source has changed.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sklearn_gammaval._methods._calibrated._judge import SHIPPED_WEIGHTS

from .cache import DEFAULT_CACHE_DIRECTORY, gather_examples, load_examples
from .fitting import fit_first, fit_second
from .sources import read_index
from .tasks import real_task, simulated_task


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m training", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--real", type=Path, metavar="FOLDER", help="see training/sources.py")
    parser.add_argument("--evidence", type=Path, default=DEFAULT_CACHE_DIRECTORY, metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=SHIPPED_WEIGHTS, metavar="FILE")
    parser.add_argument("--simulated-tables", type=int, default=20_000, metavar="N")
    parser.add_argument("--real-tasks", type=int, default=3600, metavar="N")
    parser.add_argument("--gather-only", action="store_true", help="fit no weights")
    options = parser.parse_args(arguments)
    sources = read_index(options.real) if options.real else []  # a wrong path fails at once

    print(f"Gathering evidence in {options.evidence}", flush=True)
    gather_examples(options.evidence, "simulated", simulated_task, options.simulated_tables)
    if sources:
        gather_examples(
            options.evidence, "real", partial(real_task, sources=sources), options.real_tasks
        )
    if options.gather_only:
        return

    print("Fitting the judge", flush=True)
    simulated = list(load_examples(options.evidence, "simulated"))
    judge = fit_first(simulated)
    if sources:
        (judge,) = fit_second(judge, [*simulated, *load_examples(options.evidence, "real")])
    judge.save(options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
