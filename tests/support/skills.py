"""A skill's folder, for tests."""

FORMS = {"id": "forms", "folder": "skills/forms"}
BINARY = bytes(range(256))
SCRIPT = "import pathlib\nprint(sum((pathlib.Path(__file__).parents[1] / 'assets/table.bin').read_bytes()))\n"


def skill_md(description="Fills in forms.", body="Use blue ink."):
    return f"---\nname: forms\ndescription: {description}\n---\n{body}\n"


def write_skill(beside, files=None):
    """Writes the folder that `FORMS` names, and returns it. `files` adds to its files, or replaces some."""
    folder = beside / FORMS["folder"]
    own = {"SKILL.md": skill_md(), "scripts/add.py": SCRIPT, "assets/table.bin": BINARY, ".env": "KEY=dummy"}
    own["~$open.docx"] = "Word leaves this beside a document that is open."
    for path, content in (own | (files or {})).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
