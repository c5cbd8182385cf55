"""Comparing over several shops, and over several training runs."""

import csv
import json
import pickle

import numpy as np
import pytest
from scipy import stats

import fashionsim
from fashionsim import InputError, compare
from fashionsim.cli import main
from fashionsim.evaluation import runners
from fashionsim.evaluation.compare import Comparison
from fashionsim.evaluation.results import Result, Shops
from fashionsim.evaluation.summary import verdict
from tests.training.small import any_policy, write_shop


def ordering(units):
    def daily(sim):
        return lambda obs, action: action.order_quantity[:, 0].fill(units)

    return daily


def bounds(figure):
    return figure.low, figure.high


def t_bounds(values):
    return tuple(stats.ttest_1samp(values, 0).confidence_interval())


def reach(values):
    return np.ptp(t_bounds(values)) / 2


def made_up(name, profits, shops=1):
    count = len(profits)
    dealt = Shops.round_robin([f"shop {at}" for at in range(shops)], count)
    return Result(
        "task", name, np.arange(count), {"steps": np.ones(count), "profit": profits}, 1, shops=dealt
    )


@pytest.fixture(scope="module")
def table():
    """Its episodes do not divide evenly among its shops."""
    policies = {"heuristic": "heuristic", "idle": "pass", "mine": [ordering(units) for units in (1, 2, 3)]}
    return compare("hard~0..4", policies, episodes=23, trace=True)


def shop_means(table, policy):
    """As (runs, shops), from the rows alone."""
    cells = {}
    for row in table:
        if row["policy"] == policy:
            cells.setdefault(row["run"], {}).setdefault(row["shop"], []).append(row["profit"])
    return np.array([[np.mean(profits) for profits in run.values()] for run in cells.values()])


def test_rows_name_their_shop_and_run(table, tmp_path):
    rows = list(table)
    assert len(table) == len(rows) == 5 * 23
    assert table.columns == (*compare("hard", "pass", 1).columns, "shop", "run")
    assert table[-2] == rows[-2]
    assert all(table[name].tolist() == [row[name] for row in rows] for name in table.columns)
    assert list(dict.fromkeys(table["run"])) == ["heuristic", "idle", "daily", "daily (2)", "daily (3)"]
    last = rows[-1]
    assert last["profit"] == compare(last["shop"], ordering(3), 1, last["seed"])[0]["profit"]
    table.to_csv(tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)) == rows
    assert compare("hard~3", "pass", 2)["shop"].tolist() == ["hard~3"] * 2


def test_intervals_come_from_the_shops(table):
    (heuristic,), (idle,) = shop_means(table, "heuristic"), shop_means(table, "idle")
    assert bounds(table.results["heuristic"].metrics["profit"]) == pytest.approx(t_bounds(heuristic))
    paired = tuple(stats.ttest_rel(heuristic, idle).confidence_interval())
    assert bounds(table.difference("heuristic", "idle").metrics["profit"]) == pytest.approx(paired)
    own = table.by_shop["hard~1"]
    profits = table["profit"][table["shop"] == "hard~1"].reshape(5, -1)
    gap = own.difference("heuristic", "idle").metrics["profit"]
    assert bounds(gap) == pytest.approx(t_bounds(profits[0] - profits[1]))


def test_a_groups_interval_adds_the_spread_between_its_runs(table):
    mine, heuristic = shop_means(table, "mine"), shop_means(table, "heuristic")
    assert min(reach(mine.mean(axis=0)), reach(mine.mean(axis=1))) > 1
    for figure, cells in [
        (table.results["mine"].metrics["profit"], mine),
        (table.difference("mine", "heuristic").metrics["profit"], mine - heuristic),
        (table.difference("heuristic", "mine").metrics["profit"], heuristic - mine),
    ]:
        whole = np.hypot(reach(cells.mean(axis=0)), reach(cells.mean(axis=1)))
        assert bounds(figure) == pytest.approx((cells.mean() - whole, cells.mean() + whole))
    assert table.results["mine"].steps == table["steps"][table["policy"] == "mine"].sum()


