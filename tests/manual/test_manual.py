"""Slower checks of the docs and samples, which CI runs with `pytest -m slow`."""

import pkgutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import voxelecs.samples
from tests.support.processes import python
from tests.support.run_page import blocks

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks(page)]
SAMPLES = [module.name for module in pkgutil.iter_modules(voxelecs.samples.__path__) if module.name[0] != "_"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path):
    python(tmp_path, "tests.support.run_page", page)


def test_a_page_with_a_failing_block_fails(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\ntext\n\n```python\nassert x == 2\n```\n")
    with pytest.raises(AssertionError, match=r'page\.md", line 8'):
        python(tmp_path, "tests.support.run_page", page)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_runs_and_draws_something(name, tmp_path):
    options = ["--frames", 10, "--size", "320x180", "--no-antialias", "--screenshot", "picture.png"]
    done = python(tmp_path, "voxelecs", "run", name, *options)
    assert "Traceback" not in done.stderr
    pixels = np.asarray(Image.open(tmp_path / "picture.png")).astype(int)
    assert (np.abs(np.diff(pixels, axis=1)).sum(axis=2) > 12).mean() > 0.02
