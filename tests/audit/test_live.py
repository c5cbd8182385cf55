"""The real client against a loopback shop that executes Shopify's schema. One file, to load that once."""

import contextlib
import itertools
import json
import shutil
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

pytest.importorskip("requests")
pytest.importorskip("graphql")

import graphql

import fashionsim
from fashionsim import InputError
from fashionsim.audit.commands import COMMANDS
from fashionsim.audit.faults import BUNDLED_CATALOG
from fashionsim.audit.live import journal
from fashionsim.audit.live import shop as operations
from fashionsim.audit.live.connection import origin_of
from fashionsim.audit.live.edits import undo
from fashionsim.audit.live.environment import audit_live
from fashionsim.audit.merchant.shop_audit import audit_exports
from fashionsim.cli import main
from fashionsim.server.app import create_app
from fashionsim.server.settings import Settings
from tests.agent.mock_endpoint import MockEndpoint
from tests.audit import mock_api
from tests.audit.mock_shop import MockShop, condition
from tests.audit.stores import COPY, REAL, SOUND_ROW, TASKS, needs_real_exports, read_rows, send

pytestmark = pytest.mark.skipif(not mock_api.SCHEMA_FILE.exists(), reason="run .ci/shopify-schema first")

STORED = Path(__file__).parents[1] / "stored"
EVERY_KIND = "prices,stock,images,status,orders"
AGENT = ["agent", "full_store_audit", "--live", "--policy", "heuristic", "--allow", EVERY_KIND]
APPLY = [*AGENT, "--apply", "--journal", "journal.jsonl"]


