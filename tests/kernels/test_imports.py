"""Dependencies point one way, and the base install stays light."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import fashionsim.kernels

KERNELS = Path(fashionsim.kernels.__file__).parent
OURS = {"fashionsim", "kernels", "data", "server", "social_media", "tests", "bench"}
HEAVY = {"torch", "ray", "jax", "openenv", "fashionsim.server", "fastapi", "uvicorn"}


def imports(file, package):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def ours_in(files, package):
    return {name for file in files for name in imports(file, package(file)) if name.split(".")[0] in OURS}


def test_kernels_import_nothing_else_of_ours():
    used = ours_in(
        KERNELS.rglob("*.py"),
        lambda file: ".".join(["fashionsim.kernels", *file.parent.relative_to(KERNELS).parts]),
    )
    assert used
    assert {name for name in used if not name.startswith("fashionsim.kernels.")} == set()


def test_the_references_share_no_code_with_the_package():
    used = ours_in((Path(__file__).parents[1] / "reference").glob("*.py"), lambda file: "tests.reference")
    assert used
    assert {name for name in used if not name.startswith("tests.reference.")} == set()


def test_the_public_names_load_no_extra_and_no_server():
    script = (
        "import sys, fashionsim\n"
        "print(*sys.modules)\n"
        "for name in 'make', 'make_batch', 'Batch', 'StoreAction', 'StoreEnvironment':\n"
        "    getattr(fashionsim, name)\n"
        "print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    on_import, in_use = (set(line.split()) for line in output.splitlines())
    assert not on_import & (HEAVY | {"numba"})
    assert "numba" in in_use
    assert not in_use & HEAVY
