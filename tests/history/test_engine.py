"""The history as a batch and under `compare`. Its rules have tests of their own."""

import json
import pickle

import numpy as np
import pytest

import fashionsim
from fashionsim import InputError, Snapshot, make_batch
from fashionsim.cli import main
from fashionsim.evaluation.statistics import estimate_by_resampling, resample

SHOPS = ["supermarket", "drugstore"]


def write_shop(folder, days=40, products=3, settings="lead_time = 2", price=5):
    dates = np.datetime64("2024-01-01") + np.arange(days)
    sold = np.random.default_rng(0).poisson(4, (days, products))
    folder.mkdir(exist_ok=True)
    sales = (f"{dates[day]},p{at},{units}\n" for (day, at), units in np.ndenumerate(sold))
    (folder / "sales.csv").write_text("date,product,units\n" + "".join(sales))
    (folder / "products.csv").write_text(
        "product,price,cost\n" + "".join(f"p{at},{price},3\n" for at in range(products))
    )
    (folder / "scenario.toml").write_text(settings)
    return folder


@pytest.mark.parametrize("shop", SHOPS)
def test_the_heuristic_beats_every_cover_on_training_episodes(shop):
    sim = make_batch(shop, 64)

    def profit(policy):
        sim.begin(10_000)  # not the seeds that it was tuned on
        return sim.rollout(policy)["profit"].mean()

    covers = [profit(f"cover:{days}") for days in (*np.arange(1, 8, 0.5), *range(8, 120, 2))]
    assert 0 < np.argmax(covers) < len(covers) - 1
    assert profit("heuristic") > max(covers)


def test_one_episode_of_many_products_is_shared_between_threads_and_comes_out_the_same(tmp_path):
    shop = write_shop(tmp_path, days=30, products=700, settings="lead_time = 2\nlead_spread = 1")
    alone, shared = (make_batch(shop, split="test", threads=threads) for threads in (1, 3))
    assert shared.threads == 3
    for sim in (alone, shared):
        sim.reset()
        sim.step({"order_quantity": np.full((1, 700), 5)})
        sim.rollout("heuristic")
    assert (alone.current_obs() == shared.current_obs()).all()
    assert alone.totals() == shared.totals()


def test_envs_and_forks_share_one_history_and_training_holds_nothing_of_the_test():
    few, many = make_batch("supermarket", 1), make_batch("supermarket", 50)
    assert sum(array.nbytes for array in few.kernel_params) == sum(
        array.nbytes for array in many.kernel_params
    )
    many.reset()
    assert many.fork([0, 1]).kernel_params.demand is many.kernel_params.demand
    terms = many.kernel_params.settings[0]
    assert terms["first_row"] + many.kernel_params.demand.shape[1] == many.scenarios[0].test_start


def test_a_batch_unpickled_from_read_only_buffers_still_finds_its_bounds():
    sim, buffers = make_batch("drugstore", 2), []
    sim.reset()
    pickled = pickle.dumps(sim, 5, buffer_callback=buffers.append)
    copy = pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert copy.rollout("heuristic")["bound"].tolist() == sim.rollout("heuristic")["bound"].tolist()


def test_the_calendar_is_the_real_one(tmp_path):
    sim = make_batch(write_shop(tmp_path, days=800, products=1), split="test", test_from="2024-01-02")
    seen = [sim.split(sim.reset()[0]), *(sim.split(sim.step({})[0][0]) for _ in range(790))]
    dates = [sim.scenarios[0].date_of(1 + step) for step in range(len(seen))]
    assert [(each.weekday, each.day_of_year) for each in seen] == [
        (day.weekday(), day.timetuple().tm_yday) for day in dates
    ]


def test_seasonal_signals_show_last_years_rush_and_the_busy_weekday(tmp_path):
    dates = np.datetime64("2023-01-02") + np.arange(420)
    sold = np.where(np.arange(420) % 7 == 5, 400, 100) * np.where(
        (np.arange(420) >= 40) & (np.arange(420) < 54), 3, 1
    )
    write_shop(tmp_path, products=1)
    (tmp_path / "sales.csv").write_text(
        "date,product,units\n" + "".join(f"{d},p0,{n}\n" for d, n in zip(dates, sold, strict=True))
    )
    sim = make_batch(tmp_path, split="test", test_from=str(dates[364 + 40]))
    seen = sim.split(sim.reset()[0])
    assert [seen.shop_season, seen.product_season[0], seen.category_season[0]] == pytest.approx(
        [3] * 3, rel=0.01
    )
    assert (seen.weekday, seen.shop_weekdays.argmax()) == (5, 0)
    assert seen.shop_weekdays[0] == pytest.approx(2.8, rel=0.01)
    assert seen.product_weekday[0] == pytest.approx(0.7, rel=0.01)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("cover", "should be cover:N"),
        ("cover:week", "should be cover:N"),
        ("cover:-1", "should be cover:N"),
        ("minmax:7", "should be minmax:A:B"),
        ("minmax:21:7", "try minmax:7:21"),
        ("covr:7", "did you mean 'cover:N'"),
        ("current", "unknown policy"),
        ("planner", "unknown policy"),
    ],
)
def test_a_wrong_rule_is_named_before_anything_plays(policy, cause):
    with pytest.raises(InputError, match=cause):
        fashionsim.compare("drugstore", ["heuristic", policy])