@pytest.fixture(autouse=True)
def bare(monkeypatch, tmp_path, capsys):
    """No test meets the developer's own shop. Afterwards, no secret is in any output or file."""
    variables = (
        "SHOPIFY_STORE_URL SHOPIFY_ACCESS_TOKEN SHOPIFY_CLIENT_ID SHOPIFY_CLIENT_SECRET ENV_URL ENV_BASE_URL"
    )
    for name in (*variables.split(), "OPENAI_API_KEY", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("FASHIONSIM_TRACEBACK", "1")
    monkeypatch.setattr("fashionsim.audit.live.connection.PAUSE", 0.001)
    monkeypatch.chdir(tmp_path)
    yield
    written = [file.read_text(encoding="utf-8") for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(
        "_secret" in text.replace("client_secret", "") for text in (*capsys.readouterr(), *written)
    )


@pytest.fixture
def serve(monkeypatch):
    with contextlib.ExitStack() as stack:

        def start(shop):
            api = stack.enter_context(mock_api.serving(shop))
            monkeypatch.setenv("SHOPIFY_STORE_URL", api.url)
            monkeypatch.setenv("SHOPIFY_ACCESS_TOKEN", mock_api.TOKEN)
            return api

        yield start


@pytest.fixture
def cli(capsys):
    def call(*args):
        status, (out, err) = main(list(map(str, args))), capsys.readouterr()
        assert "shpat_" not in out + err and "shpss_" not in out + err
        return status, out, err

    return call


def row(name, **cells):
    own = {"Title": name, "Handle": name.lower().replace(" ", "-"), "Variant SKU": f"{name[:3]}-1"}
    return SOUND_ROW | own | {"Variant Barcode": "", "Image Src": f"https://example.com/{name}.jpg"} | cells


def faulty_shop():
    """17 issues, of every kind that the scripted agent repairs."""
    sizes = [{"Option1 Value": size, "Variant SKU": f"T-{size}", "Image Src": ""} for size in "ML"]
    shop = MockShop(
        [
            row("Tee", **{"Variant Price": "0.00", "Tags": "", "SEO Title": "", "Image Alt Text": ""}),
            *(row("Tee", **size) for size in sizes),
            row("Wool Cap", **{"Variant Inventory Qty": "-3", "Variant SKU": "", "SEO Description": ""}),
            row(
                "Mug (Copy)", **{"Handle": "copy-of-mug", "Type": "Mugs", "Variant Compare At Price": "30.00"}
            ),
            row("Apron", **{"Status": "draft", "Body (HTML)": f'<meta charset="utf-8"><p>{COPY}</p>'}),
            row("Scarf", **{"Status": "active", "Published": "false", "Body (HTML)": "<p>Soft.</p>"}),
            row("Old Hat", **{"Status": "archived", "Variant Price": "0.00"}),
        ],
        locations=("Main Street", "Depot"),
    )
    shop.add_collection("Shirts", [condition("Type", "EQUALS", "Shirt")])
    shop.add_collection("Mugs")
    shop.add_collection("Gifts", picked=shop.products[:2])
    shop.add_collection("Winter", online=False)
    shop.add_collection("Frontpage")
    shop.add_order(9, shipments=2)
    for sound in ({"payment": "PENDING"}, {"fulfillment": "ON_HOLD"}, {"test": True}, {"closed": True}):
        shop.add_order(9, **sound)
    shop.add_order(1)
    return shop


def issues():
    return [(issue.rule, issue.title) for issue in audit_live()[1].issues]


def live(task="full_store_audit", **settings):
    env = fashionsim.make(task, live=True, **{"apply": True, "allow": EVERY_KIND} | settings)
    env.reset()
    return env


def test_every_operation_is_valid_and_none_is_deprecated():
    sent = {name: text for name, text in vars(operations).items() if name.isupper() and name[0] != "_"}
    assert len(sent) > 20
    assert {name: mock_api.checked(text)[1] for name, text in sent.items()} == {name: [] for name in sent}
    old = "mutation { productUpdate(input: {}) { userErrors { message } } }"
    assert "deprecated" in mock_api.checked(old)[1][0]
    assert (
        "deprecated" in mock_api.checked('{ collection(id: "1") { ruleSet { appliedDisjunctively } } }')[1][0]
    )
    assert mock_api.checked("{ shop { nonsense } }")[1]


def test_no_query_leaves_an_include_switch_to_its_default():
    types, switches = graphql.TypeInfo(mock_api.schema()), {}

    class Collect(graphql.Visitor):
        def enter_field(self, node, *rest):
            offered = {name for name in types.get_field_def().args if name.startswith("include")}
            if offered:
                given = {each.name.value for each in node.arguments}
                switches.setdefault(node.name.value, set()).update(offered - given)

    for name, text in vars(operations).items():
        if name.isupper() and name[0] != "_":
            graphql.visit(graphql.parse(text), graphql.TypeInfoVisitor(types, Collect()))
    assert switches == {"locations": set(), "inventoryLevels": set()}


def test_products_of_every_status_are_read(serve):
    statuses = list(mock_api.schema().type_map["ProductStatus"].values)
    serve(MockShop([row(status.title(), Status=status) for status in statuses]))
    assert audit_live(include_archived=True)[1].products == len(statuses) > 3


def test_stock_at_a_fulfilment_service_is_checked_and_at_an_inactive_location_is_not(serve):
    serve(shop := MockShop([row("Tee")], locations=("Closed", "Main", "Print Partner")))
    shop.locations[0]["isActive"], shop.locations[2]["isFulfillmentService"] = False, True
    levels = shop.variants()[0]["inventoryItem"]["inventoryLevels"]
    levels[0]["available"], levels[2]["available"] = -9, -2
    [issue] = send(live(), "query_store_health").data["issues"]
    assert (issue["rule"], issue["params"]["location_id"]) == ("negative_stock", "print-partner")


@pytest.mark.parametrize(
    "export",
    [BUNDLED_CATALOG, pytest.param(REAL / "bicycles.csv", marks=needs_real_exports)],
    ids=lambda p: p.stem,
)
def test_an_export_and_the_same_shop_live_give_the_same_issues(serve, export):
    api = serve(MockShop(read_rows(export)))
    exported, (name, read) = audit_exports([export]), audit_live()
    assert (name, read.products, read.variants) == (api.shop.domain, exported.products, exported.variants)
    assert read.issues == [issue._replace(row=0, file="") for issue in exported.issues] != []
    assert api.mutations == []


def test_the_command_also_checks_collections_and_orders(serve, cli):
    serve(faulty_shop())
    status, out, err = cli("audit", "--live", "--json", "--report", "a.html", "--csv", "a.csv")
    found = json.loads(out)["issues"]
    assert (status, len(found)) == (0, 17) and "1 archived product" in err
    assert list(found[0]) == ["rule", "category", "severity", "handle", "sku", "row", "value", "message"]
    assert {
        (each["rule"], each["handle"]) for each in found if each["category"] in ("collections", "orders")
    } == {
        ("stuck_order", "#1001"),
        ("broken_collection_rule", "shirts"),
        ("empty_collection", "mugs"),
    }
    assert "alder.myshopify.com: 6 products" in Path("a.html").read_text(encoding="utf-8")


def test_long_lists_are_read_whole(serve):
    rows = [
        row("Tee", **{"Option1 Value": str(n), "Variant SKU": f"T-{n}", "Image Src": ""})
        for n in range(1000, 1300)
    ]
    for n, each in enumerate(rows[:30]):
        each["Image Src"] = f"{n}.jpg"
    rows[29]["Image Alt Text"], rows[-1]["Variant Price"] = "", "0"
    shop = MockShop([*rows, *(row(f"P{n:03}", **{"Variant SKU": f"P-{n}"}) for n in range(30))])
    shop.add_collection("All", picked=shop.products)
    shop.products[0]["metafields"] = [
        {"namespace": "custom", "key": f"k{n}", "type": "t", "value": "v"} for n in range(7)
    ]
    serve(shop)
    env = live(apply=False)
    tee = send(env, "query_product", product_id="tee").data["product"]
    assert [len(tee[name]) for name in ("variants", "images", "metafields")] == [300, 30, 7]
    assert len(send(env, "query_collection", collection_id="all").data["collection"]["members"]) == 31
    assert env.grade()["total_issues"] == 2

    serve(shop := MockShop([row("Tee")], locations=[f"Shop {n}" for n in range(25)]))
    shop.variants()[0]["inventoryItem"]["inventoryLevels"][-1]["available"] = -1
    assert send(live(), "query_store_health").data["issues"][0]["params"]["location_id"] == "shop-24"


def test_a_missing_scope_skips_its_rules_with_a_note(serve):
    serve(shop := faulty_shop())
    shop.scopes.remove("read_all_orders")
    assert any("over 60 days old" in note for note in audit_live()[1].notes)
    shop.scopes = ["read_products"]
    audit = audit_live()[1]
    for rule in ("negative_stock", "stuck_order"):
        assert rule not in audit.by_rule() and any(f"{rule} was not checked" in note for note in audit.notes)
    shop.scopes = []
    with pytest.raises(InputError, match="read_products"):
        audit_live()


@pytest.mark.parametrize("refused", ["Locations", "Publications", "Orders"])
def test_a_list_that_is_refused_despite_its_scope_is_skipped_with_a_note(serve, refused):
    api = serve(MockShop([row("Tee", Tags="")]))
    denied = {"errors": [{"message": "Not approved", "extensions": {"code": "ACCESS_DENIED"}}]}
    api.trouble = lambda operation, _: (200, denied) if operation.startswith(f"query {refused}") else None
    audit = audit_live()[1]
    assert list(audit.by_rule()) == ["no_tags"] and [note[-14:] for note in audit.notes] == [": Not approved"]


def test_the_scripted_agent_keeps_a_description_that_is_only_a_picture(serve, cli):
    picture = '<p><img src="size-chart.png"></p>'
    serve(shop := MockShop([row("Tee", **{"Body (HTML)": picture})]))
    assert cli(*APPLY)[0] == 0 and issues() == []
    assert shop.products[0]["descriptionHtml"].startswith(picture)


DELIBERATE_MARKUP = {
    "Course": "<p>Use &lt;div&gt; and &lt;h1&gt; tags.</p>",
    "Mug": "<style>.size-guide td{border:1px solid #000} p.MsoNormal{margin:0}</style>",
    "Jug": '<p><font color="white">supplier code 4471</font></p>',
    "Bowl": '<p><font style="display:none">supplier code 4471</font></p>',
    "Vase": "<p hidden>supplier code 4471</p>",
}


@pytest.mark.parametrize("text", [f"<p>{COPY}</p>", "<p>Soft.</p>"], ids=["sound", "thin"])
def test_the_scripted_agent_changes_no_markup_that_a_shopper_would_notice(serve, cli, text):
    rows = [
        row(name, **{"Body (HTML)": text + markup, "SEO Description": ""})
        for name, markup in DELIBERATE_MARKUP.items()
    ]
    serve(shop := MockShop([*rows, row("Cup", **{"Body (HTML)": f'<meta charset="utf-8">{text}'})]))
    status, out, err = cli(*APPLY)
    *deliberate, pasted = shop.products
    assert status == 0 and pasted["descriptionHtml"].startswith(text)
    for product, markup in zip(deliberate, DELIBERATE_MARKUP.values(), strict=True):
        assert product["descriptionHtml"].startswith(text + markup)
        assert product["seo"]["description"] and "4471" not in product["seo"]["description"]
    assert {rule for rule, _ in issues()} <= {"markup_debris"}
    if COPY in text:
        assert "Score: 1.00" in out and "could change what a shopper sees: 4" in err


def test_a_dry_run_sends_no_mutation(serve, cli):
    api = serve(faulty_shop())
    status, out, _ = cli(*AGENT)
    assert status == 0 and "Score: 1.00" in out and "dry run" in out
    assert "would make: Wool Cap (S, main-street), stock: '-3' -> '0'" in out
    assert api.mutations == [] and not Path("journals").exists()


def test_the_scripted_agent_repairs_the_shop_and_undo_restores_it(serve, cli):
    serve(shop := faulty_shop())
    before = shop.state()
    status, out, _ = cli(*AGENT, "--apply", "--json")
    result = json.loads(out)
    assert (status, result["score"], issues()) == (0, 1, [])
    tee, cap, mug, apron, scarf, _ = shop.products
    assert shop.redirects == {"copy-of-mug": "mug"} and mug["title"] == "Mug"
    assert tee["seo"] == {"title": "Tee | Alder", "description": "A linen shirt."}
    assert cap["seo"] == {"title": "Linen Shirt", "description": f"Wool Cap: {COPY}"}
    assert apron["descriptionHtml"] == f"<p>{COPY}</p>" and scarf["descriptionHtml"].startswith(
        "<p>Soft.</p>"
    )
    assert len(result["edits"]) == len(journal.read(result["journal"]).edits) == 17

    status, out, _ = cli("undo", result["journal"])
    assert status == 0 and "16 restored" in out and "stays: Order #1001" in out
    assert shop.state() == before and shop.orders[0]["displayFulfillmentStatus"] == "FULFILLED"
    made = len(shop.made)
    assert "16 unchanged" in cli("undo", result["journal"])[1] and len(shop.made) == made


@pytest.mark.parametrize("task", TASKS)
def test_a_task_is_the_shops_own_worst_issues(serve, task):
    serve(MockShop(read_rows(BUNDLED_CATALOG)))
    before, env = issues(), live(task, allow=())
    observation, act = send(env, "query_store_health"), env.player("heuristic")
    hints = [(each["rule"], each["description"].partition(": ")[0]) for each in observation.data["issues"]]
    unsafe = ("markup_debris", "Walnut Serving Board")  # its <font> sets a typeface
    alike = [each for each in before if each[0] in dict(hints) and each != unsafe]
    assert sorted(hints) == sorted(alike[: len(hints)])
    assert (
        len(hints)
        == {"product_listing_qa": 8, "seo_collection_optimization": 12, "full_store_audit": 20}[task]
    )
    while not observation.done:
        observation = env.step(act(observation))
    assert env.grade()["score"] == 1 and sorted(issues() + hints) == sorted(before)


def test_all_19_commands_reach_the_shop_and_come_back(serve):
    serve(shop := faulty_shop())
    before, env = shop.state(), live()
    tee = send(env, "query_product", product_id="tee").data["product"]
    variant, at = tee["variants"][0]["id"], {"product_id": "tee"}
    rule = {"column": "type", "relation": "equals", "condition": "Shirts"}
    script = [
        *(
            (name, {})
            for name in ("query_products", "query_collections", "query_orders", "query_store_health")
        ),
        ("query_collection", {"collection_id": "gifts"}),
        ("query_inventory", {"location_id": "Depot"}),
        ("update_product", at | {"tags": ["tee", "shirts"], "title": "Plain Tee"}),
        ("update_product", at | {"title": "Plain Tee, Soft"}),
        ("update_variant", {"variant_id": variant, "price": 28, "compare_at_price": 35, "sku": "T-S"}),
        ("update_product_seo", at | {"seo_title": "Soft Plain Tee"}),
        ("update_image_alt_text", {"image_id": tee["images"][0]["id"], "alt_text": "A soft plain tee"}),
        (
            "add_product_image",
            at | {"url": "https://example.com/back.jpg", "alt_text": "Soft plain tee, back"},
        ),
        ("update_collection", {"collection_id": "shirts", "rules": [rule], "description": "Our shirts."}),
        ("add_product_to_collection", {"collection_id": "mugs", "product_id": "copy-of-mug"}),
        ("remove_product_from_collection", at | {"collection_id": "gifts"}),
        ("adjust_inventory", {"variant_id": variant, "location_id": "depot", "quantity": 7}),
        ("update_metafield", at | {"key": "custom.fit", "value": "Loose"}),
        ("publish_product", {"product_id": "scarf"}),
        ("update_order", {"order_id": "1001", "fulfillment_status": "fulfilled"}),
    ]
    assert {"query_product", *dict(script)} == set(COMMANDS)
    for command, params in script:
        observation = send(env, command, **params)
        assert not observation.message.startswith("Failed") and observation.to_text(), observation.message
    node = shop.products[0]
    assert (node["tags"], node["metafields"][0]["value"], len(node["media"])) == (
        ["shirts", "tee"],
        "Loose",
        2,
    )
    assert [each["available"] for each in node["variants"][0]["inventoryItem"]["inventoryLevels"]] == [4, 7]
    assert [len(shop.members(each)) for each in shop.collections[:3]] == [5, 1, 1]

    assert [each.result for each in undo(env.journal)] == ["stays", *["restored"] * 16]
    shop.collections[2]["picked"].sort()
    assert shop.state() == before


def test_what_needs_leave_or_would_do_harm_is_not_sent(serve):
    api = serve(faulty_shop())
    env, free = live(allow=()), live()
    assert env.grade()["total_issues"] == 11 and any("need --allow stock: 1" in note for note in env.notes)
    variant = send(env, "query_product", product_id="tee").data["product"]["variants"][1]["id"]
    at = {"product_id": "tee"}
    for kind, command, params in [
        ("prices", "update_variant", {"variant_id": variant, "compare_at_price": 40, "sku": "T-9"}),
        ("stock", "adjust_inventory", {"variant_id": variant, "location_id": "depot", "quantity": 9}),
        ("images", "add_product_image", at | {"url": "https://example.com/b.jpg", "alt_text": "Tee"}),
        ("status", "publish_product", {"product_id": "scarf"}),
        ("status", "update_product", {"product_id": "apron", "status": "active"}),
        ("orders", "update_order", {"order_id": "1001", "fulfillment_status": "fulfilled"}),
    ]:
        assert f"needs --allow {kind}" in send(env, command, **params).message
    for cause, command, params in [
        ("new issue", "update_product", at | {"description": "Tee"}),
        ("new issue", "update_product", at | {"status": "draft"}),
        ("archiving", "update_product", at | {"status": "archived"}),
        ("must name its product", "update_product_seo", at | {"seo_title": "x"}),
        ("only to repair it", "update_variant", {"variant_id": variant, "price": 25}),
        ("only paid orders", "update_order", {"order_id": "1002", "fulfillment_status": "fulfilled"}),
        ("only a waiting order", "update_order", {"order_id": "1003", "fulfillment_status": "fulfilled"}),
        ("under custom", "update_metafield", at | {"key": "reviews.rating", "value": "5"}),
        (
            "main-street, depot",
            "adjust_inventory",
            {"variant_id": variant, "location_id": "shop", "quantity": 1},
        ),
    ]:
        assert cause in send(free, command, **params).message
    assert api.mutations == []


def test_a_refused_mutation_fails_with_shopifys_words(serve):
    serve(shop := faulty_shop())
    env = live()
    shop.refuse["productUpdate"] = f"Tags are locked for {mock_api.TOKEN}"
    observation = send(env, "update_product", product_id="tee", tags=["tee"])
    assert observation.message == "Failed: Tags are locked for (hidden). Nothing was saved."
    assert observation.metadata["rewards"] == {"failed_mutation": -0.01}
    shop.scopes.remove("write_files")
    image = send(env, "query_product", product_id="tee").data["product"]["images"][0]["id"]
    assert (
        "Access denied for fileUpdate"
        in send(env, "update_image_alt_text", image_id=image, alt="Tee").message
    )
    assert env.edits == [] and list(undo(env.journal)) == []


def test_nobody_elses_change_is_overwritten(serve):
    api = serve(shop := faulty_shop())
    env, (tee, cap, *_) = live(), shop.products
    tee["seo"] = {"title": "The merchant's own", "description": "Newer"}
    assert (
        "someone has changed it since"
        in send(env, "update_product_seo", product_id="tee", seo_title="A Tee").message
    )
    assert api.mutations == [] and env.grade()["issues_fixed"] == 1

    # A sale in the moment between our reading and our writing.
    level = cap["variants"][0]["inventoryItem"]["inventoryLevels"][0]
    api.trouble = lambda operation, is_mutation: level.update(available=-4) if is_mutation else None
    variant = send(env, "query_product", product_id="wool-cap").data["product"]["variants"][0]["id"]
    failed = send(env, "adjust_inventory", variant_id=variant, location_id="main-street", quantity=5)
    assert "no longer matches" in failed.message and level["available"] == -4

    api.trouble = lambda operation, is_mutation: None
    send(env, "update_product", product_id="tee", tags=["tee"])
    send(env, "update_product", product_id="copy-of-mug", title="Mug")
    send(env, "update_product_seo", product_id="wool-cap", seo_description="A wool cap.")
    tee["tags"] = ["summer"]
    shop.products.remove(cap)
    deleted, restored, changed = map(str, undo(env.journal))
    assert "skipped: Wool Cap" in deleted and "no longer in the shop" in deleted
    assert restored == "restored: Mug (Copy), title: 'Mug (Copy)'"
    assert "skipped: Tee, tags: someone has changed it since, to 'summer'" in changed and tee["tags"] == [
        "summer"
    ]


def every(period, trouble, of_mutations):
    count = itertools.count(1)
    return lambda operation, is_mutation: (
        trouble if is_mutation == of_mutations and next(count) % period == 1 else None
    )


def assert_once_and_journalled(shop, before):
    """Undo knows only the journal, so an edit missing from it would stay."""
    assert shop.made and shop.made_twice() == []
    assert "skipped" not in [each.result for each in undo("journal.jsonl")]
    assert shop.state() == before


INTERNAL = {"errors": [{"message": "Internal error", "extensions": {"code": "INTERNAL_SERVER_ERROR"}}]}


@pytest.mark.parametrize(
    ("trouble", "period"),
    [
        ("throttle", 2),
        ((429, "Slow down", [("Retry-After", "2.0")]), 2),
        ((503, "Unavailable", [("Retry-After", "0")]), 3),
        ((200, INTERNAL), 3),
        ("502 after", 3),
        ("lost", 3),
        ("expiry", 4),
    ],
    ids=lambda value: str(value)[:12],
)
def test_trouble_makes_no_edit_twice_and_loses_none(serve, cli, monkeypatch, trouble, period):
    api = serve(shop := faulty_shop())
    before = shop.state()
    if trouble == "expiry":
        monkeypatch.delenv("SHOPIFY_ACCESS_TOKEN")
        monkeypatch.setenv("SHOPIFY_CLIENT_ID", mock_api.CLIENT_ID)
        monkeypatch.setenv("SHOPIFY_CLIENT_SECRET", mock_api.CLIENT_SECRET)
    on_reads, on_writes = every(5, trouble, False), every(period, trouble, True)
    api.trouble = lambda *request: on_reads(*request) or on_writes(*request)
    assert cli(*APPLY)[0] == 0 and issues() == []
    assert len(shop.made) == 18  # the order ships from two places
    assert_once_and_journalled(shop, before)


@pytest.mark.parametrize("trouble", ["lost", (503, "Unavailable")])
def test_an_image_is_never_sent_twice(serve, trouble):
    api = serve(shop := faulty_shop())
    before, env, failure = shop.state(), live(), ""
    api.trouble = lambda operation, is_mutation: trouble if is_mutation else None
    try:
        send(env, "add_product_image", product_id="tee", url="https://example.com/b.jpg", alt_text="Tee")
    except InputError as error:
        failure = str(error)
    assert len(api.mutations) == 1 and ("may or may not" in failure) == (trouble != "lost")
    assert [each.result for each in undo(env.journal)] == ["restored" if trouble == "lost" else "unchanged"]
    assert shop.state() == before


def test_stock_is_set_once_though_the_reply_is_lost_and_a_sale_follows(serve):
    api = serve(shop := faulty_shop())
    env, level = live(), shop.products[1]["variants"][0]["inventoryItem"]["inventoryLevels"][0]
    variant = send(env, "query_product", product_id="wool-cap").data["product"]["variants"][0]["id"]
    api.trouble = every(9, lambda: level.update(available=-3), True)  # sold back to where it stood
    assert (
        send(env, "adjust_inventory", variant_id=variant, location_id="main-street", quantity=0).message[:5]
        == "Saved"
    )
    assert (len(api.mutations), len(shop.made), level["available"]) == (2, 1, -3)


def test_the_client_waits_for_the_budget(serve):
    api = serve(MockShop(read_rows(BUNDLED_CATALOG)))
    api.restore_rate = 8_000
    assert audit_live()[1].products == 45
    assert 0 < api.throttled < len(api.requests) / 2


@pytest.mark.parametrize("trouble", ["expiry", (500, "Down")])
def test_a_run_that_cannot_go_on_says_why_and_can_be_undone(serve, cli, trouble):
    api = serve(shop := faulty_shop())
    before = shop.state()
    api.trouble = lambda operation, is_mutation: trouble if len(shop.made) == 4 else None
    status, out, err = cli(*APPLY)
    assert status == 2 and out.count("made: ") == 3 and "fashionsim undo " in err
    assert ("has expired" if trouble == "expiry" else "HTTP 500") in err and "policy" not in err.splitlines()[
        -1
    ]
    api.trouble, api.tokens = lambda *request: None, {mock_api.TOKEN}
    assert_once_and_journalled(shop, before)


def test_a_kill_between_an_edit_and_its_reply(serve, cli):
    api = serve(shop := faulty_shop())
    before = shop.state()
    with subprocess.Popen([sys.executable, "-m", "fashionsim", *APPLY], stdout=subprocess.PIPE) as run:
        api.trouble = lambda operation, is_mutation: run.kill if is_mutation and len(shop.made) == 5 else None
        run.communicate(timeout=120)
    entries = journal.read("journal.jsonl")
    assert run.returncode != 0 and (len(shop.made), len(entries.edits), len(entries.outcomes)) == (6, 6, 5)
    with Path("journal.jsonl").open("a") as file:
        file.write('{"type": "edit", "id": "torn by a power')
    assert cli(*APPLY)[0] == 0 and issues() == []
    assert_once_and_journalled(shop, before)


def test_no_edit_is_sent_that_cannot_be_journalled(serve):
    api = serve(faulty_shop())
    Path("file").write_text("")
    with pytest.raises(OSError, match="file"):
        send(live(journal="file/journal.jsonl"), "update_product", product_id="tee", tags=["tee"])
    assert api.mutations == []


METAFIELDS = {
    "number_integer": ("12", "14"),
    "boolean": ("true", "false"),
    "multi_line_text_field": ("Wash cold.\nDry flat.", "Wash warm."),
    "weight": ('{"value":2.5,"unit":"KILOGRAMS"}', '{"value":3.0,"unit":"KILOGRAMS"}'),
    "list.single_line_text_field": ('["linen","cotton"]', '["wool"]'),
}
"""Two values of each type."""


def shop_with_metafields(defined):
    shop = MockShop([row("Tee", Tags="")])
    for kind, (value, _) in METAFIELDS.items():
        key = kind.replace(".", "_")
        shop.products[0]["metafields"].append(
            {"namespace": "custom", "key": key, "type": kind, "value": value}
        )
        if defined:
            shop.definitions["custom", key] = kind
    return shop


def metafields(shop):
    return {each["key"]: (each["type"], each["value"]) for each in shop.products[0]["metafields"]}


def set_metafield(env, key, value):
    return send(env, "update_metafield", product_id="tee", key=key, value=value).message


@pytest.mark.parametrize("defined", [True, False])
def test_a_metafield_keeps_its_type_through_an_edit_a_clearing_and_undo(serve, defined):
    serve(shop := shop_with_metafields(defined))
    before, env = metafields(shop), live()
    for key, (kind, _) in before.items():
        assert set_metafield(env, key, METAFIELDS[kind][1]).startswith("Saved")
        assert metafields(shop)[key] == (kind, METAFIELDS[kind][1])
        assert set_metafield(env, key, "").startswith("Saved") and key not in metafields(shop)
    assert [each.result for each in undo(env.journal)] == ["restored"] * 10
    assert metafields(shop) == before
    sent = [arguments["metafields"][0] for name, arguments in shop.made if name == "metafieldsSet"]
    assert {"type" in each for each in sent} == {not defined}


def test_a_new_metafield_has_its_definitions_type_or_is_text(serve):
    serve(shop := MockShop([row("Tee", Tags="")]))
    shop.definitions["custom", "pockets"], env = "number_integer", live()
    assert "not a valid number_integer" in set_metafield(env, "pockets", "two") and metafields(shop) == {}
    for key, value in (("pockets", "2"), ("fit", "Loose"), ("care", "Wash cold.\nDry flat.")):
        set_metafield(env, key, value)
    assert metafields(shop) == {
        "pockets": ("number_integer", "2"),
        "fit": ("single_line_text_field", "Loose"),
        "care": ("multi_line_text_field", "Wash cold.\nDry flat."),
    }
    assert [each.result for each in undo(env.journal)] == ["restored"] * 3 and metafields(shop) == {}


def shop_after_stored_metafield_edits(fixture):
    """Both stored journals set the integer to 14 and clear the other four."""
    shutil.copyfile(STORED / fixture, "stored.jsonl")
    shop = shop_with_metafields(defined=False)
    before = metafields(shop)
    shop.products[0]["metafields"] = [shop.products[0]["metafields"][0] | {"value": "14"}]
    return shop, before


def test_a_journal_of_format_2_is_undone(serve):
    shop, before = shop_after_stored_metafield_edits("journal.format2.jsonl")
    serve(shop)
    assert [each.result for each in undo("stored.jsonl")] == ["restored"] * 5 and metafields(shop) == before


def test_undo_does_not_guess_a_type_that_a_journal_of_format_1_lacks(serve):
    shop, before = shop_after_stored_metafield_edits("journal.metafields.format1.jsonl")
    serve(shop)
    *cleared, changed = undo("stored.jsonl")
    assert [(each.result, "add a definition" in each.detail) for each in cleared] == [("skipped", True)] * 4
    assert changed.result == "restored" and metafields(shop) == {"number_integer": ("number_integer", "12")}
    shop.definitions = shop_with_metafields(defined=True).definitions
    assert [each.result for each in undo("stored.jsonl")] == [*["restored"] * 4, "unchanged"]
    assert metafields(shop) == before


def test_a_journal_of_format_1_is_undone(serve):
    serve(shop := faulty_shop())
    before = shop.state()
    assert main(APPLY) == 0
    shutil.copyfile(STORED / "journal.format1.jsonl", "stored.jsonl")
    assert [each.result for each in undo("stored.jsonl")].count("restored") == 16
    assert shop.state() == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace("alder", "birch"), "is a journal of birch.myshopify.com"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 3'), "format version 3"),
        (lambda text: text.replace('"old": -3', '"old": "-3"'), "is damaged"),
        (lambda text: text.replace("}\n", "\n", 3).replace("\n", "}\n", 1), "line 2: is damaged"),
        (lambda text: (STORED / "easy.format1.jsonl").read_text(), "not a fashionsim journal"),
        (lambda text: "", "not a fashionsim journal"),
    ],
)
def test_a_wrong_journal_undoes_nothing(serve, cli, spoil, cause):
    api = serve(faulty_shop())
    Path("a.jsonl").write_text(spoil((STORED / "journal.format1.jsonl").read_text()))
    status, _, err = cli("undo", "a.jsonl")
    assert status == 2 and cause in err and api.mutations == []


