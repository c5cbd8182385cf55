"""The disk cache, tried on a toy engine in a copy of the package so that no real kernel is recompiled."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fashionsim
from fashionsim.kernels.runtime import cache, jit

ENTRY = """
from fashionsim.kernels.runtime.jit import kernel
from fashionsim.kernels.shared import fee
from fashionsim.kernels.toy.callee import price

def bill(units):
    return units * price() + fee()

bill = kernel(bill, "toy")
"""
CALLEE = "from fashionsim.kernels.runtime.jit import stage\n\n@stage\ndef {name}():\n    return {value}\n"


class Toy:
    def __init__(self, root):
        self.root, self.kernels = root, root / "fashionsim" / "kernels"
        (self.kernels / "toy").mkdir(parents=True)
        for folder in (self.kernels.parent, self.kernels, self.kernels / "toy"):
            (folder / "__init__.py").touch()
        (self.kernels / "runtime").mkdir()
        for module in (cache, cache, jit, jit):
            shutil.copy(module.__file__, self.kernels / "runtime")
        (self.kernels / "toy" / "entry.py").write_text(ENTRY)
        self.write("toy/callee.py", "price", 3)
        self.write("shared.py", "fee", 1)

    def write(self, file, name, value):
        (self.kernels / file).write_text(CALLEE.format(name=name, value=value))

    def run(self, before=""):
        """The bill for ten units in a new process, and whether that process said it was compiling."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        home = str(self.root / "home")
        # -S leaves out the import hook of an editable install, which would find the real kernels.
        result = subprocess.run(
            [
                sys.executable,
                "-SBc",
                f"{before}\nfrom fashionsim.kernels.toy.entry import bill; print(bill(10))",
            ],
            cwd=self.root,
            env=kept | {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return int(result.stdout), "compiling" in result.stderr

    def entries(self):
        return list(self.root.rglob("*.nbc"))

    def block(self, folder):
        """A file in a folder's place stops even root from writing there."""
        Path(self.root, folder).touch()


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path)


def test_a_kernel_is_reused_until_a_callee_in_another_file_changes(toy):
    assert toy.run() == (31, True)
    assert toy.run() == (31, False)
    toy.write("toy/callee.py", "price", 4)
    assert toy.run() == (41, True)
    toy.write("shared.py", "fee", 2)
    assert toy.run() == (42, True)
    assert len(toy.entries()) == 1


def test_a_read_only_install_caches_in_the_users_folder_and_mends_a_torn_entry(toy):
    toy.block("fashionsim/kernels/__pycache__")
    assert toy.run() == (31, True)
    (entry,) = toy.entries()
    assert entry.is_relative_to(toy.root / "home")
    entry.write_bytes(entry.read_bytes()[:500])
    assert toy.run() == (31, True)
    assert toy.run() == (31, False)


def test_kernels_run_where_nothing_is_writable(toy):
    toy.block("fashionsim/kernels/__pycache__")
    toy.block("home")
    assert toy.run() == (31, True)
    assert not toy.entries()


def test_a_value_that_the_source_does_not_show_is_noticed_too(toy):
    callee = (
        CALLEE.format(name="price", value="PRICES[0]")
        + "import os, numpy\nPRICES = numpy.array([int(os.environ['PRICE'])])\n"
    )
    (toy.kernels / "toy" / "callee.py").write_text(callee)
    three, five = (f"import os; os.environ['PRICE'] = '{price}'" for price in (3, 5))
    assert [toy.run(three), toy.run(three), toy.run(five)] == [(31, True), (31, False), (51, True)]


def test_what_the_cache_cannot_vouch_for_is_compiled_afresh(toy):
    callee = (
        CALLEE.format(name="price", value="Price.NOW.value")
        + "import enum\nPrice = enum.Enum('Price', {'NOW': 7})\n"
    )
    (toy.kernels / "toy" / "callee.py").write_text(callee)
    assert toy.run()[0] == 71
    assert not toy.entries()


def test_a_function_with_an_overload_elsewhere_is_compiled_afresh(toy):
    (toy.kernels / "toy" / "callee.py").write_text("def price(): ...\n")
    overload = (
        "from numba.extending import overload; from fashionsim.kernels.toy.callee import price\n"
        "overload(price)(lambda: lambda: 7)"
    )
    assert toy.run(overload)[0] == 71
    assert not toy.entries()


@pytest.mark.parametrize(
    "change",
    [
        "from numba.core import compiler; del compiler.CompileResult._reduce",
        "import numba, sys; sys.modules['fashionsim.kernels.runtime.pipeline'] = None",
    ],
)
def test_kernels_run_where_numbas_private_parts_have_changed(toy, change):
    assert toy.run(change) == (31, True)


def test_an_attribute_is_not_taken_for_the_global_of_its_name():
    scope = {"unknowable": object()}
    exec("def attribute(row): return row.unknowable\ndef global_(): return unknowable", scope)
    assert cache.fingerprint(scope["attribute"])
    with pytest.raises(cache.Opaque):
        cache.fingerprint(scope["global_"])


@pytest.mark.parametrize("task", ["easy", "kirana", "drugstore"])
def test_a_networks_tables_have_a_type_that_survives_the_disk(task):
    """Otherwise the kernel that is loaded never matches its arguments, and is loaded again at each call."""
    kind = type(fashionsim.make_batch(task).network().tables)
    assert pickle.loads(pickle.dumps(kind)) is kind
