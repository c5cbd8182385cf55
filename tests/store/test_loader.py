import os
import shutil
import time

import pytest

from fashionsim.core import loading
from fashionsim.core.errors import InputError
from fashionsim.store import loader
from fashionsim.store.checks import scenario_warnings
from fashionsim.store.loader import load_scenario, scenario_folder, scenario_stamp


def copy(task, tmp_path):
    return shutil.copytree(scenario_folder(task), tmp_path / task)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_kirana_is_as_published():
    store = load_scenario("kirana")
    assert (len(store.stock), len(store.market), len(store.upgrades)) == (30, 100, 15)
    assert sum(row.stock_value_inr for row in store.stock) == 237_192
    assert scenario_warnings(store) == []


def test_a_folder_saved_by_a_spreadsheet_loads_alike(tmp_path):
    folder = copy("kirana", tmp_path)
    for path in folder.iterdir():
        text = path.read_text()
        text = "My shop\n\n" + text.replace(",", ";") if path.name == "stock.csv" else text
        path.write_text(text, encoding="utf-16", newline="\r\n")
    assert load_scenario(folder) == load_scenario("kirana")


def test_problems_in_several_files_come_at_once(tmp_path):
    folder = copy("kirana", tmp_path)
    edit(folder / "stock.csv", "Rice,kg,52", "Rice,kg,0")
    edit(folder / "marketing_actions.csv", "\n2,", "\n1,")
    edit(folder / "pending_orders.csv", "\n", "\n7,Mlk,5,Seller A,29,2,,\n")
    edit(folder / "scenario.toml", "horizon_days", "horizon_day")
    with pytest.raises(InputError) as caught:
        load_scenario(folder)
    assert len(caught.value.problems) == 4
    for expected in (
        "stock.csv, row 2, column buying_price_inr: must be at least",
        "marketing_actions.csv, row 3, column action_id: 1 is already on row 2",
        "did you mean 'Milk'",
        "key horizon_day: is unknown (did you mean 'horizon_days'",
    ):
        assert expected in str(caught.value)


@pytest.mark.parametrize("source", [str, load_scenario])
@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"horizon_days": 31}, "multiple of commit_days"),
        ({"lookahead_days": 2}, "at least commit_days"),
        ({"new_item_markup": float("nan")}, "keyword new_item_markup"),
        ({"reward": "forecast"}, "reveal future demand"),
        ({"rules": "classic"}, "needs rules"),
        ({"margin_weight": 0.5}, "would sell at any price"),
        ({"social": {"retention": 1}}, "social.retention"),
        ({"social": {"lag_day": 1}}, "did you mean 'lag_days'"),
        ({"social": {"elasticity": 2, "viral_size": 1000, "posts_per_day": 1e6}}, "posts a day"),
    ],
)
def test_keywords_are_checked(source, keywords, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario(source("fashion"), **keywords)


def test_categories_spelled_almost_alike_get_a_warning(tmp_path):
    folder = copy("fashion", tmp_path)
    edit(folder / "market_offers.csv", ",Denim,", ",denim,")
    assert scenario_warnings(load_scenario(folder)) == [
        "market_offers.csv: categories 'denim' and 'Denim' are two separate topics"
    ]


def test_the_stamp_follows_content_with_the_replay_file(tmp_path):
    folder = copy("fashion", tmp_path)
    edit(folder / "scenario.toml", "[social]", '[social]\nreplay = "trend.csv"')
    (folder / "trend.csv").write_text("1")
    first = scenario_stamp(folder)
    (folder / "trend.csv").write_text("2")
    assert scenario_stamp(folder) != first
    (folder / "trend.csv").write_text("1")
    assert scenario_stamp(folder) == first


def test_the_stamp_sees_an_edit_to_an_old_file_that_keeps_its_size_and_date(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_CLOCK_RESOLUTION", 0.05)
    folder = shutil.copytree(scenario_folder("kirana"), tmp_path / "shop")
    time.sleep(0.06)
    first, found = scenario_stamp(folder), (folder / "stock.csv").stat()
    edit(folder / "stock.csv", "Rice,kg,52", "Rice,kg,53")
    os.utime(folder / "stock.csv", ns=(found.st_atime_ns, found.st_mtime_ns))
    time.sleep(0.06)
    assert scenario_stamp(folder) != first


def test_a_folder_that_changes_during_a_load_is_read_again(tmp_path, monkeypatch):
    folder, read_tables = copy("kirana", tmp_path), loader._read_tables

    def overtaken(*args):
        tables = read_tables(*args)
        monkeypatch.setattr(loader, "_read_tables", read_tables)
        edit(folder / "stock.csv", "Rice,kg,", "Rice,sack,")
        return tables

    monkeypatch.setattr(loader, "_read_tables", overtaken)
    assert "sack" in {row.unit for row in load_scenario(folder).stock}
