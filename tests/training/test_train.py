"""`train`, from Python and from the command line."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fashionsim
from fashionsim import InputError, LearnedPolicy
from tests.training.small import DAYS, TEST_FROM, any_policy, day, poor_policy, write_shop

BRIEFLY = ("--generations", 2, "--lessons", 2, "--threads", 1)
# Training with a Ctrl-C or a kill at a chosen moment: once it has improved, or halfway through a write.
SIGNALLED = """
import os, signal, sys
from pathlib import Path
from fashionsim import cli
from fashionsim.training import trainer

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
train, open_path = trainer.train, Path.open

def interrupt(done, best):
    if best.generation:
        os.kill(os.getpid(), signal.SIGINT)

class Dying:
    def __init__(self, file):
        self.file = file
    def __enter__(self):
        return self
    def __exit__(self, *error):
        pass
    def write(self, text):
        self.file.write(text[: len(text) // 2])
        self.file.flush()
        os.kill(os.getpid(), signal.SIGKILL)

def opened(path, mode="r", *args, **options):
    file = open_path(path, mode, *args, **options)
    return Dying(file) if mode[0] in "wx" else file

if sys.argv[1] == "interrupt":
    trainer.train = lambda *args, **options: train(*args, **options | {"progress": interrupt})
else:
    Path.open = opened
sys.exit(cli.main(["train", "shop", "--out", "mine.json", "--from", "poor.json", *sys.argv[2:]]))
"""


def train(task, **options):
    return fashionsim.train(task, **{"generations": 3, "lessons": 3, "threads": 1, "test": False} | options)


@pytest.fixture
def poor(shop):
    poor_policy(shop).save("poor.json")
    return "poor.json"


def test_the_weights_depend_on_the_seed_and_not_on_threads(poor):
    one, three, other = (train("shop", start=poor, **each) for each in ({}, {"threads": 3}, {"seed": 1}))
    assert one.best.generation == 3
    assert one.policy.networks == three.policy.networks
    assert one.policy.networks != other.policy.networks


@pytest.mark.parametrize("settings", ["", "period = 'week'"])
def test_sales_from_the_test_on_change_nothing_unless_all_dates_are_used(tmp_path, poor, settings):
    shops = [write_shop(tmp_path / f"times {later}", settings=settings, later=later) for later in (1, 3)]
    plain, busy = (train(shop, start=poor) for shop in shops)
    assert plain.best.generation
    assert plain.policy.networks == busy.policy.networks
    assert [each.profit for each in plain.checkpoints] == [each.profit for each in busy.checkpoints]
    assert plain.policy.trained.last_date == day(TEST_FROM - 1)
    plain, busy = (train(shop, start=poor, all_dates=True) for shop in shops)
    assert plain.best.profit != busy.best.profit


def test_all_dates_leave_no_test_and_are_remembered_by_what_starts_from_them(shop, cli):
    status, out, _ = cli("train", shop, "--all", "--out", "all.json", *BRIEFLY)
    assert (status, "none is left to test on" in out, "heuristic" in out) == (0, True, False)
    status, out, _ = cli("train", shop, "--from", "all.json", "--out", "next.json", *BRIEFLY)
    assert (status, "no fair test" in out, "never used" in out) == (0, True, False)
    for name in ("all.json", "next.json"):
        assert LearnedPolicy.load(name).trained.last_date == day(DAYS - 1)


def test_it_starts_from_what_it_is_told(poor):
    def opening(start):
        return train("shop", start=start, generations=1, lessons=1).checkpoints[0].profit

    first = train("shop", out="first.json", start=poor)
    assert opening("first.json") == opening(first.policy) == first.best.profit > first.checkpoints[0].profit
    assert opening(None) == opening("learned")
    assert opening("scratch") == opening(any_policy("shop", 0))


def test_shops_of_any_size_train_one_policy_that_plays_another(tmp_path, poor, cli):
    write_shop(tmp_path / "big", products=80, settings="period = 'week'")
    status, out, _ = cli("train", "shop", "big", "--from", poor, "--out", "both.json", "--json", *BRIEFLY)
    printed = json.loads(out)
    assert (status, printed["trained"]["tasks"]) == (0, ["shop", "big"])
    assert [test["results"][0]["task"] for test in printed["tests"]] == ["shop", "big"]
    alone = train("shop", start=poor, generations=2, lessons=2)
    assert printed["validation"][0]["profit"] != alone.checkpoints[0].profit
    assert LearnedPolicy.load("both.json").networks != alone.policy.networks
    assert fashionsim.compare(write_shop(tmp_path / "third", products=17), ["both.json"])["profit"][0]


@pytest.mark.parametrize(("task", "settings"), [("kirana", {"horizon_days": 21}), ("hard", {"horizon": 8})])
def test_a_shop_with_no_dates_is_tested_on_other_seeds(task, settings):
    training = train(task, generations=1, lessons=1, test=True, **settings)
    assert training.policy.trained.last_date is None
    assert {"heuristic", "trained"} <= training.tests[0].results.keys()
    assert "Tested on seeds that training never used" in repr(training)


def test_json_and_the_report_give_the_test_of_the_file_that_was_written(poor, cli):
    flags = ("--from", poor, "--out", "mine.json", "--report", "out.html", "--json", "--seed", 5)
    status, out, err = cli("train", "shop", *flags, *BRIEFLY)
    printed, played = json.loads(out), fashionsim.compare("shop", ["heuristic", "learned", "mine.json"])
    assert (status, printed["generations"], printed["interrupted"], printed["warnings"]) == (0, 2, False, [])
    assert (printed["trained"]["seed"], printed["trained"]["last_date"]) == (5, str(day(TEST_FROM - 1)))
    assert printed["best"] == max(printed["validation"], key=lambda mark: mark["gain"])
    (test,) = printed["tests"]
    assert [each["metrics"]["profit"]["mean"] for each in test["results"]] == played["profit"].tolist()
    assert err.endswith("100% done\nWrote mine.json\nWrote out.html\n")
    page = Path("out.html").read_text(encoding="utf-8")
    assert f"Tested on the sales of {day(TEST_FROM)} to {day(DAYS - 1)}, which training never used" in page
    assert 'id="curve"' in page


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("easy",), "history and multichannel"),
        (("nowhere",), "neither a bundled task nor a path"),
        (("--seconds", 1, "--generations", 1), "not both"),
        *((("--seconds", each), "seconds must be") for each in (0, -1, "nan", "inf")),
        (("--generations", 0), "generations must be"),
        (("--generations", 1.5), "--generations"),
        (("--lessons", 0), "lessons must be"),
        (("--seed", -1), "seed must be"),
        (("--threads", 0), "--threads"),
        (("--from", "heuristic"), "learned or scratch, not 'heuristic'"),
        (("--from", "missing.json"), "cannot be read"),
        (("--out", "mine"), "try mine.json"),
        (("--out", "nowhere/mine.json"), "there is no folder"),
        (("--report", "mine.json"), "two outputs"),
        (("--report", "shop/sales.csv"), "is an input"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(shop, refusal, words, cause):
    assert cause in refusal("train", shop, "--out", "mine.json", *words)
    assert not Path("mine.json").exists()


def test_no_task_and_too_short_a_history_are_refused(tmp_path, shop, refusal):
    write_shop(tmp_path / "new", days=6, test_from=3)
    assert "too little history to train on" in refusal("train", "new", "--out", "mine.json")
    with pytest.raises(InputError, match="at least one task"):
        fashionsim.train([])
    with pytest.raises(InputError, match="heuristic"):
        fashionsim.train(shop, start="heuristic")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
class TestSignals:
    def run(self, *words):
        command = [sys.executable, "-c", SIGNALLED, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    def test_ctrl_c_writes_the_best_so_far(self, poor):
        done = self.run("interrupt", "--seconds", 999, "--threads", 2, "--json")
        assert done.returncode == 130, done.stderr
        printed = json.loads(done.stdout)
        assert (printed["interrupted"], printed["tests"]) == (True, [])
        again = train("shop", start="mine.json", generations=1, lessons=1)
        assert again.checkpoints[0].profit == printed["best"]["profit"] > printed["validation"][0]["profit"]

    def test_a_kill_in_the_middle_of_writing_leaves_the_file_that_was_there(self, poor):
        before = Path(poor).read_bytes()
        Path("mine.json").write_bytes(before)
        assert self.run("kill", *BRIEFLY).returncode == -signal.SIGKILL
        assert Path("mine.json").read_bytes() == before


def test_validation_is_long_enough_for_an_order_to_come_or_training_is_refused(tmp_path):
    shop = write_shop(tmp_path, days=34, test_from=20)
    with pytest.raises(fashionsim.InputError, match=r"20 days before the test, .* needs 21\. --all uses"):
        fashionsim.train(shop, generations=1, lead_time=7)
    training = fashionsim.train(shop, generations=20, all_dates=True, lead_time=7)
    assert len({each.profit for each in training.checkpoints}) > 1
