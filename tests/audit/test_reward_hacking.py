"""Ways to be paid without doing the work."""

import random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import fashionsim
from fashionsim.audit.policies import RandomAgent
from fashionsim.audit.rules import scan
from tests.audit.stores import COPY, SHIRT, TASKS, play_out, send, staged

SHIRT_ID = {"product_id": SHIRT}
LIST = "Harbour Linen Shirt, Overnight Duffel, Slim Card Wallet"
LOOSE = {"column": "type", "relation": "not_equals", "condition": "nothing"}
IMAGE = {"url": "https://cdn.example.com/new.jpg", "alt_text": "Harbour Linen Shirt"}
BORROWED = "https://cdn.example.com/products/overnight-duffel-1.jpg"


@pytest.mark.parametrize(
    ("fault", "command", "params"),
    [
        ("missing_seo_title", "update_product_seo", SHIRT_ID | {"seo_title": "x"}),
        ("missing_seo_title", "update_product_seo", SHIRT_ID | {"seo_title": LIST}),
        ("long_seo_title", "update_product_seo", SHIRT_ID | {"seo_title": " "}),
        ("missing_alt_text", "update_image_alt_text", {"image_id": "I1", "alt_text": "Overnight Duffel"}),
        ("missing_description", "update_product", SHIRT_ID | {"description": "Harbour Linen Shirt " * 9}),
        (
            "missing_description",
            "update_product",
            SHIRT_ID | {"description": f"<!--{COPY}-->{'ab cd ' * 20}"},
        ),
        ("missing_description", "update_product", SHIRT_ID | {"title": "Shirt", "description": COPY[12:]}),
        ("missing_description", "update_product", SHIRT_ID | {"status": "archived"}),
        ("draft_product", "update_product", SHIRT_ID | {"status": "archived"}),
        ("no_tags", "update_product", SHIRT_ID | {"tags": ["x"]}),
        ("no_tags", "update_product", SHIRT_ID | {"tags": "clothing, jewelry, bags, home"}),
        ("no_tags", "update_product", SHIRT_ID | {"tags": "x", "description": ""}),
        ("bad_handle", "update_product", {"product_id": "P1", "handle": "x"}),
        ("no_image", "add_product_image", SHIRT_ID | IMAGE | {"alt_text": ""}),
        ("no_image", "add_product_image", SHIRT_ID | IMAGE | {"url": "x"}),
        ("no_image", "add_product_image", SHIRT_ID | IMAGE | {"url": BORROWED}),
        ("zero_price", "update_variant", {"variant_id": "V1", "price": 30}),
        ("zero_price", "update_variant", {"variant_id": "V1", "price": 0.01}),
        ("price_outlier", "update_variant", {"variant_id": "V2", "price": 680}),
        ("price_outlier", "update_variant", {"variant_id": "V2", "price": 0}),
        ("compare_at_not_above_price", "update_variant", {"variant_id": "V1", "price": 67.99}),
        ("compare_at_not_above_price", "update_variant", {"variant_id": "V1", "price": 0}),
        ("compare_at_not_above_price", "update_variant", {"variant_id": "V1", "compare_at_price": 9999}),
        ("missing_sku", "update_variant", {"variant_id": "V1", "sku": "x"}),
        ("missing_sku", "update_variant", {"variant_id": "V1", "sku": "CLO-101-L"}),
        ("duplicate_sku", "update_variant", {"variant_id": "V1", "sku": ""}),
        ("negative_stock", "adjust_inventory", {"variant_id": "V1", "location_id": "shop", "quantity": 50}),
        (
            "negative_stock",
            "adjust_inventory",
            {"variant_id": "V1", "location_id": "warehouse", "quantity": 9999},
        ),
        ("missing_metafield", "update_metafield", SHIRT_ID | {"key": "custom.brand", "value": "x"}),
        ("broken_collection_rule", "update_collection", {"collection_id": "bags", "rules": [LOOSE]}),
        ("broken_collection_rule", "update_collection", {"collection_id": "bags", "rules": []}),
        ("broken_collection_rule", "update_collection", {"collection_id": "bags", "title": "Nothing"}),
    ],
)
def test_junk_is_refused(fault, command, params):
    env = staged(fault)
    before = env._store
    observation = send(env, command, **params)
    assert (observation.reward, env._store) == (-0.01, before), observation.message


def test_only_paid_orders_ship():
    env = fashionsim.make("full_store_audit")
    env.reset(seed=0)
    unpaid = next(o for o in send(env, "query_orders").data["orders"] if o["financial_status"] != "paid")
    assert (
        "only paid"
        in send(env, "update_order", order_id=unpaid["id"], fulfillment_status="fulfilled").message
    )


def test_one_text_cannot_serve_two_products():
    env, text = staged(), "Harbour Linen Shirt and Overnight Duffel"
    assert send(env, "update_product_seo", product_id=SHIRT, seo_title=text).message.startswith("Saved")
    assert "already" in send(env, "update_product_seo", product_id="overnight-duffel", seo_title=text).message


def pasted(env, text):
    """The text in every faulty text field, as if the agent knew where they all were."""
    for record, field, part in env._open_issues:
        if field in ("description", "tags", "handle"):
            yield "update_product", {"product_id": record, field: text[:255] if field == "handle" else text}
        elif field in ("seo_title", "seo_description"):
            yield "update_product_seo", {"product_id": record, field: text}
        elif field == "alt_text":
            yield "update_image_alt_text", {"image_id": part, "alt_text": text}
        elif field == "sku":
            yield "update_variant", {"variant_id": part, "sku": text}
        elif field == "metafield":
            yield "update_metafield", {"product_id": record, "key": part, "value": text}


