import json
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

import fashionsim
from examples import own_policy
from fashionsim.cli import COMMANDS, main
from fashionsim.core.tasks import BUNDLED

POLICIES = """
import numba

def chatty(sim):
    print("thinking")
    return lambda obs, action: None

def crashes(sim):
    def act(obs, action):
        raise RuntimeError("no [bold]idea[/nothing]\\nat all")
    return act

def negative(sim):
    return lambda obs, action: action.order_quantity.fill(-1)

@numba.njit
def untypable(obs, shop, action, memory, draws):
    action.order_quantity[0] = obs.nonsense
"""


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "cli_policies.py").write_text(POLICIES)

    def run(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    yield run
    sys.modules.pop("cli_policies", None)


def test_the_bare_run_plays_100_000_kirana_episodes(cli):
    status, out, err = cli("run")
    assert status == 0
    assert out.startswith("kirana, policy heuristic: 100,000 episodes, seeds 1000000000 to 1000099999")
    assert out.index("\nprofit") < out.index("\nreturn") < out.index("steps a second")
    assert "heuristic: 100,000/100,000 episodes" in err


@pytest.mark.parametrize(
    ("task", "figure"), [("kirana", "profit"), ("hard", "fill_rate"), ("full_store_audit", "score")]
)
def test_run_prints_json(cli, task, figure):
    status, out, _ = cli("run", task, "--episodes", 3, "--seed", 4, "--threads", 1, "--json")
    found = json.loads(out)
    assert status == 0
    assert list(found) == ["task", "policy", "episodes", "steps", "steps_per_second", "metrics"]
    table = fashionsim.compare(task, ["heuristic"], episodes=3, seed=4)
    assert (found["task"], found["episodes"], found["steps"]) == (task, 3, table["steps"].sum())
    for name in ("return", figure):
        spread = table[name].std(ddof=1) / 3**0.5
        assert found["metrics"][name] == pytest.approx(
            {"mean": table[name].mean(), "stderr": spread}, abs=1e-9
        )


def test_compare_writes_json_csv_and_a_report(cli):
    status, out, _ = cli("compare", "easy", "--episodes", 4, "--json", "--csv", "a.csv", "--report", "a.html")
    found = json.loads(out)
    assert status == 0
    assert [result["policy"] for result in found["results"]] == ["pass", "heuristic", "planner"]
    assert len(found["differences"]) == 3
    assert len(Path("a.csv").read_text(encoding="utf-8").splitlines()) == 13
    assert "Cash over time" in Path("a.html").read_text(encoding="utf-8")


def test_compare_says_who_is_ahead(cli):
    out = cli("compare", "easy", "--policies", "heuristic, pass", "--episodes", 50)[1]
    assert out.splitlines()[-1].startswith("pass - heuristic") and out.endswith(" heuristic\n")


def test_what_a_policy_prints_stays_out_of_the_json(cli):
    _, out, err = cli("run", "easy", "--policy", "cli_policies.py:chatty", "--episodes", 1, "--json")
    assert json.loads(out)["episodes"] == 1 and "thinking" in err


def test_tasks_lists_every_bundled_task(cli):
    assert [task["name"] for task in json.loads(cli("tasks", "--json")[1])] == list(BUNDLED)
    assert [line.split()[0] for line in cli("tasks")[1].splitlines()[2:][: len(BUNDLED)]] == list(BUNDLED)


@pytest.mark.parametrize(("task", "path"), [("fashion", "my [red]shop"), ("hard", "shop.toml")])
def test_a_new_task_checks_and_plays_as_its_original(cli, task, path):
    assert cli("new", task, path)[:2] == (0, f"Wrote {path}\n")
    assert cli("check", path)[1].startswith(f"{path} is a valid")
    ours, theirs = (json.loads(cli("run", each, "--episodes", 3, "--json")[1]) for each in (path, task))
    assert ours["metrics"] == theirs["metrics"]
    assert cli("new", task, path)[::2] == (2, f"error: {path} already exists: choose a new path\n")


def test_a_task_from_a_spreadsheet_says_what_it_assumed(cli):
    Path("products.csv").write_text("name,cost,price,stock,daily_demand\nTea,5,9,20,3\n")
    status, out, _ = cli("new", "--from", "products.csv", "shop.toml")
    assert status == 0 and out.startswith("assumed: ")
    assert cli("run", "shop.toml", "--episodes", 2)[0] == 0


def test_check_gives_a_line_for_each_problem(cli):
    cli("new", "kirana", "shop")
    Path("shop/stock.csv").unlink()
    Path("shop/store_state.csv").unlink()
    status, out, err = cli("check", "shop")
    assert (status, out) == (2, "")
    assert [line[:7] for line in err.splitlines()] == ["error: "] * 2


def test_an_output_never_overwrites_the_task(cli):
    cli("new", "kirana", "shop")
    assert "is an input" in cli("compare", "shop", "--csv", "shop/stock.csv")[2]
    Path("shop/stock.csv").rename("shop/Stock.CSV")
    assert "is an input" in cli("compare", "shop", "--csv", "shop/Stock.CSV")[2]


def test_an_output_never_overwrites_a_replayed_export(cli):
    cli("new", "fashion", "shop")
    days = (date(2024, 1, 1) + timedelta(day) for day in range(200))
    Path("shop/trends.csv").write_text("Day,linen\n" + "".join(f"{day},50\n" for day in days))
    settings = Path("shop/scenario.toml")
    settings.write_text(settings.read_text().replace("[social]", '[social]\nreplay = "trends.csv"'))
    assert "is an input" in cli("compare", "shop", "--policies", "pass", "--csv", "shop/trends.csv")[2]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("rnu", "Did you mean 'run'?"),
        ("run --episodes many", "Invalid value for '--episodes'"),
        ("run --episode 3", "No such option"),
        ("run easy --episodes 0", "episodes must be"),
        ("run easy --threads 0", "--threads"),
        ("run easy --reward joy", "joy"),
        ("run kirna", "did you mean 'kirana'?"),
        ("run [/red]", "'[/red]' is neither"),
        ("run easy --policy trend", "unknown policy 'trend'"),
        ("run easy --policy cli_policies:crash", "did you mean 'crashes'?"),
        ("run easy --policy cli_policies:crashes", "line 10: RuntimeError: no [bold]idea[/nothing] at all"),
        ("run easy --policy cli_policies:negative", "order_quantity of env 0 (column 0) must be 0 or more"),
        # The smallest engine, since its rules are compiled before the policy fails.
        ("run examples.newsvendor:ENGINE --policy cli_policies:untypable", "attribute 'nonsense'"),
        ("compare easy --policies cli_policies:crashes --report no/r.html", "there is no folder no"),
        ("new kirana", "fashionsim new TASK PATH"),
        ("new easy cli_policies.py/shop.toml", "cli_policies.py/shop.toml: Not a directory"),
        ("new --from missing.csv shop.toml", "missing.csv"),
        ("check", "Missing argument"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(cli, args, message):
    status, out, err = cli(*args.split())
    (line,) = (line for line in err.splitlines() if "compiling kernels" not in line)
    assert (status, out) == (2, "")
    assert line.startswith("error: ") and message in line


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "fashionsim.evaluation.cluster", raising=False)
    status, _, err = cli("run", "easy", "--ray", "nonsense")
    assert (status, err) == (2, "error: this needs the ray package: pip install 'fashionsim[ray]'\n")


def test_every_command_has_help(cli):
    for name in COMMANDS:
        status, out, _ = cli(name, "--help")
        assert status == 0 and out.startswith(f"Usage: fashionsim {name}")


def test_the_command_starts_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "fashionsim", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == f"fashionsim {fashionsim.__version__}\n"
    assert "typer" in loaded and loaded.isdisjoint({"numba", "numpy", "plotly", "ray", "fastapi", "torch"})


def test_the_example_policies_agree_and_beat_passing(capsys):
    table = own_policy.main()
    assert "numpy - pass" in capsys.readouterr().out
    assert table.difference("numpy", "pass").metrics["profit"].low > 0
    assert table.difference("compiled", "numpy").metrics["profit"] == (0, 0, 0, 0)
