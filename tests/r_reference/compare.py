"""Runs random cases through R and rstep, and says what each difference is. It needs Rscript on the path.

python -m tests.r_reference.compare --cases 2000 --seed 1
"""

import argparse
import difflib
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.r_reference import replay
from tests.r_reference.explain import explain
from tests.r_reference.generate import write_cases


def show(line, found):
    print(f"\n{line}")
    for name, ours, theirs in found[:2]:
        if isinstance(ours, str):
            changed = difflib.unified_diff(
                ours.splitlines(), theirs.splitlines(), "rstep", "R", lineterm="", n=0
            )
            print("\n".join(list(changed)[2:10]))
        else:
            print(f"{name}\n  rstep {ours[:8]}\n  R     {theirs[:8]}")


def compare(folder, shown):
    verdicts = Counter()
    for (_, line), theirs in replay.stored(folder).items():
        ours = replay.outcome(line, folder)
        found = replay.differences(ours, theirs, 2e-5 if "glm" in line else 1e-7)
        verdict = (
            explain(line, folder, found, theirs) if found else "both refuse" if "error" in ours else "same"
        )
        verdicts[verdict] += 1
        if shown in verdict:
            show(line, found)
    print()
    for verdict, count in verdicts.most_common():
        print(f"{count:6}  {verdict}")
    return verdicts["unexplained"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--folder", type=Path, help="keep the cases and R's outputs here, or use those that are there"
    )
    parser.add_argument(
        "--show", default="unexplained", help="print the differences whose verdict has this text"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        if not (folder / "outputs").exists():
            write_cases(folder, options.cases, options.seed)
            subprocess.run(["Rscript", replay.HERE / "write_outputs.R", folder], check=True)
        sys.exit(1 if compare(folder, options.show) else 0)


if __name__ == "__main__":
    main()
