import json

import pytest
from pytest import approx

import fashionsim
from fashionsim.audit.commands import COMMANDS
from tests.audit.stores import COPY, SHIRT, SOUND_ROW, play_out, send, staged, write_export

SHIRT_ID = {"product_id": SHIRT}
BAGS = {"column": "type", "relation": "equals", "condition": "bags"}
IMAGE = {"url": "https://cdn.example.com/new.jpg", "alt_text": "Harbour linen shirt on a hanger"}
REPAIRS = [
    ("markup_debris", "update_product", SHIRT_ID | {"description": COPY}),
    ("no_tags", "update_product", SHIRT_ID | {"tags": "shirts, summer"}),
    ("bad_handle", "update_product", {"product_id": f"copy-of-{SHIRT}", "handle": "linen-shirt"}),
    ("draft_product", "update_product", SHIRT_ID | {"status": "active"}),
    ("draft_product", "publish_product", SHIRT_ID),
    ("no_image", "add_product_image", SHIRT_ID | IMAGE),
    ("zero_price", "update_variant", {"variant_id": "V1", "price": "68.00"}),
    ("price_outlier", "update_variant", SHIRT_ID | {"variant_id": "V1", "price": 68}),
    ("compare_at_not_above_price", "update_variant", {"variant_id": "V1", "compare_at_price": 80}),
    ("compare_at_not_above_price", "update_variant", {"variant_id": "V1", "compare_at_price": None}),
    ("duplicate_sku", "update_variant", {"variant_id": "V1", "sku": "SHIRT-S"}),
    ("duplicate_sku", "update_variant", {"variant_id": "V2", "sku": "SHIRT-M"}),
    ("long_seo_title", "update_product_seo", SHIRT_ID | {"seo_title": "Linen shirts: the Harbour"}),
    ("missing_seo_description", "update_product_seo", SHIRT_ID | {"seo_description": COPY}),
    ("missing_alt_text", "update_image_alt_text", {"image_id": "I1", "alt_text": IMAGE["alt_text"]}),
    ("broken_collection_rule", "update_collection", {"collection_id": "bags", "rules": [BAGS]}),
    ("empty_collection", "add_product_to_collection", SHIRT_ID | {"collection_id": "featured-clothing"}),
    ("missing_from_collection", "add_product_to_collection", SHIRT_ID | {"collection_id": "clothing"}),
    (
        "wrong_collection",
        "remove_product_from_collection",
        {"collection_id": "clothing", "product_id": "P11"},
    ),
    ("negative_stock", "adjust_inventory", {"variant_id": "V1", "location_id": "warehouse", "quantity": 0}),
    ("missing_metafield", "update_metafield", SHIRT_ID | {"key": "brand", "value": "Alder Loom"}),
    ("no_tags", "update_order", {"order_id": "#1001", "fulfillment_status": "fulfilled"}),
]


@pytest.mark.parametrize(("rule", "command", "params"), REPAIRS)
def test_one_command_repairs_one_fault(rule, command, params):
    observation = send(staged(rule), command, **params)
    assert (observation.reward, observation.issues_remaining) == (approx(0.06), 19), observation.message


@pytest.mark.parametrize(
    ("rule", "command", "params"),
    [
        ("draft_product", "update_product", SHIRT_ID | {"status": "ACTIVE"}),
        ("missing_description", "update_product", SHIRT_ID | {"body_html": COPY}),
        ("no_image", "add_product_image", SHIRT_ID | {"src": IMAGE["url"], "alt": IMAGE["alt_text"]}),
        ("no_image", "add_product_image", SHIRT_ID | {"image_url": IMAGE["url"], "alt_text": COPY}),
        ("missing_alt_text", "update_image_alt_text", {"image_id": "I1", "alt": IMAGE["alt_text"]}),
        ("no_tags", "update_order", {"order_id": "#1001", "fulfillment_status": "FULFILLED"}),
        (
            "missing_metafield",
            "update_metafield",
            SHIRT_ID | {"key": "brand", "value": "Alder Loom", "type": "single_line_text_field"},
        ),
        (
            "broken_collection_rule",
            "update_collection",
            {"collection_id": "bags", "rules": [BAGS | {"column": "TYPE", "relation": "EQUALS"}]},
        ),
    ],
)
def test_shopifys_own_spellings_work_too(rule, command, params):
    test_one_command_repairs_one_fault(rule, command, params)


