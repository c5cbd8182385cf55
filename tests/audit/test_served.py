import httpx
import pytest

import fashionsim
from fashionsim.audit.policies import ScriptedAgent
from tests.audit.stores import TASKS, play_out


@pytest.fixture
def url(server_url):
    return server_url


@pytest.mark.parametrize("task", TASKS)
def test_the_scripted_agent_repairs_a_store_through_the_client(url, task):
    act, earned = ScriptedAgent(), 0.0
    with fashionsim.AuditEnv(base_url=url) as client:
        result = client.reset(task_name=task, seed=4)
        while not result.done:
            result = client.step(act(result.observation))
            earned += result.reward
    local = fashionsim.make(task)
    assert result.observation.store_health_score == 1
    assert earned == pytest.approx(play_out(local, "heuristic", local.reset(seed=4))["return"])


def test_plain_http_plays_and_grades(url):
    with httpx.Client(base_url=url, trust_env=False) as http:
        http.post("/reset", json={"task_name": "full_store_audit", "seed": 1})
        reply = http.post("/step", json={"action": {"command": "no_such_thing"}}).json()
        assert reply["reward"] == -0.01
        act = ScriptedAgent()
        while not reply["done"]:
            action = act(fashionsim.AuditObservation(**reply["observation"]))
            reply = http.post("/step", json={"action": action.model_dump()}).json()
        grade = http.get("/grade").json()
    assert (grade["task_name"], grade["score"], grade["issues_fixed"]) == ("full_store_audit", 1, 20)
