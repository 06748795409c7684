"""The code in the manual."""

import re
import shlex

from tests.support.manifests import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    """The arguments of each line that starts with `hivelet`."""
    lines = (line for block in blocks("sh", page) for line in block.replace("\\\n", " ").splitlines())
    return [
        shlex.split(re.split(" [>|&]", line)[0], comments=True)[1:] for line in lines if line.startswith("hivelet ")
    ]
