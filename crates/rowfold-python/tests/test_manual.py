import doctest
import importlib.metadata
import runpy
from pathlib import Path

import pytest
import rowfold

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("module", [rowfold, rowfold._dense, rowfold._plan, rowfold._sparse])
def test_docstring_examples_hold(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("page", ["python.md", "graphs.md"])
def test_the_manuals_examples_hold(page):
    # A closing fence would otherwise count as expected output.
    text = (ROOT / "docs" / page).read_text().replace("```", "\n")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page, None, 0))
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("multigrid", "converged in"),
        ("graph_attention", "agrees with dense"),
        ("triangles", "agrees with the dense"),
        ("fuzzy_names", "names were found"),
    ],
)
def test_examples_run(name, line, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert line in capsys.readouterr().out


def test_the_version_is_the_packages():
    assert rowfold.__version__ == importlib.metadata.version("rowfold")
