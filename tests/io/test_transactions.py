"""A shop's folder stays whole through kills, edits, other commands and its own growth."""

import contextlib
import csv
import datetime
import hashlib
import itertools
import json
import os
import shutil
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import pytest

import fashionsim
from fashionsim.cli import main
from fashionsim.core.errors import InputError
from fashionsim.history import limits, loader
from fashionsim.history.loader import load_scenario
from fashionsim.importing import update
from fashionsim.importing.create import create_shop
from fashionsim.importing.request import Request
from fashionsim.importing.update import update_shop
from fashionsim.io import transactions
from fashionsim.io.saving import copy_file, write_text
from fashionsim.ordering.advise import this_morning

SHOP, FIRST = Path("shop"), datetime.date(2024, 3, 1)
MUTATIONS = ("mkdir", "replace", "link", "unlink", "rmdir")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # a kill loses nothing that was written


def week(number, skus="ab", counted=None):
    sales, stock = Path(f"sales{number}.csv"), Path(f"stock{number}.csv")
    days = [FIRST + datetime.timedelta(7 * number + day) for day in range(7)]
    sales.write_text("date,sku,qty,price\n" + "".join(f"{day},{sku},1,5\n" for day in days for sku in skus))
    stock.write_text("sku,stock\n" + "".join(f"{sku},{500 + number}\n" for sku in counted or skus))
    return Request(sales=[sales], products=[stock])


def files(folder=SHOP):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).glob("*")}


def restore(state):
    shutil.rmtree(SHOP, ignore_errors=True)
    if state is not None:
        SHOP.mkdir()
        for name, content in state.items():
            (SHOP / name).write_bytes(content)


