"""`python -m fashionsim.server.warm` compiles every kernel that a server can need, into the disk cache."""

import tempfile
from pathlib import Path

from fashionsim.core import tasks

_SHOP_WITH_A_RULE = {
    "sales.csv": "date,product,units\n2024-01-01,tea,3\n2024-01-20,tea,2\n",
    "products.csv": "product,price,cost,reorder_point,order_up_to\ntea,2,1,5,10\n",
}
"""No bundled shop has reorder points, and so none has the `current` policy."""


def warm() -> None:
    for name in tasks.BUNDLED:
        _play_each_policy(name)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in _SHOP_WITH_A_RULE.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        _play_each_policy(folder)


def _play_each_policy(task: str) -> None:
    env = tasks.make(task)
    for policy in env.task.policies:
        observation = env.reset()
        env.step(env.player(policy)(observation))
    env.grade()


if __name__ == "__main__":
    warm()
