import json
import sys
from pathlib import Path

import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.agent import play, replay
from fashionsim.agent.replaying import same_text
from fashionsim.agent.transcript import read, recording
from tests.agent.mock_endpoint import Raw, lines_of


def play_easy(player="heuristic", **options):
    return play("easy", player, baselines=(), **options)


def edit(path, line, **changes):
    records = lines_of(path)
    records[line] |= changes
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_a_failed_run_resumes_without_asking_twice(mock, agent, tmp_path):
    (whole,) = play_easy(agent(), transcripts="whole").transcripts
    asked, mock.requests = mock.requests, []
    mock.script = [mock.usual] * 4 + [Raw(400)]
    with pytest.raises(ConnectionError):
        play_easy(agent())
    path = tmp_path / "transcripts" / whole.name
    with pytest.raises(InputError, match="unfinished, at step 4"):
        replay(path)

    assert play_easy(agent()).counts["resumed_steps"] == 4
    assert play_easy(agent()).counts["resumed_steps"] == 10
    assert mock.requests == asked[:5] + asked[4:]
    assert path.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("task", ["easy", "product_listing_qa"])
def test_a_transcript_torn_anywhere_resumes(task):
    (path,) = play(task, "heuristic", baselines=()).transcripts
    whole = path.read_bytes()
    ends = [place for place, byte in enumerate(whole) if byte == 10]
    for size in (0, 20, ends[0], ends[0] + 1, ends[3] - 9, ends[3], ends[-2] + 1, ends[-1] - 1, ends[-1]):
        for padding in (b"", b"\0" * 64):  # A power cut can leave zeros.
            path.write_bytes(whole[:size] + padding)
            play(task, "heuristic", baselines=())
            assert path.read_bytes() == whole


def test_other_settings_are_refused_and_nothing_is_lost(mock, agent):
    (path,) = play_easy(agent()).transcripts
    before = path.read_bytes()
    with pytest.raises(InputError, match="max_tokens was 2048 and is now 99; reward was None and is now"):
        play_easy(agent(max_tokens=99), reward="profit", episodes=2)
    assert path.read_bytes() == before
    assert len(mock.requests) == 10


@pytest.mark.parametrize(
    ("line", "change", "cause"),
    [
        (0, {"format_version": 2}, "format version 2"),
        (0, {"task_version": "v9"}, "v9"),
        (3, {"reward": 1234.5}, "step 2 gives reward"),
        (3, {"step": 7}, "line 4: is out of order"),
        (3, {"action": 3}, "line 4: is damaged"),
        (-1, {"figures": {"profit": 1e9}}, "profit comes to"),
    ],
)
def test_an_altered_transcript_neither_replays_nor_resumes(line, change, cause):
    (path,) = play_easy().transcripts
    edit(path, line, **change)
    before = path.read_bytes()
    for use in (lambda: replay(path), play_easy):
        with pytest.raises(InputError, match=cause):
            use()
    assert path.read_bytes() == before


def test_someone_elses_file_is_left_alone():
    (path,) = play_easy().transcripts
    path.write_text("my notes")
    with pytest.raises(InputError, match="not a fashionsim transcript"):
        play_easy()
    assert path.read_text() == "my notes"


def test_a_transcript_saved_on_windows_replays():
    (path,) = play_easy(reward="profit").transcripts
    figures = replay(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert replay(path) == figures == lines_of_result(path)
    assert figures["return"] == pytest.approx(figures["profit"])


def lines_of_result(path):
    return json.loads(path.read_text().strip().splitlines()[-1])["figures"]


def test_a_task_may_move_but_not_change():
    fashionsim.copy_task("easy", "shop.toml")
    (path,) = play("shop.toml", "heuristic", baselines=()).transcripts
    Path("moved").mkdir()
    moved = Path("shop.toml").rename("moved/shop.toml")
    assert replay(path, moved)["steps"] == 10

    moved.write_text(moved.read_text().replace("Product_A", "Socks"))
    with pytest.raises(InputError, match="step 0 shows another observation"):
        play(moved, "heuristic", baselines=())


@pytest.mark.skipif(sys.platform == "win32", reason="transcripts are not locked there")
def test_two_runs_cannot_write_one_transcript():
    (path,) = play_easy().transcripts
    with recording(path, read(path).header), pytest.raises(InputError, match="another run"):
        play_easy()


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        ("Profit 1,012.34, tea|3", "Profit 1,012.35, tea|3", True),
        ("Profit 999.99", "Profit 1,000", True),
        ("Profit -0.01", "Profit 0", True),
        ("Profit 12.34", "Profit 12.36", False),
        ("Profit 12.34", "Profit -12.34", False),
        ("tea|3", "tea|4", False),
        ("tea|3.5", "rice|3.5", False),
        ("tea|3", "tea|3|5", False),
    ],
)
def test_a_resume_forgives_only_a_tie_that_rounded_the_other_way(ours, theirs, same):
    assert same_text(ours, theirs) is same_text(theirs, ours) is same
