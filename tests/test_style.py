import ast
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ("edgeid", "plugins/*/src", "plugins/*/tests", "deploy", "benchmarks", "tests")


@pytest.fixture(scope="module")
def nodes():
    """Every node of every Python file, with the file's name."""
    files = [file for folder in FOLDERS for file in ROOT.glob(f"{folder}/**/*.py")]
    trees = {file.relative_to(ROOT).as_posix(): ast.parse(file.read_bytes()) for file in files}
    return [(file, node) for file, tree in trees.items() for node in ast.walk(tree)]


@pytest.fixture(scope="module")
def classes(nodes):
    found = [(file, node) for file, node in nodes if isinstance(node, ast.ClassDef)]
    return [(file, node) for file, node in found if file.startswith("edgeid/")]


def test_no_variable_is_called_it(nodes):
    names = [(file, node, getattr(node, "id", getattr(node, "arg", ""))) for file, node in nodes]
    assert "record" in {name for *_, name in names}
    assert [f"{file}:{node.lineno}" for file, node, name in names if name == "it"] == []


def test_every_class_of_the_package_has_a_docstring(classes):
    assert classes
    assert [f"{file}: {node.name}" for file, node in classes if not ast.get_docstring(node)] == []


def test_no_two_classes_of_the_package_share_a_name(classes):
    files = defaultdict(set)  # one file may define a class once for each system
    for file, node in classes:
        files[node.name.lstrip("_")].add(file)
    assert {name: own for name, own in files.items() if len(own) > 1} == {}


def test_every_benchmark_imports():
    """The benchmarks run too seldom to notice a renamed class by themselves."""
    names = [f"benchmarks.{file.stem}" for file in ROOT.glob("benchmarks/[a-z]*.py")]
    subprocess.run([sys.executable, "-c", f"import {', '.join(names)}"], cwd=ROOT, check=True)
