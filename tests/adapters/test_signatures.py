"""The tools' schemas, as Transformers derives them for TRL."""

import inspect
import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field, RootModel

import fashionsim
from fashionsim import ToolEnvironment
from fashionsim.adapters.tools import act_tool
from tests.adapters.test_tools import KIOSK

get_json_schema = pytest.importorskip("transformers.utils").get_json_schema
FIELDS = {
    "fashion": {"orders", "prices", "action_ids", "campaigns"},
    "hard": {"action", "product", "quantity", "segment", "new_price", "budget_allocated", "actions"}
    | {"luxury_units", "budget_units"},
    "supermarket": {"orders"},
    "full_store_audit": {"command", "params"},
    KIOSK: {"order_quantity"},
}


def schemas_of(environment):
    """The trainer lists functions on the class, and takes them from an instance."""
    members = inspect.getmembers(type(environment), inspect.isfunction)
    names = [name for name, _ in members if name not in ("reset", "get_reward") and not name.startswith("_")]
    tools = [getattr(environment, name) for name in names]
    assert all(map(inspect.ismethod, tools))
    return {tool.__name__: get_json_schema(tool)["function"]["parameters"] for tool in tools}


@pytest.mark.parametrize("task", FIELDS)
def test_act_takes_the_fields_of_its_tasks_action(task):
    validate = pytest.importorskip("jsonschema").validate
    settings = {"horizon": 3} if task == "supermarket" else {}
    tools, env = ToolEnvironment(task, **settings), fashionsim.make(task, **settings)
    found = schemas_of(tools)
    assert found.keys() == {"act", "wait", "write_notes", "past_sales"} and not found["wait"]["properties"]
    assert found["act"]["properties"].keys() == FIELDS[task]
    assert all(each["type"] and each["description"] for each in found["act"]["properties"].values())
    env.reset(1)
    action = env.example_action().model_dump(mode="json", exclude_none=True)
    validate(action, found["act"])
    answers = set()
    for call in (
        lambda: tools.act(**action),
        lambda: tools.act(**dict.fromkeys(FIELDS[task]) | action),
        lambda: tools.act(action),
        lambda: tools.act(action=action),
        lambda: tools.act(action=json.dumps(action)),
    ):
        tools.reset(seed=1)
        answers.add(call())
    assert len(answers) == 1 and "Rejected" not in answers.pop()


def test_choices_and_nested_fields_are_spelled_out():
    retail, store = (schemas_of(ToolEnvironment(task))["act"] for task in ("easy", "kirana"))
    assert retail["required"] == ["action"] and "set_price" in retail["properties"]["action"]["enum"]
    assert "order(product, quantity)" in retail["properties"]["action"]["description"]
    assert '"seller": "Seller A"|"Seller B"' in store["properties"]["orders"]["description"]
    tools = ToolEnvironment("easy")
    tools.reset(seed=0)
    assert tools.act(action="noop").startswith("Day 1")


def test_with_no_task_it_takes_any_action_whole():
    (action,) = schemas_of(ToolEnvironment())["act"]["properties"].values()
    assert action["type"] == "object"
    assert all(
        f'"{name}"' in action["description"] for task in FIELDS if task != KIOSK for name in FIELDS[task]
    )


def test_a_subclass_keeps_its_own_act():
    class Mine(ToolEnvironment):
        def act(self, units: int) -> str:
            """Order.

            Args:
                units: How many.
            """
            return super().act({"action": "order", "product": "Product_A", "quantity": units})

    tools = Mine("easy")
    tools.reset(seed=0)
    assert schemas_of(tools)["act"]["required"] == ["units"] and "7@1" in tools.act(units=7)


class Tree(BaseModel):
    kind: Literal[1, 2] = Field(description="Returns: a heading,\n  then: more lines.")
    children: list["Tree"] = []
    size: int | float | None = None
    pair: tuple[int, str] = (0, "")
    anything: object = None


class Reserved(BaseModel):
    sender: str = Field(alias="from")


@pytest.mark.parametrize(
    ("model", "arguments"),
    [(Tree, set(Tree.model_fields)), (Reserved, {"action"}), (RootModel[list[int]], {"action"})],
)
def test_any_outsiders_action_gives_the_schema_that_examples_are_written_with(model, arguments):
    tool = act_tool(model.model_json_schema())
    assert get_json_schema(tool.wrap(print)) == tool.schema()
    assert tool.arguments.keys() == arguments
