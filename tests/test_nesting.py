"""Input that is nested or repeated past reason is refused before it is taken apart."""

import tomllib

import pytest

import fashionsim
from fashionsim import InputError, LearnedPolicy
from fashionsim.agent import replay
from fashionsim.io.toml import MAX_NESTING, parse_toml

SHAPES = {
    "key": lambda n: ".".join("a" * n) + " = 1",
    "quoted": lambda n: " .\t".join(['"a b"', "'#'"][at % 2] for at in range(n)) + " = 1",
    "table": lambda n: f"[{'.'.join('1' * n)}]",
    "inline": lambda n: f"x = {{ {'.'.join('a' * n)} = 1 }}",
    "arrays": lambda n: "x = " + "[" * n + "]" * n,
    "tables": lambda n: "x = " + "{ a = " * n + "1" + "}" * n,
}
DEEP = "a." * 20 + "[{" * 20
TEXTS = [
    f"# {DEEP} '''",
    f'z = "\\"{DEEP}\\\\"',
    f"z = '{DEEP}\\'",
    f'z = """"{DEEP}\\"""{DEEP}"""""',
    f"z = '''''{DEEP}\"\"\"''''",
    "z = [" + "[1.5, 2.5], " * 20 + '"", 1979-05-27T07:32:00.5]',
]


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("before", TEXTS)
def test_the_limit_is_exact_whatever_text_comes_before(before, shape):
    sound = f"{before}\n{shape(MAX_NESTING)}"
    assert parse_toml(sound, "t") == tomllib.loads(sound)
    with pytest.raises(InputError, match="line 2: is nested too deeply: the limit is 8"):
        parse_toml(f"{before}\n{shape(MAX_NESTING + 1)}", "t")


@pytest.mark.parametrize("line", ["[k{}.a]", "k{}.a.'b' = 1.5", "k{} = [{{}}]", "[[k{}]]"])
def test_tables_are_counted_and_figures_and_text_are_not(line, monkeypatch):
    monkeypatch.setattr("fashionsim.io.toml.MAX_TABLES", 10)
    sound = "\n".join(["price = 1.5", f"note = '{DEEP}'", *map(line.format, range(5))])
    assert parse_toml(sound, "t") == tomllib.loads(sound)
    with pytest.raises(InputError, match="too many tables and lists: the limit is 10"):
        parse_toml(f"{sound}\n[more]", "t")


@pytest.mark.parametrize(
    ("task", "file"), [("easy", "a.toml"), ("kirana", "a/scenario.toml"), ("drugstore", "a/scenario.toml")]
)
def test_every_engine_keeps_the_limit(task, file, tmp_path):
    fashionsim.copy_task(task, path := tmp_path / file.partition("/")[0])
    (tmp_path / file).write_text(f'description = """\n"""\n{SHAPES["key"](2000)}')
    with pytest.raises(InputError, match="line 3: is nested too deeply"):
        fashionsim.make(path)


POLICY = '{"format": "fashionsim policy", "environment": "store", "trained": {}, "networks": '


@pytest.mark.parametrize(
    ("read", "name", "text", "cause"),
    [
        (fashionsim.check, "a.toml", f"products = [{'{},' * 30_000}]", "has 30,000 entries"),
        (LearnedPolicy.load, "a.json", "[" * 100_000, "not JSON"),
        (LearnedPolicy.load, "a.json", POLICY + "[" * 500 + "]" * 500 + "}", "damaged"),
        (
            LearnedPolicy.load,
            "a.json",
            POLICY + "{" + ",".join(f'"{n}":0' for n in range(20_000)) + "}}",
            "20,000 places",
        ),
        (replay, "a.jsonl", "[" * 100_000, "not a fashionsim transcript"),
    ],
    ids=range(5),
)
def test_other_sprawl_gets_a_short_answer(read, name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)
