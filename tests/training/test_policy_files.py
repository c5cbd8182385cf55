"""A policy file: what it keeps, what is refused, and every place that takes one."""

import json
from pathlib import Path

import numpy as np
import pytest

import fashionsim
from fashionsim import InputError, LearnedPolicy
from fashionsim.policies.learned import BASE_RULES, MAX_BYTES, Layers, TrainingRecord
from tests.training.small import DAYS, TEST_FROM, any_policy, day, write_shop


@pytest.fixture
def file(shop):
    any_policy(shop, tasks=("café",), first_date=day(0), last_date=day(TEST_FROM - 1)).save("mine.json")
    return Path("mine.json")


def weights(policy):
    sim = fashionsim.make_batch("shop")
    return sim.policy(policy).weights_for(sim).tolist()


def test_every_weight_comes_back_exactly(shop):
    sim = fashionsim.make_batch(shop)
    luck, count = np.random.default_rng(1), len(weights(any_policy(shop)))
    given = (luck.normal(size=count) * 10.0 ** luck.integers(-40, 5, count)).astype(np.float32)
    trained = TrainingRecord(
        tasks=("a", "b"), seed=2**63 - 1, generations=9, first_date=day(0), last_date=day(5)
    )
    LearnedPolicy.from_weights(sim.network().network, given, trained).save("mine.json")
    assert weights("mine.json") == given.tolist()
    assert LearnedPolicy.load("mine.json").trained == trained


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_it_may_be_saved_again_by_an_editor(file, encoding):
    text = json.dumps(json.loads(file.read_text()), indent=4, sort_keys=True, ensure_ascii=False)
    Path("AGAIN.JSON").write_text(f"{text}\n\n", encoding=encoding, newline="\r\n")
    assert weights("AGAIN.JSON") == weights(file)


def first_weight(value):
    def change(fields):
        next(iter(fields["networks"]["products"]["hidden"].values()))[0] = value

    return change


