import dataclasses
import hashlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import fashionsim
from fashionsim import InputError, compare, describe, make_batch, vary
from fashionsim.agent import play, replay
from fashionsim.cli import main
from fashionsim.core import tasks
from fashionsim.store.loader import load_scenario, scenario_folder
from tests.training.small import day, write_shop


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(task, **settings):
    return list(compare(task, ["heuristic"], episodes=2, **settings))


def figures(shop):
    """Every number that a variation may move, with the costs first."""
    if shop.environment == "history":
        return np.array([shop.products.cost, shop.products.holding_cost, shop.products.lead_time])
    if shop.environment == "store":
        names = ("buying_price_inr", "selling_price_inr", "demand_score", "quantity_on_hand")
        return np.array([[getattr(row, name) for row in shop.stock] for name in names])
    names = ("cost", "holding_cost", "demand_luxury", "demand_budget", "stock")
    return np.array([[getattr(product, name) for product in shop.products] for name in names])


@pytest.mark.parametrize(
    ("task", "digest"),
    [("fashion-v0", "124d8cdc11013f0b"), ("expert", "2a5c706d1dd97b9e"), ("drugstore", "7859ce3771cefe6b")],
)
def test_the_default_strength_gives_the_shops_of_the_first_release(task, digest):
    content = hashlib.sha256()
    for shop in tasks.members(f"{task}~0..11"):
        if shop.environment == "history":
            terms = shop.products.cost, shop.products.holding_cost, shop.products.lead_time
            content.update(b"".join([shop.name.encode(), *terms]))
        else:
            written = shop.model_dump_json(include={"name", "stock", "market", "products"})
            content.update(written.replace("fashion-v0", "fashion").encode())
    assert content.hexdigest()[:16] == digest


@pytest.mark.parametrize("task", ["fashion", "hard", "drugstore"])
def test_strength_scales_how_far_a_seed_moves_each_cost(task):
    still, usual, half, most = (vary(task, 3, strength) for strength in (0, 1, 0.5, 4))
    assert rows(still) == rows(task)
    moved = [figures(shop)[0] / figures(still)[0] - 1 for shop in (usual, half, most)]
    assert 0.05 < abs(moved[0]).max() <= 0.2001
    assert moved[1:] == [pytest.approx(moved[0] * times, abs=5e-3) for times in (0.5, 4)]
    assert figures(most).min() >= 0
    assert [shop.name for shop in (usual, half, most)] == [f"{task}~3", f"{task}~3@0.5", f"{task}~3@4"]
    for shop in (usual, half, vary(task, 3, 1e-7), vary(half, 2, 1 / 3)):
        assert np.array_equal(figures(tasks.resolve(shop.name)[1]), figures(shop))


def test_a_name_plays_wherever_a_task_does():
    shop = vary("hard", 3)
    opening = fashionsim.make(shop).reset(seed=1)
    assert fashionsim.make("hard~3").reset(seed=1) == opening != fashionsim.make("hard").reset(seed=1)
    assert fashionsim.MultiChannelRetailEnv("hard~3").reset(seed=1) == opening
    assert fashionsim.StoreEnvironment("kirana~3").task.name == "kirana~3"
    assert fashionsim.HistoryEnvironment("drugstore~3").task.name == "drugstore~3"
    tools = fashionsim.ToolEnvironment("hard")
    assert tools.reset(task="hard~3", seed=1) == fashionsim.ToolEnvironment(shop).reset(seed=1)
    named = gymnasium.make("fashionsim/hard-v0", task="hard~3")
    assert np.array_equal(named.reset(seed=1)[0], fashionsim.GymEnv(shop).reset(seed=1)[0])

    sim = make_batch("hard~3", 2, seed=5)
    obs = sim.reset()
    sim.snapshot().save("saved.npz")
    snapshot = fashionsim.Snapshot.load("saved.npz")
    reopened = make_batch(snapshot.tasks, 2)
    reopened.restore(snapshot)
    assert np.array_equal(reopened.current_obs(), obs)

    report = play("easy~3@2", "heuristic", baselines=["pass"])
    assert replay(*report.transcripts)["profit"] == compare(vary("easy", 3, 2), "heuristic", 1)[0]["profit"]


def test_a_set_is_the_list_of_its_shops():
    listed = ["hard", *(vary("hard", seed, 2) for seed in (4, 5, 6))]
    assert np.array_equal(make_batch(["hard", "hard~4..6@2"], 8).reset(), make_batch(listed, 8).reset())
    envs = gymnasium.make_vec("fashionsim/hard-v0", 3, task="hard~4..6@2")
    assert np.array_equal(envs.reset(seed=0)[0], fashionsim.make_vec(listed[1:], 3).reset(seed=0)[0])
    trained = fashionsim.train("easy~0..1", generations=1, lessons=2, test=False)
    assert trained.policy.trained.tasks == ("easy~0", "easy~1")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hard~", "names no varied shop: write hard~3"),
        ("hard~-1", "names no varied shop"),
        ("hard~3@nan", "names no varied shop"),
        ("hard~" + "9" * 50, "names no varied shop"),
        ("hard~" + "9" * 5000, "neither a bundled task nor a path"),
        ("hard" + "~1" * 3000, "neither a bundled task nor a path"),
        (f"hard~{2**63}", "the seed in hard~9.* must be a whole number"),
        ("hard~3@4.5", "the strength in hard~3@4.5 must be a number from 0 to 4"),
        ("hard~5..2", "empty set"),
        ("hard~0..1024", "has 1,025 shops, and a set may have 1,024"),
        ("hard~2..5@2", "is a set of shops, and this takes one, such as hard~2@2"),
        ("hard~0..3~1", "is a set of shops"),
        ("hrad~3", "neither a bundled task nor a path.*did you mean 'hard'"),
        ("~3", "neither a bundled task nor a path"),
        ("full_store_audit~3", "the audit engine cannot vary its tasks"),
    ],
    ids=lambda text: text[:20],
)
def test_wrong_names(name, cause):
    with pytest.raises(InputError, match=cause):
        fashionsim.make(name)


