import pickle
from types import SimpleNamespace

import pytest

import fashionsim
from fashionsim import Campaign, InvalidAction, OrderRequest, PriceUpdate, StoreAction
from fashionsim.store.scenario import MAX_BUNDLE


def test_entries_take_their_fields_in_order():
    action = StoreAction(
        orders=[OrderRequest("Rice", "Seller B", quantity=4)],
        prices=[PriceUpdate("Milk", 33)],
        campaigns=[Campaign("Denim", 500)],
    )
    assert action.model_dump() == {
        "orders": [{"product": "Rice", "seller": "Seller B", "quantity": 4}],
        "prices": [{"product": "Milk", "price": 33}],
        "action_ids": [],
        "campaigns": [{"topic": "Denim", "budget": 500}],
    }
    with pytest.raises(TypeError, match="takes product, price"):
        PriceUpdate("Milk", 33, 34)


def test_parsing_does_not_go_through_the_positional_constructor():
    assert not OrderRequest.__pydantic_custom_init__


LOOKALIKE = SimpleNamespace(product="Rice", seller="Seller B", quantity=4)


def bundle():
    env = fashionsim.make("fashion")
    obs = env.reset(seed=0)
    return env, StoreAction(
        orders=env.example_action().orders,
        prices=[PriceUpdate(obs.stock[0].product_name, 333)],
        action_ids=[obs.marketing_actions[0].action_id],
        campaigns=[Campaign(obs.social[0].topic, 100)],
    )


@pytest.mark.parametrize(
    ("entries", "field", "values"),
    [
        ("orders", "quantity", [-5, 0, 2.5, True, None, "many", 2**32 + 1, 10**30, 10**400]),
        ("orders", "product", [5, None, ["Rice"]]),
        ("prices", "price", [float("nan"), float("inf"), 0.0, True, "dear"]),
        ("campaigns", "budget", [0.0, -1.0, float("nan"), True]),
        (None, "action_ids", [[True], [1.5], None]),
        (None, "orders", [None, [5], [OrderRequest.model_construct()], [LOOKALIKE]]),
    ],
)
def test_an_action_edited_after_it_was_made_is_checked_again(entries, field, values):
    for value in values:
        env, action = bundle()
        setattr(getattr(action, entries)[0] if entries else action, field, value)
        with pytest.raises(InvalidAction, match=field):
            env.step(action)
        assert env.state.step_count == 0


def test_an_edit_that_a_dict_could_hold_plays_as_the_dict_would():
    env, action = bundle()
    twin, plain = env.clone(), action.model_dump()
    action.orders[0].quantity, action.prices[0].price = str(action.orders[0].quantity), 333
    action.campaigns = iter(plain["campaigns"])
    assert env.step(action) == twin.step(plain)


def test_a_misspelt_field_of_a_copied_action_is_refused():
    env, action = bundle()
    for edit in ({"order": []}, {"orders": [action.orders[0].model_copy(update={"qty": 5})]}):
        with pytest.raises(InvalidAction, match="is not a field here"):
            env.step(action.model_copy(update=edit))


def test_a_subclass_parses_models_too():
    class NoOrders(fashionsim.StoreEnvironment):
        @classmethod
        def parse_action(cls, action):
            return super().parse_action(action).model_copy(update={"orders": []})

    env = NoOrders("kirana")
    env.reset(seed=0)
    assert env.clone().step(env.example_action().model_copy(update={"prices": None})) == env.step({})


def test_an_action_that_grew_past_the_limit_is_refused():
    env, action = bundle()
    action.orders *= MAX_BUNDLE + 1
    with pytest.raises(InvalidAction, match="at most"):
        env.step(action)


@pytest.mark.parametrize(("task", "policy"), [("kirana", "random"), ("fashion", "trend")])
def test_an_observation_is_just_what_validation_would_make(task, policy):
    env = fashionsim.make(task)
    obs = env.reset(seed=3)
    play = env.player(policy)
    while True:
        checked = type(obs).model_validate(obs.model_dump())
        assert (obs, repr(obs), obs.model_fields_set) == (checked, repr(checked), checked.model_fields_set)
        assert obs.model_dump_json(warnings="error") == checked.model_dump_json()
        assert pickle.loads(pickle.dumps(obs)) == obs.model_copy(deep=True) == obs
        if obs.done:
            break
        obs = env.step(play(obs))


def test_a_copy_of_a_row_leaves_the_others_alone():
    first, second, *_ = fashionsim.make("kirana").reset(seed=0).stock
    before = set(second.model_fields_set)
    assert first.model_copy(update={"quantity_on_hand": 1.0, "note": ""}).quantity_on_hand == 1.0
    assert second.model_fields_set == before
