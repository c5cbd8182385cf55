"""Dependencies point one way, and the base install stays light."""

import ast
import functools
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import fashionsim.kernels
from fashionsim.core.tasks import BUNDLED

KERNELS = Path(fashionsim.kernels.__file__).parent
OURS = {"fashionsim", "kernels", "data", "server", "social_media", "tests", "bench"}
HEAVY = {"torch", "ray", "jax", "openenv", "fashionsim.server", "fastapi", "uvicorn"}


# A package may import only those on an earlier line. Those on one line may import each other, though
# never in a circle of modules.
LAYERS = """
kernels data
core io compact
reports
commentary
client
social_media
batch policies
evaluation
history forecasting
store
multichannel
audit
kit
adapters
importing
ordering
training
agent
server cli
__main__
"""


def statements(node, for_types):
    """Every node below this one, without what only a type checker reads unless `for_types`."""
    for child in ast.iter_child_nodes(node):
        if for_types or not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield child
            yield from statements(child, for_types)


@functools.cache
def parsed(file):
    return ast.parse(file.read_text(encoding="utf-8"))


def imports(file, package, for_types=True):
    for node in statements(parsed(file), for_types):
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
    used = ours_in((Path(__file__).parent / "reference").glob("*.py"), lambda file: "tests.reference")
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


@functools.cache
def source_modules(for_types=True):
    """Each module of the package, with the modules of ours that it imports anywhere in its text."""
    root, files = KERNELS.parent, {}
    for folder in ("fashionsim", "kernels", "server", "social_media"):
        for file in (root / folder).rglob("*.py"):
            parts = file.relative_to(root).with_suffix("").parts
            files[".".join(parts if folder == "fashionsim" else ("fashionsim", *parts))] = file
    names = {name.removesuffix(".__init__") for name in files} - {"fashionsim"}
    graph = {}
    for name, file in files.items():
        used = {
            each if each in names else each.rpartition(".")[0]
            for each in imports(file, name.rpartition(".")[0], for_types)
        }
        graph[name.removesuffix(".__init__")] = used & names
    return graph


def test_no_imports_run_in_a_circle():
    graph = source_modules()
    assert "fashionsim.core.tasks" in graph["fashionsim.evaluation.runners"]
    graphlib.TopologicalSorter(graph).prepare()


def test_packages_import_only_the_layers_below_them():
    layer = {name: at for at, line in enumerate(LAYERS.splitlines()) for name in line.split()}
    graph = {
        module: used for module, used in source_modules(for_types=False).items() if module != "fashionsim"
    }
    assert {module.split(".")[1] for module in graph} | {"data"} == layer.keys()
    upward = [
        f"{module} imports {each}"
        for module, used in graph.items()
        for each in used
        if layer[each.split(".")[1]] > layer[module.split(".")[1]]
    ]
    assert upward == []


def test_the_server_knows_environments_only_through_the_contract():
    used = {each for module, used in source_modules().items() if ".server." in module for each in used}
    assert "fashionsim.core.environment" in used
    assert not [each for each in used if each.split(".")[1] in {"batch", "kernels", *BUNDLED.values()}]


def test_nothing_shared_imports_an_engine_and_no_engine_another_or_an_adapter():
    def engine_of(module):
        module = module.replace("social_media", "store")  # its own top-level folder
        module = module.replace("fashionsim.forecasting", "fashionsim.history")
        return next((part for part in module.split(".")[1:3] if part in BUNDLED.values()), None)

    above = tuple(f"fashionsim.{name}" for name in ("adapters", "agent", "cli", "evaluation", "server"))
    written_for = {"importing": {"history", "multichannel"}, "ordering": {"history"}}
    written_for["adapters.jax"] = {"history"}
    for module, used in source_modules().items():
        if module != "fashionsim" and not module.startswith("fashionsim.cli."):
            name = module.removeprefix("fashionsim.")
            allowed = {
                None,
                engine_of(module),
                *written_for.get(name, written_for.get(name.split(".")[0], ())),
            }
            assert {engine_of(each) for each in used} <= allowed, module
            assert not (engine_of(module) and any(each.startswith(above) for each in used)), module
