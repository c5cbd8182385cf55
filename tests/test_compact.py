"""Views within a budget of tokens."""

import re

import pytest

import fashionsim
from bench.grpo import rollout, token_counter
from examples import train_grpo
from fashionsim import InputError, ToolEnvironment
from fashionsim.adapters.tool_rollout import LEAST_VIEW
from fashionsim.compact import Listing, estimate_tokens, fit
from tests.adapters.test_tools import KIOSK
from tests.multichannel import shops as retailers
from tests.server.toy import Jar
from tests.store import shops as stores

TASKS = ["kirana", "fashion", "expert", "supermarket", "full_store_audit", KIOSK]
LEFT_OUT = re.compile(r"([\d,]+) of ([\d,]+) left out")


@pytest.fixture(scope="module")
def count():
    pytest.importorskip("tokenizers")
    return token_counter()


def is_row(line):
    return "|" in line and not line.endswith("):")


def rows_under(title, text):
    lines = text.splitlines()
    start = next(at for at, line in enumerate(lines) if line.startswith(f"{title} (")) + 1
    end = next((at for at, line in enumerate(lines) if at >= start and not is_row(line)), len(lines))
    return [line.split("|") for line in lines[start:end]]


@pytest.mark.parametrize("task", TASKS)
def test_a_view_keeps_its_budget_by_a_real_tokenizer(task, count):
    env = fashionsim.make(task)
    observation, heuristic = env.reset(1), env.player("heuristic")
    assert count(observation.to_compact_text(2400)) <= 2400
    for _ in range(5):
        observation = env.step(heuristic(observation))
        for tokens in (LEAST_VIEW - 20, 700):
            assert count(observation.to_compact_text(tokens)) <= tokens
        exact = observation.to_compact_text(700, count_tokens=count)
        assert (550 if "left out" in exact else 0) < count(exact) <= 700


@pytest.mark.parametrize("task", ["easy", "fashion", "full_store_audit"])
def test_the_examples_rollouts_fit_its_limits(task, count):
    tools, limit = train_grpo.environment(task, count), train_grpo.completion_tokens(task, count)
    for row in train_grpo.rows(task, 2):
        opening, *turns = map(count, rollout(tools, "heuristic", **row))
        assert opening <= train_grpo.OPENING_TOKENS and max(turns[1::2]) <= train_grpo.STEP_TOKENS
        assert len(turns) == 6 and sum(turns) < limit


def large_store(tmp_path):
    names = [f"Item {number}" for number in range(1500)]
    stock = [stores.stocked(name, quantity=1 if name == "Item 777" else 900) for name in names]
    return stores.shop(stock, [stores.offered(name) for name in names]), "Stock", "Item 777"


def large_retailer(tmp_path):
    task = retailers.shop()
    products = [
        task.products[0].model_copy(update={"name": f"चाय {n}", "stock": 1 if n == 777 else 90})
        for n in range(1000)
    ]
    return task.model_copy(update={"products": tuple(products)}), "Products", "चाय 777"


def large_history(tmp_path):
    sales = (
        f"2024-01-{day:02},p{n},{5 if n != 777 or day < 4 else 90}"
        for n in range(1500)
        for day in (1, 3, 4, 5, 20)
    )
    (tmp_path / "sales.csv").write_text("date,product,units\n" + "\n".join(sales))
    (tmp_path / "products.csv").write_text(
        "product,price,cost\n" + "".join(f"p{n},2,1\n" for n in range(1500))
    )
    (tmp_path / "scenario.toml").write_text("test_from = 2024-01-18\n")
    return tmp_path, "Shelves", "p777"


@pytest.mark.parametrize("large", [large_store, large_retailer, large_history])
def test_a_large_shop_shows_what_is_running_out_and_counts_the_rest(large, tmp_path, count):
    task, title, urgent = large(tmp_path)
    env = fashionsim.make(task)
    env.reset(0)
    text = env.step(env.pass_action()).to_compact_text(600)
    rows, (left_out, total) = rows_under(title, text), LEFT_OUT.search(text).groups()
    assert count(text) <= 600 and rows[0][0] == urgent
    assert len(rows) + int(left_out.replace(",", "")) == int(total.replace(",", "")) >= 1000


