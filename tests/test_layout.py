import ast

import pytest
from support import ROOT

LAYERS = [["cli"], ["render"], ["plugin", "api"], ["filters"], ["training"], ["simulate"], ["tape"], ["film"]]
LAYERS += [["video"], ["runtime"], ["files", "errors"]]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
MODULES = sorted(path.relative_to(ROOT / "vstape") for path in (ROOT / "vstape").rglob("*.py"))


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (name.name.split(".") for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            yield from ([*node.module.split("."), name.name] for name in node.names)


@pytest.mark.parametrize("package", DEPTH)
def test_imports_only_go_down(package):
    modules = [module for module in MODULES if module.parts[0].removesuffix(".py") == package]
    assert modules
    for module in modules:
        for top, *rest in imported(ROOT / "vstape" / module):
            assert top != "vstape" or DEPTH[rest[0]] >= DEPTH[package], f"{module} imports {rest[0]}"
            assert top not in ("vapoursynth", "vstools") or DEPTH[package] <= DEPTH["filters"], f"{module} uses {top}"


def test_every_package_has_a_layer():
    assert {module.parts[0].removesuffix(".py") for module in MODULES} == {*DEPTH, "__init__"}
