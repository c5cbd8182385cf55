import sys

import pytest

from fashionsim import InputError
from fashionsim.policies.lookup import find_policy


def test_two_policy_files_of_one_name_are_never_mistaken_for_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for version in ("v1", "v2"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "twin_policy.py").write_text(f"def policy(): return {version!r}")
    assert find_policy(f"{tmp_path}/v1/twin_policy.py:policy", {})() == "v1"
    with pytest.raises(InputError, match="rename the file"):
        find_policy(f"{tmp_path}/v2/twin_policy.py:policy", {})
