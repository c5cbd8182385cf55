"""Each signal of the reward, on a store of 20 issues, where a fix is worth 0.05."""

from pytest import approx

from tests.audit.stores import COPY, SHIRT, play_out, send, staged


def describe(env, text, product=SHIRT):
    return send(env, "update_product", product_id=product, description=text)


def test_a_fix_pays_its_share_and_the_efficiency_bonus():
    observation = describe(staged("missing_description"), COPY)
    assert observation.metadata["rewards"] == approx({"fix": 0.05, "efficiency": 0.01})
    assert observation.reward == approx(0.06)
    assert (observation.issues_fixed, observation.issues_remaining) == (1, 19)
    assert observation.store_health_score == 0.05


def test_one_command_can_fix_two_issues():
    env = staged("missing_description", "no_tags")
    assert send(env, "update_product", product_id=SHIRT, description=COPY, tags="linen").reward == approx(
        0.12
    )


def test_discovery_is_an_advance_and_forfeits_efficiency():
    env = staged("missing_description", "no_tags")
    assert send(env, "query_product", product_id=SHIRT).reward == approx(0.02 - 0.005)
    assert describe(env, COPY).reward == approx(0.05 - 0.02)
    assert send(env, "update_product", product_id=SHIRT, tags=["linen"]).reward == approx(0.05)


def test_lists_and_sound_records_earn_no_discovery():
    env = staged("missing_description")
    assert send(env, "query_products", search=SHIRT).reward == -0.005
    assert send(env, "query_inventory", product_id=SHIRT).reward == -0.005
    assert send(env, "query_product", product_id="P2").reward == -0.005
    describe(env, "", "P3")
    assert send(env, "query_product", product_id="P3").reward == -0.005


def test_once_only_rewards_follow_the_record_through_a_new_handle():
    env = staged("missing_description")
    send(env, "query_product", product_id=SHIRT)
    assert send(env, "update_product", product_id=SHIRT, handle="linen-shirt").reward == -0.01
    assert send(env, "query_product", product_id="linen-shirt").reward == -0.02
    assert describe(env, COPY, "linen-shirt").reward == approx(0.03)


def test_a_partial_fix_is_advanced_once():
    env = staged("missing_description")
    assert describe(env, "A Harbour Linen Shirt.").reward == 0.03
    assert describe(env, "The blue Harbour Linen Shirt.").reward == 0
    assert describe(env, COPY).reward == approx(0.05 + 0.01 - 0.03)


def test_advances_are_taken_back_when_the_steps_run_out():
    env = staged("missing_description")
    send(env, "query_product", product_id=SHIRT)
    totals = play_out(env, "pass", describe(env, "A Harbour Linen Shirt."))
    assert totals["return"] == approx(2 * -0.005 + 47 * -0.02)


def test_an_edit_of_nothing_faulty_and_junk_are_failed_mutations():
    env = staged("missing_description")
    assert send(env, "update_product_seo", product_id=SHIRT, seo_title="Harbour Linen Shirt").reward == -0.01
    assert describe(env, "x").reward == -0.01
    assert send(env, "publish_product", product_id=SHIRT).reward == -0.01
    assert env.totals()["issues_remaining"] == 20


def test_repetition_replaces_other_rewards():
    env = staged()
    assert [send(env, "query_orders").reward for _ in range(2)] == [-0.005, -0.02]
    assert send(env, "query_orders", fulfillment_status=None).reward == -0.02
    assert [send(env, "nonsense").reward for _ in range(2)] == [-0.01, -0.02]
    assert [describe(env, text).reward for text in ("", COPY, "")] == [-0.15, 0, -0.02]
    assert env.totals()["regressions"] == 1


def test_repetition_leaves_a_fix_standing():
    env = staged("duplicate_sku")
    take_sku = {"variant_id": "V2", "sku": "CLO-101-L"}
    assert send(env, "update_variant", **take_sku).reward == -0.01
    send(env, "update_variant", variant_id="V3", sku="SHIRT-3")
    assert send(env, "update_variant", **take_sku).reward == approx(0.05 - 0.02)


def test_a_regression_stands_until_undone_for_nothing():
    env = staged("missing_description")
    describe(env, COPY)
    broken = send(env, "update_variant", variant_id="V2", price=0)
    assert (broken.reward, broken.issues_remaining, broken.store_health_score) == (-0.15, 20, 0)
    assert "68" in broken.message
    assert send(env, "update_variant", variant_id="V2", sku="").store_health_score == 0
    send(env, "update_variant", variant_id="V2", sku="SHIRT-2")
    undone = send(env, "update_variant", variant_id="V2", price=68)
    assert (undone.reward, undone.issues_remaining, undone.store_health_score) == (0, 19, 0.05)


def test_an_issue_pays_only_the_first_time():
    env = staged("missing_description")
    assert [describe(env, text).reward for text in (COPY, "", f"{COPY}!")] == approx([0.06, -0.15, 0])
    assert env.grade()["score"] == 0.05


def test_a_standing_regression_keeps_the_episode_open():
    env = staged()
    describe(env, "")
    for number in range(1001, 1021):
        observation = send(env, "update_order", order_id=number, fulfillment_status="fulfilled")
    assert (observation.done, observation.store_health_score) == (False, 0.95)
    assert describe(env, COPY).done
    assert env.grade()["score"] == 1