def test_a_limit_above_a_page_lists_a_page(monkeypatch):
    assert len(send(staged(), "query_products", limit=1000).data["products"]) == 45
    monkeypatch.setattr("fashionsim.audit.queries.MAX_PAGE", 40)
    listing = send(staged(), "query_products", limit=1000).data
    assert (len(listing["products"]), listing["next_page"]) == (40, 2)


def test_true_is_not_an_amount():
    env = staged("negative_stock")
    assert (
        send(env, "adjust_inventory", variant_id="V1", location_id="warehouse", quantity=True).reward == -0.01
    )
    assert send(env, "update_variant", variant_id="V2", price=True).reward == -0.01


def test_the_repairs_cover_every_edit():
    assert {command for _, command, _ in REPAIRS} == {
        name for name in COMMANDS if not name.startswith("query")
    }


def test_query_products_filters_and_pages():
    env = staged("draft_product")

    def handles(**params):
        return [each["handle"] for each in send(env, "query_products", **params).data["products"]]

    everything = handles()
    assert len(everything) == 45
    assert handles(status="draft") == handles(search="clo-101") == [SHIRT]
    assert len(handles(product_type="jewelry")) == 8
    assert handles(limit=30) + handles(limit=30, page=2) == everything


def test_the_other_queries():
    env = staged("negative_stock", "missing_from_collection")
    product = send(env, "query_product", product_id=SHIRT).data["product"]
    assert "European flax" in product["description"]
    assert product["collections"] == ["featured-clothing", "alder-loom"]
    listed = {each["id"]: each for each in send(env, "query_collections").data["collections"]}
    assert listed["clothing"]["criterion"]["condition"] == "Clothing"
    assert listed["bags"]["rules"] == [BAGS | {"condition": "Bags"}]
    opened = send(env, "query_collection", collection_id="clothing")
    assert opened.data["collection"]["members"] == listed["clothing"]["members"]
    assert opened.reward == approx(0.015)
    stock = send(env, "query_inventory", product_id=SHIRT, location_id="warehouse").data["inventory"]
    assert [(list(row["levels"]), row["levels"]["warehouse"] < 0) for row in stock] == [
        (["warehouse"], negative) for negative in (True, False, False)
    ]
    orders = send(env, "query_orders", fulfillment_status="unfulfilled").data["orders"]
    assert sum(order["financial_status"] == "paid" and order["age_days"] > 3 for order in orders) == 18
    assert {order["fulfillment_status"] for order in orders} == {"unfulfilled"}


def test_hints_thin_out_with_the_task():
    def health(task):
        env = fashionsim.make(task)
        env.reset(seed=0)
        return send(env, "query_store_health").data

    assert set(health("full_store_audit")) == {"counts"}
    described = health("seo_collection_optimization")["issues"]
    assert len(described) == 12
    assert all(issue["description"] and "command" not in issue for issue in described)


def test_a_hinted_command_repairs_its_issue():
    env = fashionsim.make("product_listing_qa")
    for seed in range(30):
        observation = env.reset(seed=seed)
        while not observation.done:
            hint = send(env, "query_store_health").data["issues"][0]
            product = next(
                p for p in env._store.products.values() if p.handle == hint["params"]["product_id"]
            )
            values = {
                "description": f"{product.title} is made in small batches and sent out in two days.",
                "handle": f"{product.title.lower().replace(' ', '-')}-new",
                "tags": [product.product_type],
                "url": f"https://cdn.example.com/{product.id}.png",
                "alt_text": product.title,
                "price": env._pool.clean.products[product.id].variants[0].price,
                "compare_at_price": 0,
                "sku": f"NEW-{hint['params'].get('variant_id')}",
                "quantity": 5,
            }
            observation = send(
                env, hint["command"], **hint["params"], **{k: values[k] for k in hint["fill_in"]}
            )
            assert "fix" in observation.metadata["rewards"], observation.message