def test_an_address_is_myshopify_over_https_or_loopback():
    assert origin_of("My-Shop.myshopify.com/admin/") == "https://my-shop.myshopify.com"
    assert origin_of("http://[::1]:8000") == "http://[::1]:8000"
    for wrong in (
        "http://a.myshopify.com",
        "a.myshopify.com.example.com",
        "shop.example.com",
        "https://shpat_1@a.myshopify.com",
        "a.myshopify.com:8443",
        "http://[",
        "shpat_1",
    ):
        with pytest.raises(InputError, match=r"myshopify\.com address") as caught:
            origin_of(wrong)
        assert "shpat" not in str(caught.value)


def test_the_token_follows_no_redirect_and_no_plain_proxy(serve, monkeypatch):
    other, api = serve(faulty_shop()), serve(faulty_shop())
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    api.trouble = lambda *request: (307, "", [("Location", f"{other.url}/admin/api/2026-10/graphql.json")])
    with pytest.raises(InputError, match="redirects"):
        audit_live()
    assert (len(api.requests), other.requests) == (1, [])


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"SHOPIFY_ACCESS_TOKEN": "shpat_wrong"}, "refused the access token"),
        ({"SHOPIFY_ACCESS_TOKEN": "shpat_two\nlines"}, "SHOPIFY_ACCESS_TOKEN has a space"),
        ({"SHOPIFY_ACCESS_TOKEN": ""}, "set SHOPIFY_ACCESS_TOKEN"),
        (
            {"SHOPIFY_ACCESS_TOKEN": "", "SHOPIFY_CLIENT_ID": "a", "SHOPIFY_CLIENT_SECRET": "shpss_x"},
            "no token",
        ),
    ],
)
def test_wrong_credentials_are_not_repeated(serve, monkeypatch, variables, cause):
    serve(faulty_shop())
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=cause) as caught:
        audit_live()
    told = "".join(traceback.format_exception(caught.value))
    assert "shpat_" not in told and "shpss_" not in told