def test_json_text_and_report_go_shop_by_shop(table, tmp_path):
    found = json.loads(json.dumps(table.to_json(), allow_nan=False))
    mine, means = found["results"][2], shop_means(table, "mine")
    assert [(shop["shop"], shop["episodes"]) for shop in mine["shops"]][2:4] == [("hard~2", 5), ("hard~3", 4)]
    for key, axis in (("shops", 0), ("runs", 1)):
        assert [each["metrics"]["profit"]["mean"] for each in mine[key]] == pytest.approx(means.mean(axis))
    gaps = [shop["metrics"]["profit"]["mean"] for shop in found["differences"][0]["shops"]]
    assert gaps == pytest.approx((shop_means(table, "idle") - shop_means(table, "heuristic"))[0])
    table.to_html(tmp_path / "report.html")
    for text in repr(table), (tmp_path / "report.html").read_text("utf-8"):
        for part in (
            "23 episodes in 5 shops",
            "hard~4",
            "daily (3)",
            "mean of 3 training runs",
            "of 5 shops",
        ):
            assert part in text


@pytest.mark.parametrize(
    ("shops", "runs", "between_shops", "between_runs", "most"),
    [(8, 1, 1, 0, 0.975), (1, 3, 0, 1, 0.985), (6, 3, 1, 1, 1), (6, 2, 0.3, 1, 1)],
)
def test_intervals_hold_the_truth_95_times_in_100(shops, runs, between_shops, between_runs, most):
    dice, trials, held, held_by_episode = np.random.default_rng(0), 400, 0, 0
    for _ in range(trials):
        luck, edges = dice.normal(0, 9, 48), np.resize(dice.normal(2, between_shops, shops), 48)
        profits = luck + edges + dice.normal(0, between_runs, (runs, 1)) + dice.normal(0, 0.5, (runs, 48))
        method = Result.from_runs("method", [made_up(str(at), run, shops) for at, run in enumerate(profits)])
        table = Comparison([made_up("rule", luck, shops), method])
        low, high = bounds(table.difference("method", "rule").metrics["profit"])
        held += low < 2 < high
        gaps = (profits - luck).mean(axis=0)
        held_by_episode += abs(gaps.mean() - 2) < 2.01 * gaps.std(ddof=1) / 48**0.5
    assert 0.925 <= held / trials <= most  # 400 trials are good to about 0.02
    assert held_by_episode / trials < 0.75


def test_many_episodes_in_one_lucky_shop_or_run_make_no_winner():
    rule, lucky = np.zeros(300), np.resize([9.0, -1, -1], 300)
    assert "and wins" in verdict(Comparison([made_up("rule", rule), made_up("mine", lucky)]))
    by_shop = verdict(Comparison([made_up("rule", rule, 3), made_up("mine", lucky, 3)]))
    assert by_shop.startswith("No clear winner") and "ahead in 1 of 3 shops" in by_shop
    runs = [made_up(str(at), rule + edge) for at, edge in enumerate(lucky[:3])]
    assert verdict(Comparison([made_up("rule", rule), Result.from_runs("mine", runs)])).startswith("No clear")
    with pytest.raises(InputError, match="in the same shops"):
        Comparison([made_up("rule", rule, 2), made_up("mine", lucky, 3)])


def test_a_shop_that_is_listed_twice_counts_once_and_namesakes_are_told_apart():
    other = fashionsim.vary("hard", 2).model_copy(update={"name": "hard~1"})
    table = compare(["hard~1", "hard~0..1", other], "pass", episodes=4)
    assert table["shop"].tolist() == ["hard~1", "hard~0", "hard~1", "hard~1 (2)"]
    assert table.results["pass"].metrics["profit"].mean == pytest.approx(
        table["profit"][[0, 2, 1, 1, 3, 3]].mean()
    )
    assert compare("hard~0..4", ["pass", "heuristic"], episodes=3).warnings == [
        "Warning: only 3 of the 5 shops had a turn: play at least 5 episodes."
    ]


