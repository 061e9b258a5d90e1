import pytest

from tests.r_reference import replay

STORED = replay.stored()
# R stops its iterations at a relative change in deviance of 1e-8, which leaves fewer digits in a difference.
TOLERANCES = {"glm": 2e-5, "negative_binomial": 1e-4, "criteria": 1e-6}


@pytest.mark.parametrize(("file", "line"), STORED)
def test_case_matches_r(file, line):
    theirs = STORED[file, line]
    found = replay.differences(replay.outcome(line), theirs, TOLERANCES.get(file, 1e-7))
    # glm.nb can stop with theta right to five digits, and a path prints differences of deviances to seven.
    unsettled = ("text", "Deviance") if file == "negative_binomial" and "formula" in theirs else ()
    for name, actual, expected in found:
        assert name in unsettled or actual == expected, name


def test_every_case_has_been_run_through_r():
    written = {
        (path.stem, line)
        for path in (replay.HERE / "cases").glob("*.txt")
        for line in path.read_text(encoding="utf-8").splitlines()
        if line and not line.startswith("#")
    }
    assert written == set(STORED)


def test_only_the_cases_filed_as_errors_fail_in_r():
    assert [line for (file, line), found in STORED.items() if ("error" in found) != (file == "errors")] == []