@pytest.mark.parametrize("strength", [-0.1, 5, float("nan"), True, "1", None])
def test_wrong_strengths(strength):
    with pytest.raises(InputError, match="strength must be a number from 0 to 4"):
        vary("easy", 1, strength)


def test_a_path_that_exists_is_no_variation_and_can_be_varied():
    Path("PROGRA~1").mkdir()
    fashionsim.copy_task("easy", "PROGRA~1/my~shop.toml")
    for kind in (str, Path):
        assert rows(kind("PROGRA~1/my~shop.toml~3")) == rows("easy~3")
    with pytest.raises(InputError, match="neither a bundled task nor a path"):
        describe("PROGRA~1/other.toml")

    shutil.copytree(scenario_folder("kirana"), "hard~1")
    assert describe("hard~1").environment == "store"
    assert tasks.members("hard~0..1")[1] == vary("hard", 1)


def test_an_engine_may_vary_its_tasks_at_one_strength(monkeypatch):
    def vary_stall(task, seed):
        return SimpleNamespace(environment="stall", seed=seed)

    family = SimpleNamespace(vary=vary_stall, describe=lambda task: task.seed)
    monkeypatch.setitem(
        fashionsim.core.engines._registered, "stall", fashionsim.Engine("stall", family, {"stall": "v0"})
    )
    assert describe("stall~7") == 7
    with pytest.raises(InputError, match="the stall engine varies its tasks at one strength"):
        describe("stall~7@2")


def test_a_kit_engine_is_varied_by_name():
    bakery = f"{Path(__file__).parents[1] / 'kit' / 'bakery.py'}:ENGINE"
    shop, named = vary(bakery, 3, 2), tasks.resolve(f"{bakery}~3@2")[1]
    assert all(map(np.array_equal, shop.params, named.params))
    assert not all(map(np.array_equal, shop.params, vary(bakery, 3).params))


@pytest.mark.parametrize(
    ("name", "path"), [("kirana~3@4", "shop"), ("hard~3@4", "shop.toml"), ("drugstore~3", "shop")]
)
def test_new_writes_a_varied_shop_that_plays_the_same(name, path):
    assert main(["new", name, path]) == 0
    assert rows(path) == rows(name)


def test_a_written_store_keeps_its_text_its_orders_and_its_trend_export():
    home = shutil.copytree(scenario_folder("fashion"), Path("home"), copy_function=shutil.copyfile)
    for file in ("stock.csv", "market_offers.csv"):
        text = (home / file).read_text("utf-8").replace("Block Print Kurta", '"=1+1; ""new"""')
        (home / file).write_text(text.replace("Indigo Wrap Skirt", "'007"), "utf-8")
    with (home / "pending_orders.csv").open("a") as file:
        file.write("007,'007,1.125,Seller A,0.0123456789012,2,,\n")
    weeks = "".join(f"{day(7 * week)},{1 + week}\n" for week in range(20))
    Path("denim.csv").write_text(f"Week,denim: (India)\n{weeks}")
    shop = vary(load_scenario(home, social={"replay": "denim.csv"}), 3)

    fashionsim.copy_task(shop, "shop")
    Path("denim.csv").unlink()
    written = load_scenario("shop")
    assert written.replay.curves == shop.replay.curves
    apart = {"name": True, "settings": {"social": {"replay"}}}
    assert written.model_dump(exclude=apart) == shop.model_dump(exclude=apart)
    assert '" =1+1' in Path("shop/stock.csv").read_text("utf-8")


def test_a_written_history_keeps_its_test_and_its_unstocked_products():
    home = write_shop(Path("home"), products=3)
    (home / "scenario.toml").write_text('period = "week"\nlead_time = 10\n')
    (home / "products.csv").write_text(
        f"product,price,cost,stocked,launched,like,name\np0,3,2,,,,-x\np1,,,no,,,\np2,4,0,,{day(9)},p0,\n"
    )
    shop = vary(vary(home, 1), 2, 4)
    fashionsim.copy_task(shop, "shop")
    assert rows("shop") == rows(shop)
    assert rows("shop", split="train") == rows(shop, split="train")
    assert fashionsim.advise("home~1").to_json() == fashionsim.advise(vary(home, 1)).to_json()

    with pytest.raises(InputError, match="only in memory"):
        fashionsim.copy_task(dataclasses.replace(shop, varied_from=None), "other")
    write_shop(home, products=4)
    with pytest.raises(InputError, match="has other products"):
        fashionsim.copy_task(shop, "other")
    assert not Path("other").exists()


def test_commands_take_names_and_spare_the_files_behind_them(capsys):
    fashionsim.copy_task("easy", "shop.toml")
    assert main(["check", "shop.toml~0..1"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["shop~0", "shop~1"]
    for words, cause in [
        (["compare", "shop.toml~0..1", "--csv", "shop.toml"], "shop.toml"),
        (["new", "easy~0..1", "other.toml"], "is a set of shops"),
        (["agent", "easy~0..1", "--policy", "heuristic"], "is a set of shops"),
    ]:
        assert main(words) == 2
        assert cause in capsys.readouterr().err
    assert rows("shop.toml") == rows("easy")
