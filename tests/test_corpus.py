"""The acceptance corpus, through the command line, where it lies beside the checkout."""

import re
import shlex
import subprocess
import sys

import pytest

# The corpus gives -76.6058 for linkage_15. This engine, by many orders, and pyGMs' own elimination both give this.
LINKAGE_15 = -73.87290745334

QUICK = ["bnlearn", "uai2014", "tricky", "evidence", "formats", "decisions", "general", "mixed", "diagnosis"]
QUICK += ["inputs", "changes", "analysis", "faults"]
FULL = ["memory", "counting", "search"]


@pytest.mark.skipif(sys.platform == "win32", reason="the corpus's own checker needs os.wait4")
@pytest.mark.parametrize(
    ("suite", "tier"), [*((suite, "quick") for suite in QUICK), *((suite, "full") for suite in FULL)]
)
def test_suite(corpus, suite, tier):
    command = shlex.join([sys.executable, "-m", "bucketwise"])
    line = [sys.executable, corpus / "check.py", suite, "--tier", tier, "--command", command]
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^([1-9]\d*) of \1 cases pass", result.stdout, re.MULTILINE)


def test_linkage_15_agrees_with_pygms(corpus, cli):
    found = cli.json("pr", corpus / "uai2014" / "linkage_15.uai.gz", "--bounds", "--memory", "256M")
    assert found["log10_lower"] == found["log10_upper"] == pytest.approx(LINKAGE_15, abs=1e-9)
