import pytest

import fashionsim
from fashionsim import Campaign, InvalidAction, OrderRequest, PriceUpdate, StoreAction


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


@pytest.mark.parametrize(
    ("entries", "field", "value"),
    [("orders", "quantity", -5), ("orders", "quantity", 2.5), ("prices", "price", float("nan"))],
)
def test_an_action_edited_after_it_was_made_is_checked_again(entries, field, value):
    env = fashionsim.make("kirana")
    env.reset(seed=0)
    action = StoreAction(orders=[OrderRequest("Rice", "Seller B", 4)], prices=[PriceUpdate("Milk", 33)])
    setattr(getattr(action, entries)[0], field, value)
    with pytest.raises(InvalidAction, match=field):
        env.step(action)
    assert env.state.step_count == 0
