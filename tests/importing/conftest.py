import os
from functools import cache

import pytest
import typer

from fashionsim.cli import dispatch
from fashionsim.cli.dispatch import build_app


@cache
def _command(*commands):
    return typer.main.get_command(build_app(dict(commands)))


@pytest.fixture(autouse=True)
def _without_fixed_costs(monkeypatch):
    """Do not wait for the disk, and build each command's parser once."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(dispatch, "build_app", lambda commands: _command(*commands.items()))
