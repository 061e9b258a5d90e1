"""Times rstep beside its peers on the same data, checks that the answers agree, and prints Markdown tables.

A peer that is not installed is left out. The exit status is 1 if any answers differ.
"""

import argparse
import re
import sys

import numpy as np

from benchmarks import startup
from benchmarks.cases import GROUPS
from benchmarks.data import simulate
from benchmarks.timing import timed
from rstep import regsubsets


def written(seconds):
    if seconds >= 999.5:
        return f"{seconds / 3600:.2g} h"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def agree(ours, theirs):
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-6)


def run(case, options, remembered):
    data = case.data(np.random.default_rng(options.seed))
    ours, same = timed(lambda: case.call(data), case.answer or (lambda result: None)), True
    rows = []
    for peer in case.peers if options.patience else ():
        key = (case.name.removesuffix(", one thread"), peer.name)
        theirs = remembered[key] = remembered.get(key) or peer(data, options.patience)
        if theirs:
            compared = case.answer and theirs.finished
            same &= not compared or agree(ours.answer, theirs.answer)
            over, ratio = "over " * (not theirs.finished), theirs.seconds / ours.seconds
            verdict = "" if not compared else "same" if same else "DIFFERENT"
            shown = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
            rows.append(f"{peer.name} | {over}{written(theirs.seconds)} | {over}{shown}x | {verdict}")
    for row in rows or [" | | | "]:
        print(f"| {case.name} | {written(ours.seconds)} | {row} |", flush=True)
    return same


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the groups or cases whose name matches")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patience", type=float, default=120, help="seconds to wait for a peer; 0 runs none")
    options, remembered, same = parser.parse_args(), {}, True
    regsubsets(
        "y ~ .", simulate(np.random.default_rng(0), 200, 40, true=0), nvmax=40
    )  # Loads the compiled kernel.
    for group, cases in GROUPS.items():
        if chosen := [case for case in cases if re.search(options.pattern, f"{group}: {case.name}")]:
            print(
                f"\n### {group}\n\n| Work | rstep | Peer | Its time | Ratio | Answers |\n|---|--:|---|--:|--:|---|"
            )
            for case in chosen:
                same &= run(case, options, remembered)
    if re.search(options.pattern, "start-up"):
        print("\n### start-up\n")
        startup.report()
    sys.exit(0 if same else 1)


main()
