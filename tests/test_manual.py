"""The manual's examples run, its links resolve, and it stays short."""

import csv
import datetime
import importlib
import re
import shlex
import threading
from pathlib import Path

import pytest

import fashionsim
from fashionsim.cli import main
from tests.agent.mock_endpoint import MockEndpoint

ROOT = Path(__file__).parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
WORD_LIMIT = 25_000
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SERVICES = {"http://localhost:8000": "server_url", "http://localhost:8080/v1": "model_url"}
"""The addresses in the examples, and the fixtures whose addresses replace them."""


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    """The page's code blocks, each padded so that a traceback gives its line in the page."""
    text = read(page)
    found = (block for block in FENCE.finditer(text) if block[1] == language)
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in found]


def commands(page):
    """The arguments of each `fashionsim` command in the page's shell blocks."""
    lines = "".join(blocks(page, "sh")).splitlines()
    found = (re.search(r"(?:^|^uv run |; do )fashionsim ([^;]*)", line) for line in lines)
    return [shlex.split(command[1], comments=True) for command in found if command]


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", FENCE.sub("", read(page)))
    return [target for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def write_csv(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


pytestmark = pytest.mark.usefixtures("bare_environment")


@pytest.fixture
def exports(bare_environment):
    """The files that the guide's reader has exported: 20 weeks of sales, and then one more."""
    products = [("TEA", "Tea", 6, 3), ("MUG", "Mug", 12, 5), ("JAM", "Jam", 4, 2)]

    def sales(days):
        yield "Date", "SKU", "Quantity", "Price"
        for day in days:
            date = datetime.date(2024, 1, 1) + datetime.timedelta(day)
            for number, (sku, _, price, _) in enumerate(products):
                yield date, sku, 1 + day * (number + 2) % 7, price

    write_csv("orders_export.csv", sales(range(140)))
    write_csv("next_weeks_orders.csv", sales(range(140, 147)))
    for name in ("products_export.csv", "inventory_export.csv"):
        write_csv(name, [("SKU", "Name", "Price", "Cost", "Stock"), *((*row, 2) for row in products)])


@pytest.fixture
def my_shop(exports):
    assert main(next(words for words in commands(DOCS / "your-shop.md") if words[0] == "new")) == 0


@pytest.fixture
def model_url():
    pytest.importorskip("openai")
    with MockEndpoint() as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.01,), daemon=True).start()
        yield endpoint.url
        endpoint.shutdown()


@each_page([page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(page, request):
    """A page's examples share a namespace, as they would in a reader's interpreter."""
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        if "stable_baselines3" in code:
            pytest.importorskip("stable_baselines3")
        if "import jax" in code:
            pytest.importorskip("jax")
        if '"my_shop"' in code:
            request.getfixturevalue("my_shop")
        for address, fixture in SERVICES.items():
            if address in code:
                code = code.replace(address, request.getfixturevalue(fixture))
        assert "localhost" not in code, "add the address to SERVICES"
        exec(compile(code, str(page), "exec"), namespace)


def test_the_readme_quotes_what_its_first_command_prints(capsys):
    assert main(commands(README)[0]) == 0
    assert capsys.readouterr().out.splitlines()[0] == blocks(README, "text")[0].strip()


def test_the_readmes_first_command_plays_the_best_days_of_cover():
    _, task, _, policies = commands(README)[0]
    sim, profits = fashionsim.make_batch(task, split="test"), {}
    for policy in (f"cover:{days}" for days in range(1, 121)):
        sim.reset()
        profits[policy] = sim.rollout(policy)["profit"][0]
    assert max(profits, key=profits.get) in policies.split(",")


@each_page([README, DOCS / "your-shop.md", DOCS / "shopify.md"])
def test_the_commands_run_in_order(page, exports):
    """But for those that need a live shop. Training is cut short."""
    offline = [words for words in commands(page) if not {"--live", "undo"} & set(words)]
    assert offline
    for words in offline:
        assert main([*words, "--generations", "2"] if words[0] == "train" else words) == 0, words
        outputs = [words[at + 1] for at, word in enumerate(words) if word in ("--report", "--csv", "--out")]
        assert all(Path(output).stat().st_size for output in outputs)


@each_page([page for page in PAGES if commands(page)])
def test_every_command_has_the_flags_that_it_is_shown_with(page, capsys):
    for command, *arguments in commands(page):
        assert main([command, "--help"]) == 0
        known = re.findall(r"--[a-z-]+", capsys.readouterr().out)
        assert [word for word in arguments if word.startswith("--") and word not in known] == []


def test_the_example_settings_load():
    fashionsim.copy_task("fashion", "store")
    Path("store/scenario.toml").write_text(blocks(DOCS / "store.md", "toml")[0], encoding="utf-8")
    Path("shop.toml").write_text(blocks(DOCS / "multichannel.md", "toml")[0], encoding="utf-8")
    assert [fashionsim.describe(task).horizon for task in ("store", "shop.toml")] == [30, 30]


def test_every_public_name_is_in_the_manual():
    words = set(re.findall(r"\w+", " ".join(map(read, PAGES))))
    assert sorted(set(fashionsim.__all__) - words) == []


@each_page([*PAGES, ROOT / "CHANGELOG.md"])
def test_every_import_path_exists(page):
    for path in re.findall(r"`(fashionsim(?:\.\w+)+)", read(page)):
        module, _, name = path.rpartition(".")
        if not hasattr(importlib.import_module(module), name):
            importlib.import_module(path)


@each_page([*PAGES, ROOT / "CHANGELOG.md"])
def test_every_link_and_anchor_exists(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page_and_every_image_is_shown():
    def linked(*pages):
        return {(page.parent / link.partition("#")[0]).resolve() for page in pages for link in links(page)}

    assert {page.resolve() for page in DOCS.glob("*.md")} <= linked(README)
    assert {image.resolve() for image in DOCS.glob("images/*")} <= linked(*PAGES)


def test_the_source_names_only_pages_that_exist():
    folders = "fashionsim", "kernels", "server", "social_media", "data", "bench", "examples"
    files = [file for name in folders for file in (ROOT / name).rglob("*") if file.suffix in (".py", ".toml")]
    named = {(file, page) for file in files for page in re.findall(r"docs/[\w-]+\.md", read(file))}
    assert [(file, page) for file, page in named if not (ROOT / page).exists()] == []


def test_the_environments_pages_have_the_same_headings():
    pages = [DOCS / f"{name}.md" for name in {task.environment for task in fashionsim.list_tasks()}]
    assert len({tuple(re.findall(r"^## .+", read(page), re.MULTILINE)) for page in pages}) == 1


def test_the_manual_is_within_its_word_limit():
    assert sum(len(read(page).split()) for page in PAGES) <= WORD_LIMIT
