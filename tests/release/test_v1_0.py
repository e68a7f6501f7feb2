"""Programs written for release 1.0 still run. The files in v1_0/ stay as they are, for good.

    pages/      The Python blocks of the README and of each page in docs/, without the prose.
    samples/    The source of each sample.
    names.txt   A module and a name on each line: what programs could import.

They end in .txt so that no formatter, type checker or test collector takes them up.
"""

import importlib
import shutil
from pathlib import Path

import pytest

from tests.support.processes import python
from tests.support.run_page import blocks

FROZEN = Path(__file__).parent / "v1_0"
SAVE = Path(__file__).parents[1] / "saving" / "data" / "version-1.db"
PAGES = sorted(FROZEN.glob("pages/*.txt"))
SAMPLES = sorted(FROZEN.glob("samples/*.py.txt"))
NAMES = [line.split() for line in (FROZEN / "names.txt").read_text(encoding="utf-8").splitlines()]


def test_no_program_has_been_lost():
    assert (len(PAGES), sum(len(blocks(page)) for page in PAGES), len(SAMPLES)) == (22, 86, 10)


@pytest.mark.parametrize("path", sorted({path for path, _ in NAMES}))
def test_a_module_keeps_its_path_and_its_names(path):
    module = importlib.import_module(path)
    assert not [name for owner, name in NAMES if owner == path and not hasattr(module, name)]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, tmp_path):
    if page.stem == "save-format-reader":  # it parses format 1 by hand, which later releases need not write
        shutil.copy(SAVE, tmp_path / "example.db")
    python(tmp_path, "tests.support.run_page", page)


@pytest.mark.slow
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name.removesuffix(".py.txt"))
def test_a_sample_runs_and_draws_its_world(sample, tmp_path):
    done = python(tmp_path, "tests.support.run_sample", sample)
    assert "Traceback" not in done.stderr  # an exception in a handler or a job is only logged
