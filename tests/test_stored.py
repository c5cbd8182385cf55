"""Files that a release wrote must open in every later one. Never regenerate those in stored/."""

from pathlib import Path

import pytest

import fashionsim
from fashionsim.agent import replay

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    ("task", "profits"),
    [
        ("kirana", [16_010, 15_388]),
        ("fashion", [266_535.2575351538, 65_780.72462574739]),
        ("expert", [1_114.61, 650.37]),
    ],
)
def test_a_snapshot_of_format_1_plays_on_as_it_did(task, profits):
    sim = fashionsim.make_batch(task, 2)
    sim.restore(fashionsim.Snapshot.load(STORED / f"{task}.format1.npz"))
    assert sim.steps_taken.tolist() == [4, 4]
    assert sim.rollout("pass")["profit"] == pytest.approx(profits, rel=1e-9)


def test_a_transcript_of_format_1_replays():
    assert replay(STORED / "easy.format1.jsonl")["units_sold"] == 32