def test_a_shop_of_another_organisation_is_told_what_client_credentials_need(serve, cli, monkeypatch):
    serve(faulty_shop()).same_organisation = False
    monkeypatch.delenv("SHOPIFY_ACCESS_TOKEN")
    monkeypatch.setenv("SHOPIFY_CLIENT_ID", mock_api.CLIENT_ID)
    monkeypatch.setenv("SHOPIFY_CLIENT_SECRET", mock_api.CLIENT_SECRET)
    status, _, err = cli("audit", "--live")
    assert status == 2 and "HTTP 400" in err and "same organisation" in err


def test_only_asking_for_live_turns_it_on(serve, cli):
    api = serve(MockShop([row("Tee", Tags="")]))
    assert cli(*APPLY)[0] == 0
    api.requests.clear()
    assert "45 products" in fashionsim.make("full_store_audit").reset().message
    with TestClient(create_app(Settings(["full_store_audit"]))) as client:
        client.post("/reset", json={"task_name": "full_store_audit", "live": True, "apply": True})
        assert "45 products" in client.post("/reset").json()["observation"]["message"]
    assert "cannot be trained on, compared, resumed or replayed" in cli("agent", "--replay", "transcripts")[2]
    assert "go with --live" in cli("agent", "full_store_audit", "--policy", "pass", "--apply")[2]
    assert "--allow takes" in cli(*AGENT, "--allow", "everything")[2]
    for wrong in (
        lambda: fashionsim.compare("full_store_audit", ["random"], 1, live=True, apply=True),
        lambda: fashionsim.make("full_store_audit", apply=True),
        lambda: fashionsim.make("full_store_audit", live=True, apply="False"),
        lambda: fashionsim.make("kirana", live=True),
    ):
        with pytest.raises(InputError):
            wrong()
    assert api.requests == []
    env = live()
    for unsafe in (env.clone, lambda: env.player("random")):
        with pytest.raises(InputError):
            unsafe()


