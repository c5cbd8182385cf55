import json

from pydantic import BaseModel, ConfigDict, field_serializer

from fashionsim.core.environment import Observation
from fashionsim.server.schemas import ResultWriter, TableOmitter

serialized = []


class Offer(BaseModel):
    model_config = ConfigDict(frozen=True)

    price: int

    @field_serializer("price")
    def _note(self, price):
        serialized.append(price)
        return price


class Shelf(BaseModel):
    price: int


class Shop(Observation):
    rows: list[Offer | Shelf]

    def to_text(self, catalog=None):
        return ""


def prices(writer, rows):
    return [row["price"] for row in json.loads(writer.write(Shop(rows=rows))[0])["observation"]["rows"]]


def test_an_unchanging_catalog_is_not_written_again():
    writer, catalog = ResultWriter(), [Offer(price=1), Offer(price=2)]
    for _ in range(2):
        prices(writer, catalog)
    serialized.clear()
    assert (prices(writer, catalog), serialized) == ([1, 2], [])
    assert prices(writer, [catalog[0], Offer(price=3)]) == [1, 3]
    assert prices(writer, catalog[:1]) == [1]


def test_a_row_that_can_change_is_always_written():
    writer, rows = ResultWriter(), [Offer(price=1), Shelf(price=0)]
    for price in range(4):
        rows[1].price = price
        assert prices(writer, rows) == [1, price]


def test_an_abridged_result_leaves_out_only_what_its_own_socket_last_had():
    writer, first, second = ResultWriter(), TableOmitter(), TableOmitter()
    old, new = [Offer(price=1)], [Offer(price=2)]

    def sent(omitter, rows):
        result = json.loads(omitter.omit_unchanged(*writer.write(Shop(rows=rows))))
        return result["observation"].get("rows"), result["unchanged"]

    assert [sent(first, old) for _ in range(3)] == [([{"price": 1}], [])] * 2 + [(None, ["rows"])]
    assert [sent(second, new) for _ in range(3)][-1] == (None, ["rows"])
    assert [sent(first, new) for _ in range(2)] == [([{"price": 2}], []), (None, ["rows"])]