def test_tasks_of_different_shapes_play_as_each_would_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(runners, "_MAX_ENVS", 5)
    shops = ["easy", "hard~1", "kirana", write_shop(tmp_path / "<shop>")]
    table = compare(shops, ["heuristic", ordering(1)], episodes=11, seed=0, trace=True)
    assert table["shop"][:5].tolist() == ["easy", "hard~1", "kirana", "<shop>", "easy"]
    for row in table:
        policy = ordering(1) if row["policy"] == "daily" else row["policy"]
        alone = compare(shops[row["seed"] % 4], policy, 1, row["seed"])[0]
        assert [row[name] for name in ("steps", *table.metric_names)] == [
            alone[name] for name in ("steps", *table.metric_names)
        ]
    stock = table.results["heuristic"].traces["stock"][4]
    alone = compare("easy", "heuristic", 1, 4, trace=True).results["heuristic"].traces["stock"][0]
    assert np.array_equal(stock, np.pad(alone, (0, len(stock) - len(alone)), "edge"))
    table.to_html(tmp_path / "report.html")
    assert "<shop>" not in (tmp_path / "report.html").read_text("utf-8")

    sent = pickle.loads(pickle.dumps(runners.open_runner(shops, 1)))  # as to a cluster
    played = sent.play("heuristic", "heuristic", runners.Shard(range(6, 9), 0, False))
    assert np.array_equal(played.figures["profit"], table["profit"][6:9])


def test_audits_share_a_call():
    table = compare(["product_listing_qa", "seo_collection_optimization"], "pass", episodes=2)
    assert (table.headline, len(table.by_shop)) == ("score", 2)


def test_varied_histories_say_that_the_luck_of_sales_is_left_out(table, tmp_path):
    histories = compare(f"{write_shop(tmp_path / 'shop')}~0..1", ["pass"], episodes=2)
    assert "the intervals leave out their luck" in repr(histories)
    assert "leave out" not in repr(table)


def test_a_group_on_a_history_widens_the_interval_from_its_products(tmp_path):
    shop, runs = write_shop(tmp_path / "shop"), ["cover:2", "cover:4", "cover:9"]
    table = compare(shop, {"rule": "heuristic", "covers": runs}, trace=True)
    alone, group = compare(shop, runs), table.results["covers"]
    assert group.products["profit"] == pytest.approx(
        np.mean([r.products["profit"] for r in alone.results.values()], 0)
    )
    by_products = group.estimate(group.figures["profit"], group.resampled["profit"])
    whole = np.hypot(by_products.high - by_products.mean, reach(alone["profit"]))
    assert group.metrics["profit"].high == pytest.approx(alone["profit"].mean() + whole)
    table.to_html(tmp_path / "report.html")
    assert "Training runs" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("task", "policies", "cause"),
    [
        ([], "pass", "at least one task"),
        (["easy", "product_listing_qa"], "pass", "easy by its profit and product_listing_qa by its score"),
        (["fashion", "easy"], "trend", "easy: unknown policy 'trend'"),
        (["easy", "hard", "nowhere"], "pass", "'nowhere' is neither"),
        ("easy", {"mine": []}, "group 'mine' has no policies"),
        ("easy", {"mine": ["pass", "pass"]}, "group 'mine' has 'pass' twice"),
        ("easy", {"mine": ["pas", "heuristc"]}, "'pas'.*\n.*'heuristc'"),
        ("easy", [["pass", "heuristic"]], "needs a name"),
    ],
)
def test_mistakes_are_named(task, policies, cause):
    with pytest.raises(InputError, match=cause):
        compare(task, policies, episodes=2)


def test_the_command_takes_several_tasks_and_groups(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = ["run0.json", "run1.json"]
    for at, file in enumerate(files):
        any_policy("easy", bias=at / 4).save(file)
    command = ["compare", "easy", "hard~0..1", "--policies", "heuristic", "--episodes", "6", "--group"]
    assert main([*command, "mine=run*.json", "--json"]) == 0
    table = compare(["easy", "hard~0..1"], {"heuristic": "heuristic", "mine": files}, 6)
    assert json.loads(capsys.readouterr().out)["differences"] == table.to_json()["differences"]
    for words, cause in [
        (["run0.json"], "--group takes NAME=A,B,C"),
        (["mine=none*.json"], "no file matches"),
        (["heuristic=run*.json"], "listed twice"),
        (["mine=run*.json", "--csv", "run1.json"], "run1.json"),
    ]:
        assert main([*command, *words]) == 2
        assert cause in capsys.readouterr().err
    assert main(["run", "easy~0..1", "--episodes", "4"]) == 0
    assert "easy~1" in capsys.readouterr().out