def killed(action, step):
    """Run `action` in a child that dies before its `step`th change to the disk. False if it ends first."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        status, steps = 1, itertools.count()

        def dying(call):
            def mutate(*args, **keywords):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*args, **keywords)

            return mutate

        try:
            for name in MUTATIONS:
                setattr(os, name, dying(getattr(os, name)))
            action()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


def kills(action, start):
    for step in itertools.count():
        restore(start)
        if not killed(action, step):
            assert step > 5
            return
        yield step


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("states")):
        create_shop(SHOP, week(0))
        before = files()
        update_shop(SHOP, week(1, "abc"))
        return before, files()


@pytest.fixture
def change(states):
    """The folder before and after an update with a new product, and the commit that makes that change."""
    before, after = states

    def commit():
        with transactions.changing(SHOP, last="imported.json") as drafts:
            for name in (name for name in after if after[name] != before[name]):
                (drafts / name).write_bytes(after[name])

    return before, after, commit


def stop_at(name, monkeypatch, action):
    """Leave the folder as a kill does that comes just before `name` arrives."""
    replace = Path.replace

    def copying(path, target):
        if target == SHOP / name:
            shutil.copytree(SHOP, "stopped")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying)
        action()
    shutil.rmtree(SHOP)
    Path("stopped").rename(SHOP)


def append(name, text):
    with (SHOP / name).open("a") as file:
        file.write(text)
    return (SHOP / name).read_bytes()


def test_a_kill_at_any_step_gives_the_old_files_or_the_new(change):
    before, after, commit = change
    outcomes = set()
    for _ in kills(commit, before):
        products = load_scenario(SHOP, split="test").products.ids
        assert (files(), products) in ((before, ("a", "b")), (after, ("a", "b", "c")))
        outcomes.add(products)
    assert len(outcomes) == 2


def test_a_kill_at_any_step_of_a_recovery_is_recovered(change, monkeypatch):
    before, _, commit = change
    for step in itertools.count():
        restore(before)
        stop_at("imported.json", monkeypatch, commit)
        was_killed = killed(lambda: transactions.recover(SHOP), step)
        transactions.recover(SHOP)
        assert files() == before
        if not was_killed:
            break
    assert step > 5


@pytest.mark.parametrize("name", ["products.csv", "sales.csv", "stock.csv"])
def test_an_edit_after_a_kill_is_kept_with_the_files_that_it_was_made_for(change, name):
    before, after, commit = change
    for _ in kills(commit, before):
        seen = before if (SHOP / name).read_bytes() == before[name] else after
        edited = append(name, "\n")
        transactions.recover(SHOP)
        assert files() == seen | {name: edited}


def test_a_file_that_was_renamed_after_a_kill_counts_as_edited(change, monkeypatch):
    before, after, commit = change
    restore(before)
    stop_at("stock.csv", monkeypatch, commit)
    (SHOP / "sales.csv").rename("elsewhere.csv")
    transactions.recover(SHOP)
    assert files() | {"sales.csv": after["sales.csv"]} == after


@pytest.mark.parametrize("name", ["products.csv", "sales.csv", "stock.csv", "imported.json"])
def test_an_update_that_was_killed_can_be_run_again(change, name, monkeypatch):
    before, after, _ = change
    restore(before)
    stop_at(name, monkeypatch, lambda: update_shop(SHOP, week(1, "abc")))
    update_shop(SHOP, week(1, "abc"))
    assert files() == after


def test_edits_on_both_sides_of_a_kill_are_kept_and_a_rerun_adds_the_rest(change, monkeypatch):
    before, _, _ = change
    restore(before)
    stop_at("sales.csv", monkeypatch, lambda: update_shop(SHOP, week(1, "abc")))
    append("products.csv", "mine,,,,9,4\n"), append("sales.csv", "2024-03-01,a,10,5\n")
    with pytest.warns(UserWarning, match="sales.csv has been edited"):
        update_shop(SHOP, week(1, "abc"))
    shop = load_scenario(SHOP, split="test")
    assert dict(zip(shop.products.ids, shop.sales.sum(0), strict=True)) == {
        "a": 24,
        "b": 14,
        "c": 7,
        "mine": 0,
    }


@pytest.mark.parametrize("command", ["check shop", "new shop copy", "new shop~1 copy"])
def test_any_command_recovers(change, command, monkeypatch):
    before, _, commit = change
    restore(before)
    stop_at("stock.csv", monkeypatch, commit)
    assert main(command.split()) == 0
    assert files() == before


@pytest.mark.parametrize(("task", "start"), [("kirana", None), ("source", {}), ("source~1", None)])
def test_a_new_copy_that_is_killed_at_any_step_is_whole_or_can_be_made_again(states, task, start):
    restore(states[0])
    SHOP.rename("source")
    fashionsim.copy_task(task, "expected")
    for _ in kills(lambda: fashionsim.copy_task(task, SHOP), start):
        try:
            fashionsim.copy_task(task, SHOP)
        except InputError as error:
            assert "already exists" in str(error)
        assert files() == files("expected")


@pytest.mark.parametrize(
    ("start", "name"), [(None, "products.csv"), ({}, "scenario.toml"), (None, "imported.json")]
)
def test_a_new_import_that_was_killed_can_be_run_again(states, start, name, monkeypatch):
    restore(start)
    stop_at(name, monkeypatch, lambda: create_shop(SHOP, week(0)))
    create_shop(SHOP, week(0))
    assert files() == states[0]


def test_a_new_file_that_is_killed_is_whole_or_missing():
    for step in range(3):
        killed(lambda: write_text(f"{step}.toml", "whole", new=True), step)  # noqa: B023 (called at once)
    assert {path.read_text() for path in Path().glob("*.toml")} == {"whole"}


def test_two_updates_at_once_both_land(monkeypatch):
    create_shop(SHOP, week(0))
    has_read, second_is_trying = threading.Event(), threading.Event()
    run, acquire = update._Update.run, filelock.FileLock.acquire

    def paused(self):
        has_read.set()
        assert second_is_trying.wait(60)
        run(self)

    def announced(self, *args, **keywords):
        if has_read.is_set() and self.timeout < 0:
            second_is_trying.set()
        return acquire(self, *args, **keywords)

    monkeypatch.setattr(update._Update, "run", paused)
    monkeypatch.setattr(filelock.FileLock, "acquire", announced)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(update_shop, SHOP, week(1))
        assert has_read.wait(60)
        assert len(load_scenario(SHOP, split="test").sales) == 7  # a reader does not wait
        update_shop(SHOP, week(2))
        first.result()
    assert load_scenario(SHOP).sales.tolist() == [[1, 1]] * 21


def test_the_lock_holds_though_its_file_comes_and_goes():
    restore({"total": b"0"})

    def add(_):
        with transactions.changing(SHOP) as drafts:
            write_text(drafts / "total", str(int((SHOP / "total").read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(40)))
    assert files() == {"total": b"40"}


@pytest.mark.parametrize("writable", [True, False])
def test_a_reader_that_a_change_overtakes_reads_again(change, writable, monkeypatch):
    before, after, _ = change
    restore(before)
    loader._records.cache_clear()
    read_records, pending = loader.read_records, [after]

    def overtaken(*args):
        records = read_records(*args)
        if pending:
            restore(pending.pop())
        return records

    monkeypatch.setattr(loader, "read_records", overtaken)
    monkeypatch.setattr(transactions, "_is_writable", lambda folder: writable)
    assert load_scenario(SHOP).products.ids == ("a", "b", "c")


def test_a_reader_writes_nothing_and_names_a_change_that_it_may_not_end(change, monkeypatch):
    before, _, commit = change
    restore(before)
    os.utime(SHOP, ns=(0, 0))
    load_scenario(SHOP, split="test")
    assert SHOP.stat().st_mtime_ns == 0
    stop_at("stock.csv", monkeypatch, commit)
    stopped = files()
    monkeypatch.setattr(os, "access", lambda *args: False)
    monkeypatch.setattr(transactions, "_READ_PAUSE", 0)
    with pytest.raises(InputError, match="middle of a change, and is read-only"):
        load_scenario(SHOP)
    assert files() == stopped


def test_an_edit_during_a_change_stops_it():
    restore({"a": b"old", "b": b"old"})
    with pytest.raises(InputError, match="b: was edited"), transactions.changing(SHOP) as drafts:
        copy_file(SHOP / "a", drafts / "b"), write_text(drafts / "a", "new")
        append("b", " and mine")
    assert files() == {"a": b"old", "b": b"old and mine"}


@pytest.mark.parametrize("journal", ["[", json.dumps([["../outside", None, None]])])
def test_a_damaged_journal_is_named(journal):
    (SHOP / transactions.WORK_FOLDER).mkdir(parents=True)
    (SHOP / transactions.WORK_FOLDER / "journal.json").write_text(journal)
    with pytest.raises(InputError, match="is damaged"):
        load_scenario(SHOP)


def rows_of(*paths):
    rows = [row for path in paths for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())]
    return sorted(tuple(row.values()) for row in rows)


@pytest.mark.parametrize(("limit", "value"), [("MAX_STOCK_ROWS", 20), ("MAX_FILE_BYTES", 3600)])
def test_old_counts_are_archived_and_advice_and_the_test_are_unchanged(limit, value, monkeypatch):
    skus = "abcd"
    for folder in (SHOP, Path("unlimited")):
        create_shop(folder, week(0, skus))
        listed = "".join(f"{sku},{sku * 200},5,2\n" for sku in skus)
        (folder / "products.csv").write_text("product,name,price,cost\n" + listed)
        with (folder / "scenario.toml").open("a") as file:
            file.write("test_from = 2024-03-08\n")
        for number in range(1, 7):
            with monkeypatch.context() as patch:
                if folder == SHOP:
                    patch.setattr(limits, limit, value)
                update_shop(folder, week(number, skus, skus[1:] if number > 2 else skus))
    assert (SHOP / "stock-archive-1.csv").exists()
    assert rows_of(*SHOP.glob("stock*.csv")) == rows_of(Path("unlimited/stock.csv"))
    whole = load_scenario("unlimited", split="test")
    monkeypatch.setattr(limits, limit, value)
    shop = load_scenario(SHOP, split="test")
    assert this_morning(shop, 49).stock.tolist() == this_morning(whole, 49).stock.tolist()
    assert shop.counts.units[shop.counts.day == shop.test_start].tolist() == [500] * len(skus)


def test_an_update_brings_an_overgrown_stock_file_back(monkeypatch):
    create_shop(SHOP, week(0))
    for number in (1, 2, 3):
        update_shop(SHOP, week(number))
    monkeypatch.setattr(limits, "MAX_STOCK_ROWS", 7)
    assert main(["check", "shop"]) == 2
    update_shop(SHOP, week(4))
    assert main(["check", "shop"]) == 0


@pytest.mark.parametrize(
    ("limit", "value", "named"),
    [
        ("MAX_SALES_ROWS", 20, "sales.csv"),
        ("MAX_PRODUCTS", 2, "products.csv"),
        ("MAX_STOCK_ROWS", 2, "stock.csv"),
    ],
)
def test_no_update_passes_a_limit(states, limit, value, named, monkeypatch):
    restore(before := states[0])
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=rf"nothing was written.*\nshop.{named}"):
        update_shop(SHOP, week(1, "bc"))
    assert files() == before


def link_out(name):
    outside = (SHOP / name).replace(f"linked-{name}")
    (SHOP / name).symlink_to(outside.resolve())
    return outside


def test_a_linked_file_stays_a_link_whenever_the_change_is_killed(change):
    before, after, commit = change
    for step in itertools.count():
        restore(before)
        outside = link_out("sales.csv")
        was_killed = killed(commit, step)
        transactions.recover(SHOP)
        assert files() in (before, after) and (SHOP / "sales.csv").is_symlink()
        if not was_killed:
            break
    assert outside.read_bytes() == after["sales.csv"]


def test_a_journal_that_came_with_the_folder_writes_through_no_link():
    restore({"a": b"mine"})
    outside, work = link_out("a"), SHOP / transactions.WORK_FOLDER
    (work / "backups").mkdir(parents=True)
    (work / "backups" / "a").write_text("theirs")
    digest = hashlib.sha256(b"mine").hexdigest()
    (work / "undo.json").write_text(json.dumps([["a", "other", digest, 1]]))
    transactions.recover(SHOP)
    assert outside.read_text() == "mine"
