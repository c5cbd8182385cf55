"""Whatever we write is there whole, or as it was."""

import ast
import contextlib
import errno
import io
import os
import re
import signal
import stat
from pathlib import Path

import pytest

import fashionsim
from fashionsim.agent import play, replay
from fashionsim.cli import main
from fashionsim.io import saving

resource = pytest.importorskip("resource")

ROOT = Path(__file__).parents[2]
WRITERS = {
    *("write_text", "write_bytes", "touch", "mkdir", "makedirs", "rename", "savetxt", "tofile", "savefig"),
    *("copyfile", "copy2", "copytree", "move", "write_html", "write_image", "mkstemp", "NamedTemporaryFile"),
}
TO_A_FILE_OBJECT = {"np.save", "np.savez", "np.savez_compressed", "book.save"}
OPENERS = {"open", "FileIO", "ZipFile", "fdopen"}
# The last makes samples in a folder that it deletes.
EXEMPT = {f"fashionsim/io/{name}.py" for name in ("saving", "transactions", "workbooks")} | {"server/warm.py"}


def writes_by_itself(call):
    whole = ast.unparse(call.func)
    owner, _, name = whole.rpartition(".")
    given = [*call.args, *(each.value for each in call.keywords if each.arg == "mode")]
    if name in OPENERS:
        modes = [
            each.value for each in given if isinstance(each, ast.Constant) and isinstance(each.value, str)
        ]
        return any(re.fullmatch(r"[wxa][bt+]*|r[bt]?\+b?", mode) for mode in modes)
    if whole in TO_A_FILE_OBJECT:
        return ast.unparse(given[0]) not in ("file", "content")
    return whole in ("os.replace", "shutil.copy") or (name in WRITERS and owner not in ("", "saving"))


def other_writes(source):
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    return [ast.unparse(call) for call in calls if writes_by_itself(call)]


def test_nothing_else_in_the_source_writes_to_disk():
    assert (
        len(other_writes("open(p, 'w'); p.open(mode='ab'); p.write_text(t); np.savez(p); p.open('rb')")) == 4
    )
    files = [
        file for folder in ("fashionsim", "server", "social_media") for file in (ROOT / folder).rglob("*.py")
    ]
    found = {file.relative_to(ROOT).as_posix(): other_writes(file.read_text("utf-8")) for file in files}
    assert {name: calls for name, calls in found.items() if calls and name not in EXEMPT} == {}


@contextlib.contextmanager
def room_for(size):
    """As on a full disk, a write stops partway and then fails."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def tree(folder=Path()):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def sales(days):
    lines = [f"2024-01-{day:02},item{sku},{sku},9.5\n" for day in range(1, days + 1) for sku in range(1, 9)]
    Path("sales.csv").write_text("date,sku,quantity,price\n" + "".join(lines))


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("new kirana deep/er/shop", "deep/er/shop/"),
        ("new drugstore deep/shop", "deep/shop/"),
        ("new hard deep/shop.toml", "deep/shop.toml"),
        ("new --from products.csv deep/shop.toml", "deep/shop.toml"),
        ("compare easy --policies pass --episodes 9 --csv old.csv", "old.csv"),
        ("compare easy --policies pass --episodes 9 --report old.html", "old.html"),
    ],
)
def test_a_full_disk_is_named_and_leaves_everything_as_it_was(command, named, capsys):
    Path("products.csv").write_text("name,cost,price,stock,daily sales\nTea,2,5,10,1\nRice,3,6,10,1\n")
    Path("old.csv").write_text("old"), Path("old.html").write_text("old")
    fashionsim.compare("easy", ["pass"], 2, trace=True)  # compiled while there is room
    before = tree()
    with room_for(200):
        status = main(command.split())
    last = capsys.readouterr().err.splitlines()[-1]
    assert (status, tree()) == (2, before)
    assert last.startswith(f"error: {named}") and last.endswith(os.strerror(errno.EFBIG))


@pytest.mark.parametrize("command", ["new --sales sales.csv deep/other", "update shop --sales sales.csv"])
def test_an_import_that_runs_out_of_room_at_any_file_changes_nothing(command, monkeypatch, capsys):
    sales(20)
    assert main(["new", "--sales", "sales.csv", "shop", "--margin", "0.3"]) == 0
    sales(28)
    before, places = tree(), set()

    def fsync(descriptor):
        if next(writes) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    for failing in range(99):  # noqa: B007
        writes = iter(range(99))
        if not main([*command.split(), "--margin", "0.3"]):
            break
        last = capsys.readouterr().err.splitlines()[-1]
        assert last.endswith("No space left on device")
        assert tree() == before
        places.add(
            bool(re.match(r"error: (shop|deep/other)(/\w+\.\w+)?: ", last))
            or ("working files" in last and "scratch")
        )
    assert places == {True, "scratch"}
    assert tree() != before


@pytest.mark.parametrize("room", [100, 13_000], ids=["as it opens", "as it commits"])
def test_an_imports_database_that_runs_out_of_room_is_named(room):
    sales(28)
    before = tree()
    with room_for(room), contextlib.redirect_stderr(io.StringIO()) as told:
        status = main(["new", "--sales", "sales.csv", "shop", "--margin", "0.3"])
    assert (status, tree()) == (2, before)
    assert re.search(f"cannot hold the import's working file.*{os.strerror(errno.EFBIG)}", told.getvalue())


def test_a_snapshot_and_a_policy_keep_their_old_files():
    sim = fashionsim.make_batch("easy")
    sim.reset()
    for saved in (sim.snapshot(), fashionsim.LearnedPolicy.load(ROOT / "data/learned/store.json")):
        Path("old").write_text("old")
        with room_for(700), pytest.raises(OSError) as caught:
            saved.save("old")
        assert (caught.value.errno, caught.value.filename, tree()) == (
            errno.EFBIG,
            "old",
            {Path("old"): b"old"},
        )


def test_a_transcript_keeps_whole_lines_and_resumes():
    (whole,) = play("easy", "pass", baselines=(), transcripts="whole").transcripts
    size = whole.stat().st_size - 700
    with room_for(size), pytest.raises(OSError) as caught:
        play("easy", "pass", baselines=())
    path = Path(caught.value.filename)
    assert path.read_bytes() == whole.read_bytes()[:size].rpartition(b"\n")[0] + b"\n"
    assert play("easy", "pass", baselines=()).counts["resumed_steps"] > 0
    assert replay(path) == replay(whole)


def test_links_and_permissions_stay_and_a_pipe_is_written_in_place():
    real, link = Path("real"), Path("link")
    real.touch(0o600), link.symlink_to(real)
    saving.write_text(link, "new")
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode), link.is_symlink()) == ("new", 0o600, True)
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    saving.write_text("pipe", "through")
    assert os.read(reader, 99) == b"through"
    os.close(reader)


def test_a_new_file_never_takes_anothers_place():
    with pytest.raises(FileExistsError), saving.replacing("taken", new=True) as file:
        file.write(b"ours")
        Path("taken").write_text("theirs")
    assert tree() == {Path("taken"): b"theirs"}
