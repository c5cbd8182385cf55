"""Episodes with chosen faults, and small exports."""

import csv
import random
from pathlib import Path

import pytest

import fashionsim
from fashionsim.audit.environment import RewardLedger
from fashionsim.audit.faults import inject_fault
from fashionsim.audit.rules import scan

TASKS = ("product_listing_qa", "seo_collection_optimization", "full_store_audit")
REAL = Path(__file__).parents[3] / "shared" / "data" / "shopify"
CASES = Path(__file__).parent / "cases"
needs_real_exports = pytest.mark.skipif(not REAL.is_dir(), reason="the real exports are not here")

SHIRT = "harbour-linen-shirt"  # P1: variants V1 to V3 at 68.00, images I1 and I2
COPY = "The Harbour Linen Shirt is cut loose from washed flax, with shell buttons and one pocket."
SOUND_ROW = {
    "Handle": "linen-shirt",
    "Title": "Linen Shirt",
    "Body (HTML)": f"<p>{COPY}</p>",
    "Vendor": "Alder",
    "Type": "Shirts",
    "Tags": "linen",
    "Published": "true",
    "Option1 Value": "S",
    "Variant SKU": "LS-1",
    "Variant Inventory Qty": "4",
    "Variant Price": "30.00",
    "Variant Compare At Price": "",
    "Variant Barcode": "'0012345678905",
    "Image Src": "https://cdn.example.com/shirt.jpg",
    "Image Alt Text": "Linen Shirt",
    "SEO Title": "Linen Shirt",
    "SEO Description": "A linen shirt.",
    "Cost per item": "",
    "Status": "",
    "Gift Card": "",
}


def write_export(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def staged(*rules):
    """A full audit of 20 issues: the first made fault of each rule named, and stuck orders for the rest."""
    env = fashionsim.make("full_store_audit")
    env.reset(seed=0)
    pool = env._pool
    store, _ = pool.sample((), 0, random.Random(0))
    faults = []
    for rule in rules:
        on_shirt = [fault for fault in pool.faults[rule] if fault.slot.record == "P1"]
        faults.append((on_shirt or pool.faults[rule])[0])
    for fault in faults + pool.faults["stuck_order"][: 20 - len(rules)]:
        store = store.with_record(inject_fault(store.record(fault.slot.record), fault, store))
    env._store, env._open_issues = store, scan(store)
    env._ledger = RewardLedger(env._open_issues)
    assert len(env._open_issues) == 20
    return env


def send(env, command, **params):
    return env.step({"command": command, "params": params})


def play_out(env, policy, observation):
    act = env.player(policy)
    while not observation.done:
        observation = env.step(act(observation))
    return env.totals()
