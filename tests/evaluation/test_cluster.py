import csv
import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import fashionsim
from tests.evaluation import two_nodes
from tests.training.small import any_policy, poor_policy, write_shop

# Ray reads its settings when imported, so only the child processes import it.
pytestmark = pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="needs the ray extra")

POLICIES = """
import os
from pathlib import Path

import amounts

NOTES = Path(os.environ["NOTES"])
for file in (__file__, amounts.__file__, "shop.toml"):
    os.remove(file)  # the workers must do without them


def mortal(sim):
    import time

    import ray

    (NOTES / f"node-{ray.get_runtime_context().get_node_id()}").touch()
    for _ in range(600):  # on a busy machine one node could otherwise finish before the other has started
        if len(list(NOTES.glob("node-*"))) == 2:
            break
        time.sleep(0.1)

    def act(obs, action):
        if sim.steps_taken[0] == 4:
            try:
                (NOTES / "died").touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        action.order_quantity[:, 0] = amounts.daily()

    return act
"""


def three_a_day(sim):
    def act(obs, action):
        action.order_quantity[:, 0] = 3

    return act


@pytest.fixture(scope="module")
def ray_home():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a socket's path must be short
        yield folder


@pytest.fixture(scope="module")
def addresses(ray_home):
    command = [sys.executable, two_nodes.__file__, ray_home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        found = cluster.stdout.readline().split()
        assert found[0].startswith("127.0.0.1:")
        yield found


@pytest.fixture
def address(addresses):
    return addresses[0]


@pytest.fixture
def command(ray_home, tmp_path):
    env = {
        **os.environ,
        **two_nodes.offline(ray_home),
        "NOTES": str(tmp_path),
        "PYTHONDONTWRITEBYTECODE": "1",
    }

    env.pop("RAY_ENABLE_UV_RUN_RUNTIME_ENV", None)

    def run(*args, under=()):
        words = [*under, sys.executable, "-m", "fashionsim", *args]
        return subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)

    return run


def test_two_nodes_give_the_numbers_of_one_process_though_a_worker_dies(address, command, tmp_path):
    fashionsim.copy_task("hard", tmp_path / "shop.toml")
    (tmp_path / "mine.py").write_text(POLICIES)
    (tmp_path / "amounts.py").write_text("def daily():\n    return 3\n")
    any_policy("hard").save(tmp_path / "mine.json")
    policies = {"heuristic": "heuristic", "mine.json": tmp_path / "mine.json", "mine:mortal": three_a_day}
    alone = fashionsim.compare(tmp_path / "shop.toml", policies, episodes=333, trace=True)

    flags = ["--episodes", "333", "--ray", address, "--csv", "out.csv", "--report", "out.html"]
    done = command("compare", "shop.toml", "--policies", ",".join(policies), *flags)

    assert done.returncode == 0, done.stderr
    assert (tmp_path / "died").exists()
    assert not (tmp_path / "shop.toml").exists()
    assert len(list(tmp_path.glob("node-*"))) == 2
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)) == list(alone)
    alone.to_html(tmp_path / "alone.html")
    assert (tmp_path / "out.html").read_bytes() == (tmp_path / "alone.html").read_bytes()


def test_two_nodes_train_the_weights_that_threads_do(address, command, tmp_path):
    shops = [write_shop(tmp_path / "shop"), write_shop(tmp_path / "big", products=80)]
    poor_policy(shops[0]).save(tmp_path / "poor.json")
    alone = fashionsim.train(shops, generations=3, lessons=4, start=tmp_path / "poor.json", test=False)
    assert alone.best.generation == 3

    flags = ["--generations", "3", "--lessons", "4", "--from", "poor.json", "--ray", address]
    done = command("train", "shop", "big", "--out", "mine.json", *flags)
    assert done.returncode == 0, done.stderr
    assert fashionsim.LearnedPolicy.load(tmp_path / "mine.json").networks == alone.policy.networks


def test_a_policy_that_fails_on_a_worker_gives_one_line(address, command, tmp_path):
    (tmp_path / "bad.py").write_text("def policy(sim):\n    return 1 / 0\n")
    done = command("run", "easy", "--policy", "bad:policy", "--episodes", "2", "--ray", address)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert done.stderr.endswith("bad.py, line 2: ZeroDivisionError: division by zero\n")


@pytest.mark.parametrize("way", [0, 1], ids=["direct", "client"])
def test_either_address_plays_under_uv_run_and_uploads_nothing(way, addresses, command, ray_home, tmp_path):
    pytest.importorskip("grpc")
    if not (uv := shutil.which("uv")):
        pytest.skip("needs uv")
    (tmp_path / "customers.csv").write_text("private")
    (tmp_path / "mine.py").write_text("def idle(sim):\n    return lambda obs, action: None\n")
    flags = ["--policy", "mine:idle", "--episodes", "20", "--json", "--ray", addresses[way]]
    under = [uv, "run", "--no-project", "--offline", "-p", sys.executable]
    for _ in range(3):  # Ray's own end dies as it forks, now and then.
        done = command("run", "easy", *flags, under=under)
        if "Starting Ray client server failed" not in done.stderr:
            break

    assert done.returncode == 0, done.stderr
    assert not list(Path(ray_home).rglob("customers.csv"))
    (alone,) = fashionsim.compare("easy", ["pass"], episodes=20).results.values()
    assert json.loads(done.stdout)["metrics"] == alone.to_json()["metrics"]


def test_a_client_address_without_rays_client_says_what_to_install(command, tmp_path):
    (tmp_path / "mine.py").write_text("import sys\nsys.modules['grpc'] = None\nidle = print\n")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        done = command(
            "run", "easy", "--policy", "mine:idle", "--ray", f"ray://127.0.0.1:{ours.getsockname()[1]}"
        )
    assert (done.returncode, done.stderr) == (
        2,
        "error: a ray:// address needs Ray's client: pip install 'ray[client]'\n",
    )


def test_a_wrong_address_is_refused_at_once(command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = command("run", "easy", "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
    assert done.returncode == 2
    assert done.stderr.startswith("error: no Ray cluster answers at 127.0.0.1:")
