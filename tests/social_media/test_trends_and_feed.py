from pathlib import Path

import pytest

from fashionsim.errors import InputError
from fashionsim.social_media.feed import tone_of, write_posts
from fashionsim.social_media.google_trends import load_replay
from fashionsim.store.loader import load_scenario

REAL = Path(__file__).parents[3] / "shared" / "data" / "trends"
EXPORT = "Category: All\n\nWeek,denim: (India)\n2024-01-07,<\xa01\n2024-01-14,50\n2024-01-21,15\n"


def export(tmp_path, text=EXPORT):
    (tmp_path / "trend.csv").write_text(text, encoding="utf-8")
    return tmp_path / "trend.csv"


def test_weeks_become_days_scaled_to_one(tmp_path):
    curves = load_replay(export(tmp_path), ["Linen", "Denim"]).curves
    assert list(curves) == ["Denim"]
    assert curves["Denim"][0] == 0.01
    assert curves["Denim"][7:] == pytest.approx([1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (EXPORT, "covers 15 days"),
        (EXPORT + "2024-02-11,3\n", "row 7, column Week: should be one week after"),
        (EXPORT.replace("<\xa01", "#N/A"), "row 4, column denim.*not a number"),
        ("Region,denim\nGoa,100\n", "not a Google Trends export"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario("fashion", social={"replay": export(tmp_path, text)})


@pytest.mark.skipif(not REAL.exists(), reason="needs real exports")
@pytest.mark.parametrize("name", ["covid_weekly_fr.csv", "yeezy_weekly_en.csv"])
def test_real_exports_are_dealt_out_with_a_warning(name):
    replay = load_scenario("fashion", social={"replay": REAL / name}).replay
    assert [max(curve) for curve in replay.curves.values()] == [1] * 10
    assert "dealt out" in replay.warnings[0]


@pytest.mark.parametrize(
    ("before", "now", "tone"),
    [(20, 80, "surging"), (40, 60, "rising"), (20, 21, "steady"), (60, 30, "fading"), (2, 1, "quiet")],
)
def test_posts_follow_the_counts(before, now, tone):
    counts = [before] * 10 + [now] * 4
    posts = write_posts("Denim", counts)
    assert tone_of(counts) == tone
    assert posts == write_posts("Denim", tuple(counts))
    assert len(set(posts)) == len(posts) >= 2
    assert all("Denim" in post for post in posts)