def test_a_shop_with_no_issues_is_done_at_once(serve, cli):
    serve(MockShop([row("Tee")]))
    assert cli(*APPLY)[:2] == (0, "Edits: 0. Score: 1.00.\n") and not Path("journal.jsonl").exists()


def test_a_model_plays_and_never_sees_the_token(serve, cli):
    pytest.importorskip("openai")
    serve(shop := MockShop([row("Tee", Tags="")]))
    with MockEndpoint() as endpoint:
        endpoint.usual = '{"command": "update_product", "params": {"product_id": "tee", "tags": ["tee"]}}'
        threading.Thread(target=endpoint.serve_forever, args=(0.01,), daemon=True).start()
        status, out, _ = cli(
            "agent", TASKS[0], "--live", "--apply", "--model", "m", "--api-base-url", endpoint.url
        )
        endpoint.shutdown()
    assert (status, shop.products[0]["tags"]) == (0, ["tee"]) and "made: Tee, tags: '' -> 'tee'" in out
    assert "live shop" in str(endpoint.requests) and "shpat_" not in str([endpoint.requests, endpoint.keys])


def test_without_the_extra_the_command_says_what_to_install():
    script = "import sys; sys.modules['requests'] = None; from fashionsim.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", script, "audit", "--live"], capture_output=True, text=True)
    assert done.returncode == 2 and "pip install 'fashionsim[shopify]'" in done.stderr