EDITS = {
    "another weight": (first_weight(0.25), "changed since it was written"),
    "a quoted weight": (first_weight("0.25"), "changed since it was written"),
    "NaN": (first_weight(float("nan")), "damaged at networks.products.hidden"),
    "infinity": (first_weight(float("inf")), "damaged at networks.products.hidden"),
    "a huge weight": (first_weight(10**400), "damaged at networks.products.hidden"),
    "a word": (first_weight("heavy"), "damaged at networks.products.hidden"),
    "null": (first_weight(None), "damaged at networks.products.hidden"),
    "a short row": (lambda f: f["networks"]["products"]["hidden"]["bias"].pop(), "damaged at networks"),
    "no networks": (lambda f: f.pop("networks"), "damaged at networks"),
    "a list of networks": (lambda f: f.update(networks=[1]), "damaged at networks"),
    "an earlier last date": (lambda f: f["trained"].update(last_date="2020-01-01"), "changed since"),
    "no such date": (lambda f: f["trained"].update(last_date="2020-13-01"), "damaged at trained.last_date"),
    "a long strange key": (lambda f: f.update({"x\n" * 9999: 1}), "damaged at x"),
    "half a character": (lambda f: f.update({"\ud800": 1}), "damaged"),
    "no checksum": (lambda f: f.pop("sha256"), "changed since"),
    "no version": (lambda f: f.pop("format_version"), "damaged"),
    "a later format": (lambda f: f.update(format_version=3, networks="new"), "format 3.*upgrade fashionsim"),
    "another base rule": (lambda f: f.update(base_rule="original"), "changed since"),
    "another format": (lambda f: f.update(format=["x"]), "not a policy file"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_file_gets_one_line(file, refusal, edit):
    fields, (change, cause) = json.loads(file.read_text()), EDITS[edit]
    change(fields)
    file.write_text(json.dumps(fields))
    with pytest.raises(InputError, match=cause):
        LearnedPolicy.load(file)
    assert refusal("run", "shop", "--policy", file).startswith("error: mine.json: ")


def test_other_bytes_get_one_line(file, refusal):
    whole = file.read_bytes()
    for raw, cause in (
        *((whole[:length], "not JSON") for length in (0, 1, 100, len(whole) // 2, len(whole) - 2)),
        (whole + whole, "not JSON"),
        (bytes(len(whole)), "not JSON"),
        (np.random.default_rng(0).bytes(999), "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"9" * 100_000, "not JSON"),
        (b"[1, 2]", "not a policy file"),
        (b'{"results": []}', "not a policy file"),
        (whole + b" " * MAX_BYTES, "larger than"),
    ):
        file.write_bytes(raw)
        assert cause in refusal("compare", "shop", "--policies", "heuristic,mine.json")


def test_what_is_no_file_gets_one_line(shop, refusal):
    Path("folder.json").mkdir()
    for name in ("folder.json", "missing.json", "shop/sales.csv/mine.json"):
        assert f"{name}: the policy file cannot be read" in refusal("run", shop, "--policy", name)


@pytest.mark.parametrize(
    "words",
    [
        ("run", "easy", "--policy"),
        ("compare", "easy", "--policies"),
        ("agent", "easy", "--policy"),
        ("train", "easy", "--out", "new.json", "--from"),
    ],
)
def test_another_environments_is_refused_before_anything_is_written(file, refusal, words):
    assert "for the 'history' environment, and easy is a task of 'multichannel'" in refusal(*words, file)
    assert sorted(path.name for path in Path().iterdir()) == ["mine.json", "shop"]


def test_a_later_releases_feature_is_refused_and_one_that_is_left_out_weighs_nothing(shop, refusal):
    def save(**layers):
        LearnedPolicy("history", {"products": Layers(**layers)}, TrainingRecord()).save("mine.json")

    save(hidden={"weather": (1.0,) * 16})
    assert "'weather', which this release lacks" in refusal("run", shop, "--policy", "mine.json")
    save(hidden={"bias": (1.0,) * 16})
    assert sum(weights("mine.json")) == 16


def test_a_later_releases_base_rule_is_refused(shop, refusal, monkeypatch):
    with monkeypatch.context() as later:
        later.setitem(BASE_RULES, "history", "oracle")
        any_policy(shop).save("mine.json")
    assert "base rule 'oracle', which this release lacks" in refusal("run", shop, "--policy", "mine.json")


def test_an_audit_has_no_network(file, refusal):
    for words in (("run", "product_listing_qa"), ("agent", "product_listing_qa")):
        assert "this task has no network" in refusal(*words, "--policy", file)
    assert ".json" not in refusal("run", "product_listing_qa", "--policy", "learned")
    assert "no batch engine" in refusal("train", "product_listing_qa", "--out", "new.json")


def test_it_plays_alike_wherever_a_policys_name_is_taken(file, cli, monkeypatch):
    sim = fashionsim.make_batch("shop", split="test")
    sim.reset()
    profit = pytest.approx(sim.rollout(any_policy("shop"))["profit"][0])
    assert fashionsim.compare("shop", [any_policy("shop", 0)])["profit"][0] != profit

    sim.reset()
    assert sim.rollout(file)["profit"][0] == profit
    for policy in (file, "mine.json", LearnedPolicy.load(file)):
        for trace in (False, True):
            assert fashionsim.compare("shop", policy, trace=trace)["profit"][0] == profit
    env = fashionsim.make("shop", split="test")
    obs, choose = env.reset(), env.player("mine.json")
    while not obs.done:
        obs = env.step(choose(obs))
    assert env.totals()["profit"] == profit

    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("a,b.json").write_bytes(file.read_bytes())
    for words in (
        ("run", "shop", "--policy", file),
        ("agent", "shop", "--policy", file),
        ("agent", "shop", "--policy", "pass", "--baselines", file),
        ("compare", "shop", "--policies", "mine.json, cover:3", "--report", "out.html"),
        ("compare", "shop", "--policies", "~/mine.json,pass"),
        ("compare", "shop", "--policies", "a,b.json", "--policies", "pass"),
    ):
        status, out, err = cli(*words, "--json")
        assert status == 0, err
        printed = json.loads(out)
        result = next(each for each in printed.get("results", [printed]) if each["policy"].endswith(".json"))
        assert (result["metrics"]["profit"]["mean"], "warnings" in printed) == (profit, False)


@pytest.mark.parametrize(
    "words",
    [
        ("compare", "shop", "--policies", "pass,mine.json", "--csv"),
        ("compare", "shop", "--policies", "link.json", "--report"),
        ("compare", "shop", "--policies", "./mine.json", "--products-csv"),
        ("advise", "shop", "--policy", "mine.json", "--csv"),
        ("advise", "shop", "--policy", "mine.json", "--report"),
        ("train", "shop", "--from", "mine.json", "--generations", "1", "--out"),
        ("train", "shop", "--from", "mine.json", "--generations", "1", "--out", "new.json", "--report"),
    ],
)
def test_no_output_overwrites_it(file, refusal, words):
    Path("link.json").symlink_to(file)
    before = file.read_bytes()
    assert "mine.json is an input" in refusal(*words, file)
    assert file.read_bytes() == before


class TestHindsight:
    @pytest.mark.parametrize("settings", ["", "period = 'week'"])
    @pytest.mark.parametrize(
        ("first", "last", "warns"),
        [(0, TEST_FROM - 1, 0), (0, TEST_FROM, 1), (DAYS - 1, 999, 1), (DAYS, 999, 0), (-9, 999, 1)],
    )
    def test_one_day_of_the_test_is_enough(self, tmp_path, settings, first, last, warns):
        shop = write_shop(tmp_path, settings=settings)
        seen = any_policy(shop, first_date=day(first), last_date=day(last))
        assert len(fashionsim.compare(shop, ["heuristic", "learned", seen]).warnings) == warns

    def test_only_a_test_that_is_played_counts(self, tmp_path):
        earlier, shop = write_shop(tmp_path / "earlier", first=-700), write_shop(tmp_path / "shop")
        seen = any_policy(shop, first_date=day(0), last_date=day(DAYS))
        assert not fashionsim.compare(shop, [seen], 2, split="train").warnings
        assert not fashionsim.compare([earlier, earlier], [seen], 2).warnings
        assert fashionsim.compare([earlier, shop], [seen], 2).warnings

    def test_every_reader_is_told_but_one_who_asks_for_advice(self, shop, cli):
        any_policy(shop, first_date=day(0), last_date=day(DAYS - 1)).save("all.json")
        table = fashionsim.compare(shop, ["heuristic", "all.json"])
        (warning,) = table.results["all.json"].warnings
        assert f"all.json was trained on sales up to {day(DAYS - 1)}" in warning
        assert warning in repr(table)
        for command in ("run", "compare", "agent"):
            assert cli(command, shop, "--policy", "all.json")[2].count(warning) == 1
            _, out, err = cli(command, shop, "--policy", "all.json", "--json")
            assert (json.loads(out)["warnings"], err.count(warning)) == ([warning], 1)
        cli("compare", shop, "--policy", "all.json", "--report", "out.html")
        assert warning in Path("out.html").read_text(encoding="utf-8")
        status, out, err = cli("advise", shop, "--policy", "all.json")
        assert (status, err, "policy all.json" in out, "Warning" in out) == (0, "", True, False)
