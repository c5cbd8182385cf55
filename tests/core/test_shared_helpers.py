"""The wording, the renderer of validation errors and the loading steps that every engine shares."""

import os

import pytest
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fashionsim.core.errors import InputError
from fashionsim.core.loading import TaskSource, file_stamp, files_stamp, read_settings
from fashionsim.core.validation import explain, validate
from fashionsim.core.wording import and_more, counted, first_lines, listed, truncated


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")

    units: int = Field(ge=1, le=5000)


def test_counts_and_lists_read_as_english():
    counts = [counted(count, "day") for count in (0, 1, 1.0, 2.5, 12_345_678_901)]
    assert counts == ["0 days", "1 day", "1 day", "2.5 days", "12,345,678,901 days"]
    assert [and_more("abc", most) for most in (2, 3)] == ["a, b and 1 more", "a, b, c"]
    assert and_more("abc", 2, "; ") == "a; b; and 1 more"
    assert (listed("ab"), listed("abc", 1)) == ("'a', 'b'", "'a' and 2 more")
    assert [first_lines("abc", most) for most in (2, 3)] == [["a", "b", "and 1 more"], ["a", "b", "c"]]
    assert (truncated("abc", 3), truncated("abcd", 3)) == ("abc", "abc…")


def test_an_action_and_a_settings_file_give_the_same_cause():
    with pytest.raises(ValidationError) as action:
        Order.model_validate({"units": 6000, "unit": 1})
    assert explain(action.value) == "units: must be at most 5,000; unit: is not a field here"
    assert explain(action.value, 1, verbatim=True) == (
        "units: Input should be less than or equal to 5000; and 1 more"
    )
    with pytest.raises(InputError) as file:
        validate(Order, {"units": 6000, "unit": 1}, "shop.toml", {"unit": 1})
    assert file.value.problems == (
        "shop.toml, key units: must be at most 5,000, not 6000",
        "keyword unit: is unknown (did you mean 'units'?)",
    )


def test_a_stamp_sees_an_edit_that_keeps_the_size_and_the_time(tmp_path):
    path = tmp_path / "stock.csv"
    assert file_stamp(path) is None
    path.write_text("1")
    before, status = file_stamp(path), path.stat()
    path.write_text("2")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_stamp(path) != before


def stamp_of(folder, **settings):
    return files_stamp([folder / "scenario.toml"])


def build(folder, **settings):
    return read_settings(folder)[0] | settings


def test_a_source_shares_one_build_until_its_files_change(tmp_path):
    def opened(**settings):
        return TaskSource.open(tmp_path, settings, lambda task: task, stamp_of, build)

    source = opened()
    assert source.load() == {} and source.changed() is None
    assert opened().load() is source.load()
    assert opened(reward="profit").load() == {"reward": "profit"}
    (tmp_path / "scenario.toml").write_text("horizon = 3")
    fresh = source.changed()
    assert fresh.load() == {"horizon": 3} and fresh.changed() is None
