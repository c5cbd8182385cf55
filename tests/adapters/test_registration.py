"""The Gymnasium ids."""

import subprocess
import sys

import gymnasium
import pytest

import fashionsim
from fashionsim.core import engines
from fashionsim.core.tasks import BUNDLED, NUMERIC


def run(script):
    result = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_every_numeric_task_has_an_id_with_its_version():
    tasks = [fashionsim.describe(name) for name, environment in BUNDLED.items() if environment in NUMERIC]
    registered = {name for name in gymnasium.registry if name.startswith("fashionsim/")}
    outsiders = [engine for engine in engines.known() if engine not in engines.built_in()]  # other tests'
    registered -= {
        f"fashionsim/{name}-{version}" for each in outsiders for name, version in each.bundled.items()
    }
    assert registered == {f"fashionsim/{task.name.removesuffix('-v0')}-{task.version}" for task in tasks}


@pytest.mark.parametrize(
    "script",
    [
        "import fashionsim, gymnasium",
        "import gymnasium, fashionsim",
        "import fashionsim, gymnasium.spaces",
        # Libraries probe for Gymnasium without importing it.
        "import fashionsim, importlib.util; assert importlib.util.find_spec('gymnasium'); import gymnasium",
    ],
)
def test_ids_appear_in_any_import_order_and_leave_no_hook(script):
    assert run(
        f"{script}\nimport sys\n"
        "print(gymnasium.spec('fashionsim/kirana-v0').name, 'numba' in sys.modules)\n"
        "hooks = [*sys.meta_path, gymnasium.__loader__]\n"
        "print(any('fashionsim.adapters' in type(each).__module__ for each in hooks))"
    ) == ["kirana", "False", "False"]


def test_importing_the_package_loads_neither_gymnasium_nor_numpy():
    assert not {"gymnasium", "numpy"} & set(run("import sys, fashionsim; print(*sys.modules)"))


def test_the_module_prefix_needs_no_import():
    script = "import gymnasium; print(gymnasium.make('fashionsim:fashionsim/easy-v0').reset(seed=0)[0].ndim)"
    assert run(script) == ["1"]


def test_gymnasium_make_vec_is_native_and_takes_an_own_task(tmp_path):
    fashionsim.copy_task("hard", tmp_path / "mine.toml")
    envs = gymnasium.make_vec("fashionsim/easy-v0", 3, task=tmp_path / "mine.toml", horizon=1)
    assert type(envs) is type(fashionsim.make_vec("easy"))
    assert "inventory[Product_C]" in envs.feature_names
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[2].all()
