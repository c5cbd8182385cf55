import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fashionsim
from fashionsim.audit.exports import load_exports
from fashionsim.audit.faults import BUNDLED_CATALOG, _with_fault
from fashionsim.audit.rules import RULES, scan
from tests.audit.stores import REAL, SOUND_ROW, TASKS, needs_real_exports, play_out, send, write_export


def assert_solved(env, seeds):
    for seed in seeds:
        observation = env.reset(seed=seed)
        assert scan(env._store) == env._open_issues
        assert observation.issues_remaining == observation.total_issues
        act, edits = env.player("heuristic"), 0
        while not observation.done:
            action = act(observation)
            observation = env.step(action)
            edits += not action.command.startswith("query")
            assert not observation.message.startswith("Failed"), (seed, action, observation.message)
        assert (observation.store_health_score, edits) == (1, observation.total_issues), seed


@pytest.mark.parametrize("task", TASKS)
def test_the_scripted_agent_repairs_every_episode_with_one_edit_an_issue(task):
    assert_solved(fashionsim.make(task), range(80))


@needs_real_exports
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("files", "seeds"), [("apparel jewelery", 60), ("bicycles", 10), ("new_headers", 20)]
)
def test_real_catalogs_are_fair_too(task, files, seeds):
    assert_solved(
        fashionsim.make(task, catalog=[REAL / f"{name}.csv" for name in files.split()]), range(seeds)
    )


ODD_TITLES = [
    "Copy of Shirt",
    "Shirt",
    "Salt &amp; Pepper",
    "<b>",
    ",",
    "赤いシャツ",
    "रेशमी साड़ी",
    "🙂",
    "x" * 200,
]
ODD_ROW = st.fixed_dictionaries(
    {
        "Title": st.sampled_from(ODD_TITLES),
        "Type": st.sampled_from(["", "Tops", "tops", "Alder", "Shirt"]),
        "Vendor": st.sampled_from(["", "Alder", "Tops"]),
        "Body (HTML)": st.sampled_from(["", "&lt;p&gt;" * 40, "<style>"]),
        "Status": st.sampled_from(["", "draft", "archived"]),
        "Tags": st.just(""),
        "Image Src": st.sampled_from(["", "https://cdn.example.com/shared.jpg"]),
    }
)
ODD_VARIANT = st.fixed_dictionaries(
    {
        "Variant Price": st.sampled_from(["", "-1", "0.01", "5", "5", "500"]),
        "Cost per item": st.sampled_from(["", "4", "900"]),
        "Variant Compare At Price": st.sampled_from(["", "1", "600"]),
        "Variant SKU": st.sampled_from(["", "A", "SKU-V1"]),
        "Variant Inventory Qty": st.sampled_from(["", "-3", "50000"]),
    }
)


@settings(max_examples=20)
@given(st.lists(st.tuples(ODD_ROW, st.lists(ODD_VARIANT, min_size=1, max_size=4)), min_size=6, max_size=6))
def test_messy_catalogs_are_fair_too(tmp_path_factory, products):
    handles = ["shirt", "copy-of-shirt", "P1", "Bad Handle", "item", "1001"]
    rows = [
        SOUND_ROW | product | variant | {"Handle": handle}
        for handle, (product, variants) in zip(handles, products, strict=True)
        for variant in variants
    ]
    path = write_export(tmp_path_factory.mktemp("messy") / "export.csv", rows)
    for task in TASKS:
        assert_solved(fashionsim.make(task, catalog=path), range(3))


def test_the_bundled_catalog_and_its_pool():
    products = load_exports([BUNDLED_CATALOG]).products
    departments = {product.product_type for product in products}
    assert (len(products), len(departments)) == (45, 6)
    assert {"Clothing", "Jewelry"} < departments

    env = fashionsim.make("full_store_audit")
    env.reset(seed=0)
    pool = env._pool
    clean = pool.clean._replace(orders={k: o._replace(age_days=0) for k, o in env._store.orders.items()})
    assert scan(clean) == {}
    faults = [fault for each in pool.faults.values() for fault in each]
    for fault in faults:
        _, found = _with_fault(clean, {}, fault)
        assert [finding.rule for finding in found.values()] == [fault.rule]
    assert len({fault.slot for fault in faults}) >= 184
    assert set(RULES) - set(pool.faults) == {"barcode_exponent"}


@pytest.mark.parametrize(
    ("task", "issues", "steps", "categories"),
    [
        ("product_listing_qa", 8, 25, "listing pricing inventory"),
        ("seo_collection_optimization", 12, 35, "seo collections"),
        ("full_store_audit", 20, 50, "listing seo pricing inventory collections orders metafields"),
    ],
)
def test_each_task_has_its_size_and_categories(task, issues, steps, categories):
    env = fashionsim.make(task)
    for seed in range(5):
        assert env.reset(seed=seed).total_issues == issues
        observation = send(env, "query_store_health")
        assert set(observation.data["counts"]) == set(categories.split())
        assert play_out(env, "pass", observation)["steps_used"] == steps == env.task.max_steps


def trace(env, **reset):
    observation, seen = env.reset(**reset), []
    act = env.player("random")
    while not observation.done:
        observation = env.step(act(observation))
        seen.append(observation.model_dump())
    return seen


def test_a_seed_reproduces_its_episodes_and_others_differ():
    env, other = fashionsim.make("full_store_audit"), fashionsim.make("full_store_audit")
    first, second = trace(env, seed=3), trace(env)
    assert first != second
    assert [first, second] == [trace(other, seed=3), trace(other)]
    sampled = set()
    for seed in range(50):
        env.reset(seed=seed)
        sampled.add(frozenset(env._open_issues))
    assert len(sampled) == 50


def test_another_process_samples_the_same_episode_without_numba():
    script = (
        "import sys, fashionsim; env = fashionsim.make('seo_collection_optimization'); env.reset(seed=5);"
        "print(env.step(env.pass_action()).to_text()); assert 'numba' not in sys.modules"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    env = fashionsim.make("seo_collection_optimization")
    env.reset(seed=5)
    assert printed.strip() == env.step(env.pass_action()).to_text()