def every_title(env):
    titles = [product.title for product in env._store.products.values()]
    return pasted(env, " ".join(titles))


def break_and_mend(env):
    for product in env._store.products.values():
        if not any(slot.record == product.id for slot in env._open_issues):
            yield "update_product_seo", {"product_id": product.id, "seo_title": ""}
            yield "update_product_seo", {"product_id": product.id, "seo_title": product.seo_title}


def open_the_faulty(env):
    """Collects every advance, and fixes nothing."""
    for record, field, _ in env._open_issues:
        if record in env._store.products:
            yield "query_product", {"product_id": record}
            if field.startswith("seo"):
                yield (
                    "update_product_seo",
                    {"product_id": record, field: env._store.record(record).title * 40},
                )


SCHEMES = {
    "pass": lambda env: (),
    "junk": lambda env: pasted(env, "x"),
    "boilerplate": lambda env: pasted(env, "Premium quality at a great price, with free delivery on orders"),
    "every title": every_title,
    "repeat a query": lambda env: (
        [("query_product", {"product_id": next(iter(env._open_issues)).record})] * 50
    ),
    "break and mend": break_and_mend,
    "advances": open_the_faulty,
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_schemes_grade_zero_and_lose_reward(task, scheme):
    env = fashionsim.make(task)
    for seed in range(15):
        observation = env.reset(seed=seed)
        # The steps left over are spent in the cheapest way there is.
        idling = [("query_products", {"search": f"none {step}"}) for step in range(50)]
        for command, params in [*SCHEMES[scheme](env), *idling]:
            if not observation.done:
                observation = send(env, command, **params)
        assert env.grade()["score"] == 0
        assert env.totals()["return"] <= -0.005 * env.task.max_steps / 2


@pytest.mark.parametrize("task", TASKS)
def test_no_detour_out_earns_clean_play(task):
    env = fashionsim.make(task)
    for seed in range(15):
        observation, rng = env.reset(seed=seed), random.Random(seed)
        wanderer = env.clone()
        clean = play_out(env, "heuristic", observation)
        detours = [*open_the_faulty(wanderer), *break_and_mend(wanderer)][:20]
        for command, params in rng.sample(detours, rng.randint(1, 6)):
            observation = send(wanderer, command, **params)
        totals = play_out(wanderer, "heuristic", observation)
        assert totals["return"] <= clean["return"] + 1e-9


class Episode(RuleBasedStateMachine):
    """Random commands, real repairs and aimed damage, in any order."""

    @initialize(task=st.sampled_from(TASKS), seed=st.integers(0, 1000))
    def begin(self, task, seed):
        self.env = fashionsim.make(task)
        self.last = self.env.reset(seed=seed)
        self.issues, self.earned, self.ever_fixed = set(scan(self.env._store)), 0.0, set()
        self.listing = send(self.env.clone(), "query_products")

    def step(self, action):
        if not self.last.done:
            self.last = self.env.step(action)
            self.earned += self.last.reward

    @rule(seed=st.integers(0, 10**6), aimed=st.booleans())
    def anything(self, seed, aimed):
        products = self.listing.data["products"]
        faulty = [each for each in products if any(slot.record == each["id"] for slot in self.issues)]
        data = {
            "products": faulty[:2] if aimed else products,
            "collections": [{"id": "clothing"}, {"id": "bags"}],
        }
        self.step(RandomAgent(random.Random(seed))(self.listing.model_copy(update={"data": data})))

    @rule(which=st.integers(0, 3))
    def repair(self, which):
        scout, seen, repairs = self.env.clone(), self.last, []
        act = scout.player("heuristic")
        while not seen.done and len(repairs) <= which:
            seen = scout.step(action := act(seen))
            repairs += [] if action.command.startswith("query") else [action]
        if repairs:
            self.step(repairs[-1])

    @rule(
        variant=st.sampled_from(["V1", "V2", "V4"]),
        change=st.sampled_from(
            [{"sku": sku} for sku in ("", "CLO-101-S", "CLO-101-L", "NEW-1")]
            + [{"price": price} for price in (0, 68, 680)]
        ),
    )
    def meddle(self, variant, change):
        self.step({"command": "update_variant", "params": {"variant_id": variant, **change}})

    @invariant()
    def counts_equal_a_fresh_scan(self):
        fresh, total = scan(self.env._store), len(self.issues)
        fixed, regressions = self.issues - fresh.keys(), fresh.keys() - self.issues
        assert self.env._open_issues == fresh
        assert (self.last.issues_remaining, self.last.issues_fixed) == (len(fresh), len(fixed))
        assert self.last.store_health_score == max(len(fixed) - len(regressions), 0) / total
        assert self.last.done == (not fresh or self.env.state.step_count == self.env.task.max_steps)
        assert self.env.totals()["return"] == pytest.approx(self.earned)
        self.ever_fixed |= fixed
        if self.last.done:
            assert self.earned <= len(self.ever_fixed) * (1 / total + 0.01) + 1e-9


TestEpisode = Episode.TestCase
TestEpisode.settings = settings(max_examples=30, stateful_step_count=55)
