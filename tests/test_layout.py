"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import relaychart

PACKAGE = Path(relaychart.__file__).parent
ORDER = [
    "cli",
    "flowgraphs",
    "displays",
    "radio",
    "blocks",
    "link",
    "relay",
    "sounding",
    "chart",
    "sim",
    "files",
    "dsp",
]
APART = {("relay", "chart"), ("link", "chart"), ("relay", "sounding"), ("link", "sounding")}


def imported(package):
    for path in (PACKAGE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, f"{prefix}{alias.name}.".split(".")[:2]) for alias in node.names)


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_below_it(package):
    above = ORDER[: ORDER.index(package)]
    for file, (top, inner) in imported(package):
        assert not (top == "relaychart" and (inner in above or (package, inner) in APART)), file
        assert not (top in ("gnuradio", "pmt") and package in ORDER[-6:]), file


def test_the_files_package_has_no_import_cycle():
    modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (PACKAGE / "files").rglob("*.py")
    }
    needs = {
        name: {
            full if (full := f"{node.module}.{alias.name}") in modules else node.module
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for name, path in modules.items()
    }
    assert set(TopologicalSorter(needs).static_order()) >= modules.keys()
