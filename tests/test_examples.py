"""The examples and the code in the docs run, and the reference and docstrings are complete."""

import ast
import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpydoc.validate import Validator, validate

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def _use_agg_backend_and_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs_and_prints_number(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert re.search(r"\d", capsys.readouterr().out)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/klnmf.md", "docs/tables.md"])
def test_code_in_the_docs_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    namespace = {}
    for block in blocks:
        if "dask" not in block:  # test_deployment.py starts the cluster
            exec(block, namespace)


@pytest.mark.parametrize("module", ["", ".metrics", ".datasets"])
def test_reference_covers_every_public_name(module):
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    package = import_module(f"sklearn_gammaval{module}")
    names = set(package.__all__)
    for public in (getattr(package, name) for name in package.__all__):
        if hasattr(public, "get_params"):
            names |= set(public().get_params())
            names |= {name for name in vars(public) if not re.match("_|set_|infer|get_meta", name)}
    assert [name for name in names if not re.search(rf"[`( *]{name}\b", reference)] == []


def iterate_public_callables():
    for module in ("", ".metrics", ".datasets"):
        package = import_module(f"sklearn_gammaval{module}")
        for name in package.__all__:
            public = getattr(package, name)
            if inspect.isfunction(public) or inspect.isclass(public):
                yield f"{package.__name__}.{name}"
            for method, member in inspect.getmembers(public) if inspect.isclass(public) else ():
                is_in_package = str(getattr(member, "__module__", "")).startswith(
                    "sklearn_gammaval"
                )
                if inspect.isroutine(member) and is_in_package and not method.startswith("_"):
                    yield f"{package.__name__}.{name}.{method}"


@pytest.mark.parametrize("name", list(iterate_public_callables()))
def test_docstring_is_full_numpydoc(name):
    # As in scikit-learn, the summary starts on the first line, and extras are optional.
    optional = {"GL01", "ES01", "SA01", "EX01", "RT02"}
    assert [error for error in validate(name)["errors"] if error[0] not in optional] == []
    text = inspect.getdoc(Validator._load_obj(name))
    assert "References" in text or not re.search(r"\b(eqs?\.?|section|Algorithms?) \d", text)


@pytest.mark.parametrize("package", ["metrics", "plot"])
def test_metrics_and_plots_need_no_private_attribute_of_an_estimator(package):
    package_directory = Path(import_module(f"sklearn_gammaval.{package}").__file__).parent
    private_accesses = [
        ast.unparse(node)
        for path in package_directory.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
    ]
    assert [each for each in private_accesses if not each.startswith("self.")] == []
