"""The rules of the source tree that import-linter cannot hold. See docs/architecture.md."""

import ast
import re
from collections import Counter, defaultdict

from tests.support.manifests import ROOT

PACKAGES = [ROOT / "runtime/hivelet", ROOT / "operator/hivelet_operator"]
GATEWAY = ROOT / "runtime/hivelet/gateway"


def sources(pattern):
    return [file for package in PACKAGES for file in package.rglob(pattern) if "templates" not in file.parts]


def test_no_folder_has_more_than_twenty_modules():
    counts = Counter(file.parent for file in sources("*.py") + sources("*.lua") if file.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > 20} == {}


def test_no_class_name_means_two_things():
    places = defaultdict(list)
    for file in sources("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(file.name)
    assert {name: files for name, files in places.items() if len(files) > 1} == {}


def test_only_a_store_runs_redis_commands():
    command = re.compile(r"\.redis\.|database\.(run|write|force)\(")
    others = [
        file
        for file in GATEWAY.rglob("*.py")
        if not {"storage", "stores", "store.py"} & set(file.relative_to(GATEWAY).parts)
    ]
    assert others
    assert [file for file in others if command.search(file.read_text())] == []
