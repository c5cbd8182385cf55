import pytest

from fashionsim.cli import main
from tests.training.small import write_shop


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The folder `shop`, in the working folder."""
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path / "shop")
    return "shop"


@pytest.fixture
def cli(capsys):
    """Gives the exit status, stdout and stderr."""
    return lambda *words: (main([str(word) for word in words]), *capsys.readouterr())


@pytest.fixture
def refusal(cli):
    """The one line with which a command is refused."""

    def run(*words):
        status, out, err = cli(*words)
        err = "".join(line for line in err.splitlines(True) if "compiling kernels" not in line)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        assert err.startswith("error: ")
        assert len(err) < 400
        return err

    return run