def test_a_stores_row_is_enough_to_order_by():
    env = fashionsim.make("fashion")
    text = env.reset(0).to_compact_text(20_000)
    assert not LEFT_OUT.search(text) and len(rows_under("Posts", text)) == 10
    rows = rows_under("Stock", text) + rows_under("Not stocked", text)
    orders = [{"product": row[0], "seller": f"Seller {row[-1][0]}", "quantity": 1} for row in rows]
    quoted = {row[0]: float(row[-1].split()[1]) for row in rows}
    placed = {
        order.product_name: order.buy_price_inr for order in env.step({"orders": orders}).pending_orders
    }
    assert len(quoted) == 60 and placed == quoted


def test_an_audits_lists_put_faults_within_reach():
    env = fashionsim.make("full_store_audit")
    env.reset(1)
    listing = env.step({"command": "query_products"})
    limit, seen = int(re.search(r"with limit (\d+)", listing.to_compact_text(1500))[1]), []
    for page in range(1, len(listing.data["products"]) // limit + 2):
        answer = env.step({"command": "query_products", "params": {"limit": limit, "page": page}})
        if answer.data["products"]:
            seen += [row[0] for row in rows_under("Products", answer.to_compact_text(1500))]
    assert seen == [product["handle"] for product in listing.data["products"]]
    stock = env.step({"command": "query_inventory"})
    text = stock.to_compact_text(150)
    assert LEFT_OUT.search(text)
    lowest = min(min(row["levels"].values()) for row in stock.data["inventory"])
    assert str(lowest) in rows_under("Stock", text)[0][1:]


def test_terms_are_told_once_and_again_when_they_change():
    def view(price):
        rows = [("tea", 5, price, "A"), ("rice|brown", 0, 9, "B")]
        return fit([Listing("Shelf", ("name", "stock", "price", "seller"), rows, "later", 2)], 200, len, told)

    told = {}
    assert rows_under("Shelf", view(3))[0] == ["tea", "5", "3", "A"]
    assert rows_under("Shelf", view(3))[0] == ["tea", "5"]
    assert view(4).splitlines()[1:] == ["tea|5|4", '"rice|brown"|0']


def test_a_row_that_was_left_out_comes_with_its_terms():
    tools = ToolEnvironment("fashion", opening_tokens=1400, step_tokens=900)
    opening = tools.reset(seed=0, start_step=2)
    known, rows = {row[0] for row in rows_under("Stock", opening)}, rows_under("Stock", tools.wait())
    assert {row[0] in known for row in rows} == {True, False}
    assert all(row[-1].endswith("d") != (row[0] in known) for row in rows)


def test_an_outsiders_text_loses_its_middle():
    class Long(Jar):
        def to_text(self, catalog=None):
            return f"Rules first. {'word ' * 5000}The jar holds {self.coins}."

    text = Long(coins=3).to_compact_text(100)
    assert text.startswith("Rules first.") and text.endswith("holds 3.") and "characters left out" in text
    assert estimate_tokens(text) <= 100
    assert Jar(coins=3).to_compact_text(100) == Jar(coins=3).to_text()


def test_rules_are_never_cut_and_a_rejection_keeps_the_budget():
    with pytest.raises(InputError, match=r"opening_tokens is too few.*needs at least \d"):
        ToolEnvironment("fashion", opening_tokens=300).reset(seed=0)
    tools = ToolEnvironment("kirana", step_tokens=LEAST_VIEW)
    tools.reset(seed=0)
    answer = tools.act(orders=[{"product": f"{n}" * 50} for n in range(50)])
    assert answer.startswith("Rejected") and estimate_tokens(answer) <= LEAST_VIEW


def test_a_step_is_answered_even_if_its_headlines_overflow():
    tools = ToolEnvironment("kirana", step_tokens=LEAST_VIEW, count_tokens=len)
    tools.reset(seed=0, max_steps=1)
    answer = tools.wait()
    assert answer.startswith("Days 1 to 3") and "characters left out" in answer and len(answer) <= LEAST_VIEW