@pytest.mark.parametrize(
    ("command", "params", "advice"),
    [
        ("update_seo", {}, "did you mean"),
        ("query_product", {}, "product_id: Field required"),
        ("query_product", {"product_id": "harbor-linen-shirt"}, SHIRT),
        ("query_products", {"colour": "red"}, "query_products(status?"),
        ("query_collection", {"collection_id": "jewellery"}, "'jewelry'"),
        ("update_product", SHIRT_ID, "at least one of description"),
        ("update_product", SHIRT_ID | {"handle": "overnight-duffel"}, "another product"),
        ("update_product", SHIRT_ID | {"description": "x" * 10**6}, "at most 10000"),
        ("update_product", SHIRT_ID | {"title": "\ud800"}, "title"),
        ("update_variant", {"variant_id": "V1", "price": float("nan")}, "finite"),
        ("update_variant", {"variant_id": "V1", "price": -1}, "price"),
        ("update_variant", SHIRT_ID | {"variant_id": "V9", "price": 1}, "no variant 'V9'"),
        ("add_product_to_collection", SHIRT_ID | {"collection_id": "bags"}, "update_collection"),
        ("update_collection", {"collection_id": "clothing", "rules": [BAGS]}, "is manual"),
        ("update_order", {"order_id": 7, "fulfillment_status": "fulfilled"}, "no order '#7'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_command_uses_a_step_and_says_why(command, params, advice):
    env = staged()
    before = env._store
    observation = send(env, command, **params)
    assert (observation.reward, env.state.step_count, env._store) == (-0.01, 1, before)
    assert advice in observation.message
    assert len(observation.model_dump_json()) < 2000


def test_only_a_shapeless_action_or_a_finished_episode_is_rejected():
    env = staged()
    with pytest.raises(fashionsim.InvalidAction, match="command"):
        env.step({"params": {}})
    assert env.state.step_count == 0
    play_out(env, "heuristic", env.step({"command": "query_orders", "params": None}))
    with pytest.raises(fashionsim.NoEpisode):
        env.step(env.pass_action())


def test_the_schema_types_every_parameter():
    schema = fashionsim.AuditEnvironment.action_schema()
    branches = {each["properties"]["command"]["const"]: each for each in schema["oneOf"]}
    assert list(branches) == schema["properties"]["command"]["enum"]
    assert len(branches) == 19
    assert "$ref" not in json.dumps(schema)
    for name, branch in branches.items():
        params = branch["properties"]["params"]["properties"]
        assert branch["description"]
        assert list(params) == list(COMMANDS[name].model_fields)
        assert all("type" in each for each in params.values())


def test_the_rules_are_in_the_first_text_only():
    env = fashionsim.make("full_store_audit")
    first = env.reset(seed=0)
    later = send(env, "query_products")
    for piece in ("over 320 characters", "custom.brand", "update_variant(variant_id"):
        assert piece in first.to_text()
        assert piece in later.to_text(catalog=True)
        assert piece not in later.to_text() + first.to_text(catalog=False)
    assert len(later.to_text()) < len(later.model_dump_json()) / 2


def test_clones_and_observations_share_nothing_with_the_episode():
    env = staged("missing_description")
    clone = env.clone()
    send(clone, "query_product", product_id=SHIRT).data["product"]["metafields"].clear()
    send(clone, "update_product", product_id=SHIRT, description=COPY)
    assert send(env, "update_product", product_id=SHIRT, description=COPY).reward == approx(0.06)
    assert send(env, "query_product", product_id=SHIRT).data["product"]["metafields"]


def test_a_policy_of_ones_own():
    def mine(task):
        assert task.max_steps == 25
        return lambda observation: {"command": "query_orders"}

    env = fashionsim.make("product_listing_qa")
    assert play_out(env, mine, env.reset(seed=0))["return"] == approx(-0.005 - 24 * 0.02)
    with pytest.raises(fashionsim.InputError, match="must take the task"):
        env.player(lambda task: None)


def test_a_copied_catalog_is_a_task_and_edits_to_it_are_seen(tmp_path):
    path = tmp_path / "mine.csv"
    fashionsim.copy_task("product_listing_qa", path)
    assert fashionsim.check(path) == []
    env = fashionsim.make(path)
    assert (env.task.name, env.reset(seed=0).total_issues) == ("mine", 20)
    write_export(path, [SOUND_ROW])
    with pytest.raises(fashionsim.InputError, match="too few products"):
        fashionsim.make("seo_collection_optimization", catalog=path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"catalog": []}, "at least one"),
        ({"catalog": 3}, "must be the path"),
        ({"catalog": "absent.csv"}, "no such file"),
        ({"horizon": 3}, "no setting 'horizon'"),
    ],
)
def test_bad_settings_are_explained(settings, cause):
    with pytest.raises(fashionsim.InputError, match=cause):
        fashionsim.make("full_store_audit", **settings)