def test_a_snapshot_that_points_outside_the_history_is_refused():
    sim = make_batch("drugstore", 2)
    sim.reset()
    for array, field, value in (("diary", "start", 10**6), ("diary", "start", -1), ("clock", "step", 91)):
        saved = sim.snapshot()
        saved.arrays[array][field][1] = value
        with pytest.raises(InputError, match="damaged"):
            sim.restore(Snapshot(saved.environment, saved.tasks, saved.digest, saved.arrays))


class TestCompare:
    def test_it_plays_the_test_period_once_and_says_which_rule_earns_more(self, capsys):
        assert main(["compare", "supermarket", "--policies", "cover:14,heuristic"]) == 0
        opening, heading, *rest = capsys.readouterr().out.split("\n\n")
        assert opening.startswith("heuristic made")
        assert "wins" in opening
        assert heading == "supermarket: the sales of 2017-10-16 to 2017-12-31"
        assert "resampling products" in rest[0]

    def test_the_split_is_the_test_unless_the_caller_or_the_folder_chooses(self, tmp_path):
        def steps(**settings):
            return fashionsim.compare(tmp_path, ["pass"], 1, **settings)["steps"][0]

        write_shop(tmp_path, days=100, settings="lead_time = 2\nhorizon = 9")
        assert (steps(), steps(split="train"), fashionsim.make(tmp_path).task.max_steps) == (20, 9, 9)
        (tmp_path / "scenario.toml").write_text("horizon = 9\nsplit = 'train'")
        assert steps() == 9

    def test_intervals_come_from_products_however_many_episodes_are_played(self):
        once, often = (
            fashionsim.compare("drugstore", ["cover:21", "heuristic"], count) for count in (None, 5)
        )
        assert len(once.seeds) == 1
        gap = once.difference("heuristic", "cover:21").metrics["profit"]
        assert gap == pytest.approx(often.difference("heuristic", "cover:21").metrics["profit"])
        by_product = (
            once.results["heuristic"].products["profit"] - once.results["cover:21"].products["profit"]
        )
        assert gap.mean == pytest.approx(by_product.sum())
        assert gap.stderr == pytest.approx(by_product.std(ddof=1) * np.sqrt(200), rel=0.05)

    def test_resampling_many_products_in_groups_gives_the_same_spread(self):
        values = np.random.default_rng(0).normal(3, 2, 20_000)
        found = estimate_by_resampling(values.sum(), resample({"profit": values})["profit"], len(values))
        assert found.stderr == pytest.approx(2 * np.sqrt(len(values)), rel=0.1)

    def test_a_share_of_no_bound_is_null(self, tmp_path, capsys):
        assert (
            main(["compare", str(write_shop(tmp_path, price=1)), "--policies", "pass,cover:3", "--json"]) == 0
        )
        printed = json.loads(capsys.readouterr().out)
        assert printed["results"][0]["metrics"]["share_of_bound"] == {"mean": None, "stderr": None}
        assert printed["differences"][0]["metrics"]["share_of_bound"]["mean"] is None

    def test_a_short_history_names_no_winner(self, tmp_path):
        text = repr(fashionsim.compare(write_shop(tmp_path, days=34, settings=""), ["pass", "heuristic"]))
        assert text.startswith("The history is too short to name a winner")
        assert "40 days of sales would do" in text
        assert " unclear\n" in text

    def test_one_file_of_the_folder_points_to_the_folder(self, tmp_path):
        with pytest.raises(InputError, match="give its folder"):
            fashionsim.make(write_shop(tmp_path) / "sales.csv")


def test_a_launched_product_that_was_never_in_stock_is_still_forecast_from_its_like(tmp_path):
    days = np.datetime64("2020-01-01") + np.arange(60)
    rows = [f"{day},old,10,true" for day in days]
    rows += [f"{day},new,{10 * (at > 52)},{at > 52}" for at, day in enumerate(days) if at >= 45]
    (tmp_path / "sales.csv").write_text("\n".join(["date,product,units,in_stock", *rows]))
    (tmp_path / "products.csv").write_text(
        f"product,price,cost,launched,like\nold,2,1,,\nnew,2,1,{days[45]},old"
    )
    (tmp_path / "scenario.toml").write_text(f"test_from = {days[50]}\nlead_time = 1")
    sim = make_batch(tmp_path, split="test")
    assert sim.split(sim.reset()).pace.tolist() == [[10, 10]]


def test_json_on_a_short_history_comes_with_the_warning(tmp_path, capsys):
    main(["compare", str(write_shop(tmp_path, settings="lead_time = 14")), "--json"])
    printed = capsys.readouterr()
    assert json.loads(printed.out)
    assert "too short" in printed.err
