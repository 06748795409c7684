"""For the image: imports what Hivelet's processes use, so that Python writes the bytecode of just those modules.

A read-only root cannot cache bytecode, and that of all modules would take several times the space. Any other module
still works, and is compiled each time that a process imports it. The build fails here if an import needs a part that
trim_packages.py has removed.
"""

import ast
import compileall
import io
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

OWN = ("hivelet", "hivelet_operator")
# What libraries import only on first use.
ON_FIRST_USE = (
    *(
        "litellm",
        "openai.resources",
        "boto3.session",
        "google.auth.transport.requests",
        "google.oauth2.service_account",
    ),
    *("ipykernel.kernelapp", "ipykernel_launcher", "matplotlib_inline.backend_inline", "numpy.random", "numpy.fft"),
    *("uvicorn.protocols.websockets.auto", "uvicorn.lifespan.off", "tiktoken_ext.openai_public"),
    *("tornado.platform.asyncio", "tornado.queues", "IPython.extensions.storemagic"),
)
WHOLE = (
    *(*OWN, "IPython.core", "aiohttp", "anyio", "httpcore2", "ipykernel", "jupyter_client"),
    *("openai.lib", "openai.resources", "openai.types.chat", "pydantic", "rich", "uvicorn", "websockets"),
)


def folder_of(package: str) -> Path:
    return Path(import_module(package).__path__[0])


def imported_by(package: str) -> Iterator[str]:
    """Yields each module that a package's source imports, also inside a function, if it is installed."""
    for file in folder_of(package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and node.module and not node.level else []
            for name in names:
                if (top := name.partition(".")[0]) not in OWN and find_spec(top):
                    yield name


def draw() -> None:
    """Saves a chart in each usual format, since each has its own modules."""
    from matplotlib import pyplot

    pyplot.plot([1, 2], label="$x^2$")
    pyplot.legend()
    for format in ("png", "jpg", "svg", "pdf"):
        pyplot.savefig(io.BytesIO(), format=format)


def main() -> None:
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for name in sorted({*ON_FIRST_USE, *(each for package in OWN for each in imported_by(package))}):
        import_module(name)
    for each in pkgutil.iter_modules([str(folder_of("PIL"))]):
        if each.name.endswith("ImagePlugin") and each.name not in ("FpxImagePlugin", "MicImagePlugin"):
            import_module(f"PIL.{each.name}")
    draw()
    # Agents' own code may import any part of the standard library.
    library = Path(sysconfig.get_path("stdlib"))
    folders = [each for each in library.iterdir() if each.name not in ("site-packages", "test", "idlelib", "lib2to3")]
    done = [compileall.compile_dir(each, quiet=1) for each in (*filter(Path.is_dir, folders), *map(folder_of, WHOLE))]
    sys.exit(not all([*done, compileall.compile_dir(library, maxlevels=0, quiet=1)]))


if __name__ == "__main__":
    main()
