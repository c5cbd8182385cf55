"""With the real embedding and reranking models."""

import importlib.util
import shutil

import pytest

import fashionsim
from fashionsim.agent import Playbook, play
from fashionsim.agent.playbook import MAX_BYTES, MAX_PASSAGE, read_notes, split_passages
from tests.agent.mock_endpoint import last_message, lines_of
from tests.live_server import ROOT

SAMPLE = ROOT / "examples" / "playbook"


@pytest.fixture(scope="module")
def playbook():
    if not importlib.util.find_spec("sentence_transformers"):  # `Playbook` has to be the one to import it
        pytest.skip("needs the playbook extra")
    return Playbook(SAMPLE)


def first_seen(task, policy, wanted):
    env = fashionsim.make(task)
    for seed in range(20):
        obs = env.reset(seed=seed)
        choose = env.player(policy)
        while not obs.done:
            if wanted(obs):
                return obs
            obs = env.step(choose(obs))
    raise AssertionError(f"it never happens in {task}")


def shelf_is_empty(obs):
    return any(row.quantity_on_hand == 0 for row in obs.stock)


def posts_double(obs):
    return any(sum(feed.daily_posts[-4:]) > max(40, 2 * sum(feed.daily_posts[:4])) for feed in obs.social)


@pytest.mark.parametrize(
    ("task", "policy", "situation", "advice"),
    [
        (
            "kirana",
            "pass",
            shelf_is_empty,
            "reorder it today",
        ),
        ("easy", "pass", lambda obs: obs.inventory["Product_A"] == 0, "reorder it today"),
        ("expert", "heuristic", lambda obs: obs.disruption_active, "hold extra safety stock"),
        ("fashion", "heuristic", posts_double, "Buy that style at once"),
        (
            "product_listing_qa",
            "pass",
            lambda obs: "listing" in obs.data.get("counts", ()),
            "list all products",
        ),
    ],
    ids=["store stockout", "retailer stockout", "disruption", "trend", "audit"],
)
def test_the_right_passage_comes_first(task, policy, situation, advice, playbook):
    assert advice in playbook.notes_for(first_seen(task, policy, situation))[0]


def test_a_calm_step_needs_no_notes():
    assert fashionsim.make("easy").reset(seed=0).questions() == []


def test_notes_on_other_matters_are_not_shown(playbook, tmp_path):
    shutil.copy(SAMPLE / "house-rules.txt", tmp_path)
    other = Playbook(tmp_path)
    assert len(other.passages) == 3
    assert other.notes_for(first_seen("expert", "heuristic", lambda obs: obs.disruption_active)) == []
    assert other.fingerprint != playbook.fingerprint


def test_notes_in_other_words_are_found(playbook, tmp_path):
    notes = [
        "If we run out of something, phone the wholesaler for a same-day top-up.",
        "When suppliers are held up by strikes or floods, split orders over two sellers.",
        "If a look goes viral on Instagram, double the order.",
    ]
    shutil.copy(SAMPLE / "house-rules.txt", tmp_path)
    (tmp_path / "mine.txt").write_text("\n\n".join(notes))
    mine = Playbook(tmp_path)
    situations = [
        first_seen("kirana", "pass", shelf_is_empty),
        first_seen("expert", "heuristic", lambda obs: obs.disruption_active),
        first_seen("fashion", "heuristic", posts_double),
    ]
    assert [mine.notes_for(obs)[0] for obs in situations] == notes


def test_a_wall_of_text_is_cut_where_its_subject_changes(playbook):
    milk = " ".join(f"Keep the {item} cold in the dairy fridge." for item in ["milk", "curd", "paneer"] * 5)
    tax = " ".join(f"File the {item} tax return with the accountant." for item in ["monthly", "yearly"] * 5)
    assert list(split_passages(f"# Chores\n{milk} {tax}", playbook._embed)) == [
        f"Chores: {milk}",
        f"Chores: {tax}",
    ]

    unbroken = list(split_passages("word " * 1000, playbook._embed))
    assert max(map(len, unbroken)) <= MAX_PASSAGE
    assert " ".join(unbroken).split() == ["word"] * 1000


@pytest.mark.parametrize("verdict", ["safe", "unsafe\nS2"])
def test_notes_reach_the_model_only_past_the_guard(verdict, playbook, mock, agent):
    def answer(request):
        if request["model"] == "guard":
            return verdict if "reorder it today" in last_message(request) else "safe"
        return '{"action": "noop"}'

    mock.usual = answer
    report = play("easy", agent(playbook=playbook, guard_model="guard"), baselines=())

    empty = ["Product_A|0|" in step["observation"] for step in lines_of(report.transcripts[0])[1:-1]]
    shown = [
        str(request).count("reorder it today") for request in mock.requests if request["model"] == "mock"
    ]
    assert 0 < sum(empty) < 10
    assert shown == (empty if verdict == "safe" else [0] * 10)
    assert report.counts["steps_with_notes" if verdict == "safe" else "blocked_notes"] == sum(empty)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_notes_load_however_they_were_saved(encoding, tmp_path):
    (tmp_path / "NOTES.TXT").write_bytes("Café crème\r\nsells.".encode(encoding))
    (tmp_path / "._NOTES.TXT").write_bytes(b"\0\5\26\7")
    (tmp_path / "scan.pdf").write_bytes(b"%PDF")
    assert read_notes(tmp_path) == (["Café crème\nsells."], [tmp_path / "scan.pdf"])


@pytest.mark.parametrize(("size", "cause"), [(0, "holds no notes"), (MAX_BYTES, "limit of 1 MB")])
def test_an_empty_or_huge_playbook_is_refused(size, cause, tmp_path):
    (tmp_path / "notes.md").write_text("# Title\n" + "x" * size)
    with pytest.raises(fashionsim.InputError, match=cause):
        Playbook(tmp_path)
