"""`NAME-vN` is version N everywhere, and a bare name is the newest."""

from pathlib import Path

import gymnasium
import pytest
from fastapi.testclient import TestClient

import fashionsim
from fashionsim import InputError, Snapshot
from fashionsim.agent import play, replay
from fashionsim.core.engines import built_in
from fashionsim.server.app import create_app

STORED = Path(__file__).parents[1] / "stored"


def test_every_task_describes_the_version_that_it_is_listed_with():
    listed = {name: version for engine in built_in() for name, version in engine.bundled.items()}
    assert {name: fashionsim.describe(name).version for name in listed} == listed


@pytest.mark.parametrize(
    ("asked", "name", "version"),
    [
        ("fashion", "fashion", "v1"),
        ("fashion-v1", "fashion", "v1"),
        ("fashion-v0", "fashion-v0", "v0"),
        ("fashion-v1~3", "fashion~3", "v1"),
        ("kirana-v0", "kirana", "v0"),
        ("easy-v0", "easy", "v0"),
        ("drugstore-unreliable-v0", "drugstore-unreliable", "v0"),
        ("product_listing_qa-v0", "product_listing_qa", "v0"),
    ],
)
def test_a_name_gives_its_version(asked, name, version):
    env = fashionsim.make(asked)
    assert (env.task.name, env.task.version) == (name, version)
    assert type(env)(asked).task == env.task


@pytest.mark.parametrize(("version", "capacity"), [("v0", 160), ("v1", 220)])
def test_gymnasium_has_the_same_versions(version, capacity):
    task = gymnasium.spec(f"fashionsim/fashion-{version}").kwargs["task"]
    assert fashionsim.describe(task).version == version
    assert fashionsim.make_batch(task).scenarios[0].store.order_processing_capacity == capacity


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ("supermarket-v1", "ask for supermarket-unreliable$"),
        ("drugstore-v1~2", "ask for drugstore-unreliable~2$"),
        ("supermarket-v1-v0", "ask for supermarket-unreliable$"),
        ("fashion-v1-v0", "are fashion-v0, fashion-v1$"),
        ("kirana-v1", "are kirana-v0$"),
    ],
)
def test_a_retired_or_unknown_version_is_refused_with_the_right_name(asked, told):
    with pytest.raises(InputError, match=told):
        fashionsim.make_batch(asked)


def test_a_folder_of_ones_own_may_be_named_like_a_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("supermarket-v1", "supermarket-v0"):
        fashionsim.copy_task("grocer", name)
        assert fashionsim.make(name).task.environment == "store"


def test_a_bundled_name_that_is_also_ones_own_task_is_refused_with_both_spellings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fashionsim.copy_task("drugstore", "easy")
    Path("hard").mkdir()
    for use in (fashionsim.make, fashionsim.make_batch, fashionsim.advise, fashionsim.compare):
        for name in ("easy", "easy~2"):
            with pytest.raises(InputError, match=r"write \./easy for yours, or easy-v0 for the bundled one"):
                use(name)
    names = ("./easy", Path("easy"), "easy-v0", "easy-v0~2", "hard")
    assert [fashionsim.make(name).task.environment for name in names] == 2 * ["history"] + 3 * [
        "multichannel"
    ]
    assert fashionsim.compare("easy-v0", ["pass"], 2).task == "easy"


def test_what_can_only_mean_a_bundled_task_works_beside_a_folder_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("easy", "kirana", "fashion-v0"):
        fashionsim.copy_task(Path(__file__).parents[1] / "stored" / "history.format1", name)
    listed = {task.name: task.environment for task in fashionsim.list_tasks()}
    assert [listed[name] for name in ("easy", "kirana", "fashion-v0")] == ["multichannel", "store", "store"]
    assert fashionsim.make().task.environment == "store"
    assert gymnasium.make("fashionsim/easy-v0").reset(seed=0)
    assert replay(Path(__file__).parents[1] / "stored" / "easy.format1.jsonl")["units_sold"] == 32
    with TestClient(create_app()) as client:
        for name in ("easy", "easy~2"):
            assert client.post("/reset", json={"task_name": name}).status_code == 200


def test_the_server_takes_the_same_names(server_url):
    with fashionsim.RemoteEnv(server_url) as client:
        for asked, name in [("fashion-v1", "fashion"), ("easy-v0~2", "easy~2")]:
            assert client.reset(seed=1, task_name=asked).observation == fashionsim.make(name).reset(seed=1)
            assert client.task.name == name
        with pytest.raises(InputError, match="supermarket-unreliable"):
            client.reset(task_name="supermarket-v1")


@pytest.mark.parametrize(
    ("file", "task", "other", "profit"),
    [
        ("fashion-v1", "fashion", "fashion-v0", 100_268.90222655488),
        ("drugstore-v1", "drugstore-unreliable", "drugstore", 1_013.3112054794519),
    ],
)
def test_a_stored_snapshot_restores_into_its_renamed_task(file, task, other, profit):
    sim, stored = fashionsim.make_batch(task), Snapshot.load(STORED / f"{file}.format2.npz")
    sim.restore(stored)
    assert sim.rollout("pass")["profit"] == pytest.approx([profit], rel=1e-9)
    with pytest.raises(InputError, match=f"into a batch of {task}$"):
        fashionsim.make_batch(other).restore(stored)


def test_a_snapshot_of_another_version_says_which(tmp_path):
    sim = fashionsim.make_batch("fashion", 2)
    with pytest.raises(InputError, match=r"into a batch of fashion-v0$"):
        sim.restore(Snapshot.load(STORED / "fashion.format1.npz"))
    sim.reset()
    sim.snapshot().save(tmp_path / "new.npz")
    with pytest.raises(InputError, match=r"into a batch of fashion$"):
        fashionsim.make_batch("fashion-v0", 2).restore(Snapshot.load(tmp_path / "new.npz"))


@pytest.mark.parametrize(
    ("file", "profit"), [("fashion", -747_466.8371047), ("fashion-v1", -768_444.4503265)]
)
def test_a_stored_transcript_replays_on_its_renamed_task(file, profit):
    assert replay(STORED / f"{file}.format1.jsonl")["profit"] == pytest.approx(profit, rel=1e-9)


@pytest.mark.filterwarnings("ignore:horizon is the length")
def test_a_transcript_of_a_retired_name_replays_as_far_as_it_goes():
    with pytest.raises(InputError, match="is unfinished, at step 2"):
        replay(STORED / "supermarket-v1.format1.jsonl")


@pytest.mark.parametrize(("former", "task"), [("fashion", "fashion-v0"), ("fashion-v1", "fashion")])
def test_a_transcript_of_a_former_name_is_resumed_where_it_lies(former, task, tmp_path):
    begun = tmp_path / f"{former}-heuristic-1000000000.jsonl"
    first_step = b"".join((STORED / f"{former}.format1.jsonl").read_bytes().splitlines(keepends=True)[:2])
    begun.write_bytes(first_step)
    report = play(task, "heuristic", transcripts=tmp_path, baselines=(), horizon_days=3)
    assert report.transcripts == list(tmp_path.iterdir()) == [begun]
    assert begun.read_bytes().startswith(first_step)
    assert replay(begun) == replay(STORED / f"{former}.format1.jsonl")
