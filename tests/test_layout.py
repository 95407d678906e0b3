"""The packages form layers, and the modules have no import cycle."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import sklearn_gammaval

ROOT = Path(sklearn_gammaval.__file__).parent
# From the bottom up. A package imports only from those before it.
LAYERS = [
    "_version",
    "_pickling",
    "_utils",
    "_graph",
    "_table",
    "_preprocessing",
    "_sampling",
    "_views",
    "_nmf",
    "_image",
    "_result",
    "_methods",
    "_validator",
    "datasets",
    "metrics",
    "plot",
]


def collect_imports():
    """Return the package's modules, each with the set of its modules that it imports."""
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
        for path in ROOT.rglob("*.py")
    }
    imports = {}
    for name, path in paths.items():
        imported = imports[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                submodules = (f"{base}.{alias.name}" for alias in node.names)
                imported.update(each if each in paths else base for each in submodules)
    return imports


def test_modules_have_no_import_cycle():
    imports = collect_imports()
    assert set(TopologicalSorter(imports).static_order()) == set(imports)


def test_packages_import_only_from_lower_layers():
    def get_layer(module):
        return LAYERS.index(module.split(".")[1]) if "." in module else len(LAYERS)

    upward = [
        (module, target)
        for module, targets in collect_imports().items()
        for target in targets
        if get_layer(target) > get_layer(module)
    ]
    assert upward == []
