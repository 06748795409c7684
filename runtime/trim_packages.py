"""For the image: removes the parts of the installed packages that Hivelet never uses.

A package that loses a feature also moves out of pip's and uv's sight. So an agent that lists it in `requirements`, or
an image that installs it, gets a whole copy, which is imported instead. tests/e2e/test_image.py checks what is left.
"""

import ast
import compileall
import py_compile
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))
TRIMMED = Path(sys.prefix, "lib/trimmed")
RECORDS = Path(sys.prefix, "share/trimmed")
"""Holds the trimmed packages' metadata, for their licences and for scanners of vulnerabilities."""

# A kernel needs the first three only to debug and to complete names. The last one speeds up downloads of models.
UNUSED_PACKAGES = ("debugpy", "jedi", "parso", "hf-xet")
UNUSED_FEATURES = {
    "botocore": ["data/*/"],
    "cel-expr-python": ["ext/*.so"],
    "kubernetes": ["aio"],
    "litellm": ["proxy/scalar", "proxy/swagger", "proxy/_experimental/out", "proxy/_lazy_openapi_snapshot.json"],
    "onnxruntime": ["capi/libonnxruntime.so*", "datasets", "quantization", "tools", "transformers"],
}
# LiteLLM signs its own requests to Bedrock. It needs the SDK's clients to get credentials, and for SageMaker.
USED_FEATURES = {
    *("bedrock", "bedrock-runtime", "sagemaker-runtime", "signin", "sso", "sso-oidc", "sts"),
    *("ext_optional", "ext_strings"),
}
UNUSED_FILES = (
    *("**/tests/", "**/*.pyi", "**/*.pyx", "**/__pycache__/"),
    *("fontTools/**/*.c", "fontTools/**/*.so"),  # Each of these modules is there in Python too.
)
WITHOUT_SOURCE = ("kubernetes", "litellm")
"""The largest packages, which are kept only as bytecode."""


def remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def folder_of(name: str) -> Path:
    return PACKAGES / name.replace("-", "_")


def record_of(name: str) -> Path:
    (found,) = PACKAGES.glob(f"{folder_of(name).name}-*.dist-info")
    return found


def uninstall(name: str) -> None:
    remove(Path(str(each.locate())) for each in metadata.files(name) or [])
    remove([folder_of(name), record_of(name)])


def set_aside(name: str, patterns: list[str]) -> None:
    folder = folder_of(name)
    for pattern in patterns:
        remove(each for each in folder.glob(pattern) if each.name.partition(".")[0] not in USED_FEATURES)
    shutil.move(folder, TRIMMED)
    # The gateway finds LiteLLM's prices through its metadata.
    shutil.move(record_of(name), TRIMMED if name == "litellm" else RECORDS)


def _imports(file: Path) -> Iterator[str]:
    """Yields the absolute names that a module imports unconditionally."""
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def needing_fastapi(package: Path) -> list[Path]:
    """Returns the modules of LiteLLM's own server. They cannot be imported anyway, since FastAPI is not installed."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in package.rglob("*.py")
        if file.name != "__init__.py"
    }
    imports = {name: set(_imports(file)) for name, file in files.items()}
    broken = {name for name in files if any(each.partition(".")[0] == "fastapi" for each in imports[name])}
    while more := {name for name in files.keys() - broken if imports[name] & broken}:
        broken |= more
    return [] if folder_of("fastapi").exists() else [files[name] for name in broken]


def drop_sources(package: Path) -> None:
    # A third of the Kubernetes client is docstrings.
    level = 2 if package.name == "kubernetes" else 0
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    if not compileall.compile_dir(package, quiet=1, legacy=True, optimize=level, workers=0, invalidation_mode=mode):
        sys.exit(f"{package} does not compile.")
    remove(package.rglob("*.py"))


def main() -> None:
    for name in UNUSED_PACKAGES:
        uninstall(name)
    for pattern in UNUSED_FILES:
        remove(PACKAGES.glob(pattern))
    for folder in (TRIMMED, RECORDS):
        folder.mkdir(parents=True)
    for name, patterns in UNUSED_FEATURES.items():
        set_aside(name, patterns)
    (PACKAGES / "trimmed.pth").write_text(f"{TRIMMED}\n")
    remove(needing_fastapi(TRIMMED / "litellm"))
    for name in WITHOUT_SOURCE:
        drop_sources(TRIMMED / name)


if __name__ == "__main__":
    main()
