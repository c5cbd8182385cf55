import shutil
from datetime import date, timedelta
from pathlib import Path

import openpyxl
import pytest

import fashionsim
from fashionsim.core.errors import InputError
from fashionsim.social_media.feed import tone_of, write_posts
from fashionsim.social_media.google_trends import load_replay, read_series
from fashionsim.store.loader import load_scenario, scenario_folder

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
        (EXPORT.replace("2024-01-07", "2024-13-07"), "row 4, column Week: '2024-13-07' is not a date"),
        (EXPORT.replace("-14,", "-14T05,"), "has hourly rows"),
        ("Day,a\n01/01/2024,1\n01/02/2024,2\n01/03/2024,3\n", "could be day or month first"),
        ("Region,denim\nGoa,100\n", "not a Google Trends export"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario("fashion", social={"replay": export(tmp_path, text)})


WEEKS = [date(2023, 12, 3) + timedelta(weeks=week) for week in range(20)]
MONTHS = [date(2023 + month // 12, 1 + month % 12, 1) for month in range(14)]
DAYS = [date(2024, 2, 1) + timedelta(day) for day in range(40)]
FULL_DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00Z", "%d/%m/%Y", "%m/%d/%Y"),
    *("%d.%m.%y", "%m/%d/%y", "%d-%b-%Y", "%d-%b-%y", '"%b %d, %Y"', "%d %B %Y", '"%B %d, %Y"'),
]


def assert_days_since_the_first(series, dates):
    """Each date's value is a fifth of its day number, so a misread date bends the line."""
    assert series == {"denim": pytest.approx([day / 5 for day in range((dates[-1] - dates[0]).days + 1)])}


@pytest.mark.parametrize(
    ("dates", "forms"),
    [(DAYS, FULL_DATES), (WEEKS, FULL_DATES), (MONTHS, [*FULL_DATES, "%Y-%m", "%b-%y", "%b %Y", "%B %Y"])],
    ids=["daily", "weekly", "monthly"],
)
def test_dates_read_alike_however_a_spreadsheet_wrote_them(tmp_path, dates, forms):
    for form in forms:
        rows = [f"{day.strftime(form)},{(day - dates[0]).days / 5}\n" for day in dates]
        for ordered in (rows, rows[::-1]):
            assert_days_since_the_first(
                read_series(export(tmp_path, "When,denim\n" + "".join(ordered))), dates
            )


def test_a_workbooks_dates_are_read(tmp_path):
    book = openpyxl.Workbook()
    for row in [("Week", "denim"), *((day, (day - WEEKS[0]).days / 5) for day in WEEKS)]:
        book.active.append(row)
    book.save(tmp_path / "trend.xlsx")
    assert_days_since_the_first(read_series(tmp_path / "trend.xlsx"), WEEKS)


def test_the_flag_that_pytrends_adds_is_not_a_series(tmp_path):
    text = "date,501,isPartial\n2024-01-01,4,False\n2024-01-02,8,True\n"
    assert read_series(export(tmp_path, text)) == {"501": [4, 8]}


def test_names_that_differ_in_a_vowel_sign_are_not_paired(tmp_path):
    path = export(tmp_path, "Day,कुर्ती: (India),कुर्ता: (India)\n2024-01-01,1,2\n2024-01-02,2,1\n")
    assert load_replay(path, ["कुर्ता", "कुर्ती"]).curves == {"कुर्ता": (1, 0.5), "कुर्ती": (0.5, 1)}


@pytest.fixture
def boutique(tmp_path):
    """The fashion task, beside an export in which one series rises and one falls."""
    folder = shutil.copytree(scenario_folder("fashion"), tmp_path / "boutique")
    rows = "".join(f"{day},{1 + week},{20 - week}\n" for week, day in enumerate(WEEKS))
    export(folder, "Week,yeezy: (India),denim: (India)\n" + rows)
    with (folder / "scenario.toml").open("a") as file:
        file.write('replay = "trend.csv"\n')
    return folder


def openings(scenario):
    return {topic: curve[0] for topic, curve in scenario.replay.curves.items()}


def test_replay_topics_take_the_place_of_matching_by_name(boutique):
    assert openings(load_scenario(boutique)) == {"Denim": 1}
    assert "'yeezy: (India)' matches no topic" in fashionsim.check(boutique)[0]
    with (boutique / "scenario.toml").open("a") as file:
        file.write('[social.replay_topics]\nStreetwear = "Yeezy"\n')
    assert openings(load_scenario(boutique)) == {"Streetwear": 0.05}
    assert fashionsim.check(boutique) == []


def test_a_varied_store_can_be_paired_anew_or_given_another_export(boutique):
    varied = fashionsim.vary(boutique, 1)
    assert openings(load_scenario(varied, social={"replay_topics": {"Denim": "yeezy"}})) == {"Denim": 0.05}
    assert load_scenario(varied, social=None).replay is None
    with pytest.raises(InputError, match="covers 15 days"):
        load_scenario(varied, social={"replay": export(boutique.parent)})


@pytest.mark.parametrize(
    ("social", "cause"),
    [
        ({"replay_topics": {"Denm": "yeezy"}}, "'Denm' is not a category.*did you mean 'Denim'"),
        ({"replay_topics": {"Denim": "jeans"}}, "has no series 'jeans'; it has 'yeezy"),
        ({"replay_topics": {"Denim": "yeezy"}, "replay": None}, "needs social.replay"),
    ],
)
def test_wrong_replay_topics_are_named(boutique, social, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario(boutique, social=social)


def test_a_snapshot_outlives_a_move_of_the_folder(boutique):
    sim = fashionsim.make_batch(boutique)
    obs = sim.reset()
    moved = fashionsim.make_batch(boutique.rename(boutique.with_name("moved")))
    assert (moved.restore(sim.snapshot()) == obs).all()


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
