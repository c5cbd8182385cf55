import json
import threading

import pytest

import fashionsim
from fashionsim.agent import chat_examples, play, replay
from tests.agent.mock_endpoint import HANG, CutOff, Raw, last_message, lines_of

ORDER = '{"action": "order", "product": "Product_A", "quantity": 5}'


def play_easy(player, **options):
    return play("easy", player, baselines=(), **options)


@pytest.mark.parametrize("task", ["kirana", "easy", "product_listing_qa"])
def test_a_model_that_copies_the_heuristic_ties_with_it(task, mock, agent):
    (taught,) = play(task, "heuristic", seed=3, baselines=()).transcripts
    examples = list(chat_examples(taught))
    mock.script = [f"Here goes:\n```json\n{each['completion'][0]['content']}\n```" for each in examples]

    report = play(task, agent(), seed=3)

    assert list(report.table.results) == ["pass", "heuristic", "mock"]
    for gap in report.table.difference("mock", "heuristic").metrics.values():
        assert gap.mean == pytest.approx(0, abs=1e-6)
    assert report.table.difference("mock", "pass").metrics[report.table.headline].mean > 0
    assert report.counts["rejected_replies"] == 0
    assert [request["messages"] for request in mock.requests] == [each["prompt"] for each in examples]
    assert {request["temperature"] for request in mock.requests} == {0}
    assert replay(report.transcripts[0]) == {name: v[0] for name, v in report.result.figures.items()}


def test_a_rejected_action_goes_back_with_its_cause(mock, agent):
    mock.script = [CutOff(ORDER[:30]), ORDER.replace("Product_A", "Socks"), ORDER]
    report = play_easy(agent())

    assert "cut off at 2048 tokens" in last_message(mock.requests[1])
    assert "unknown product 'Socks'" in last_message(mock.requests[2])
    assert "Socks" not in json.dumps(mock.requests[3])
    assert lines_of(report.transcripts[0])[1]["action"] == json.loads(ORDER)
    assert (report.counts["rejected_replies"], report.counts["forced_passes"]) == (2, 0)
    assert (report.counts["prompt_tokens"], report.counts["reply_tokens"]) == (1200, 84)


@pytest.mark.parametrize("garbage", ["lorem \ud800 ipsum", None])
def test_garbage_passes_after_the_corrections_and_is_counted(garbage, mock, agent):
    mock.usual = garbage
    report = play("easy", agent(corrections=1), baselines=["pass"])

    assert len(mock.requests) == report.counts["rejected_replies"] == 20
    assert report.counts["forced_passes"] == 10
    assert report.table.difference("mock", "pass").metrics["profit"].mean == 0
    assert not list(chat_examples(report.transcripts[0]))


@pytest.mark.parametrize("trouble", [Raw(429), Raw(500), HANG], ids=["429", "500", "hang"])
def test_trouble_at_the_endpoint_is_retried_and_leaves_no_mark(trouble, mock, agent):
    (calm,) = play_easy(agent(), transcripts="calm").transcripts
    mock.script = [mock.usual, trouble]
    (troubled,) = play_easy(agent(timeout=1)).transcripts

    assert len(mock.requests) >= 21
    assert troubled.read_bytes() == calm.read_bytes()


@pytest.mark.parametrize(
    ("trouble", "requests", "cause"),
    [
        (Raw(429), 2, "answered 429 for model 'mock': try later"),
        (Raw(400, '{"error": {"message": "too long"}}'), 1, "answered 400 .* too long"),
        (Raw(401), 1, "wants a key"),
        (Raw(200, "<html>", "text/html"), 1, "other than a chat completion"),
        (Raw(200, "{"), 1, "other than a chat completion"),
        (Raw(200, '{"choices": []}'), 1, "other than a chat completion"),
    ],
)
def test_lasting_trouble_stops_the_run_and_is_not_scored(trouble, requests, cause, mock, agent):
    mock.usual = trouble
    with pytest.raises(ConnectionError, match=cause):
        play_easy(agent(retries=1))
    assert len(mock.requests) == requests


def test_a_lasting_hang_stops_the_run(mock, agent):
    mock.usual = HANG
    with pytest.raises(ConnectionError, match=r"did not answer within 0\.1 s, in 1 try"):
        play_easy(agent(timeout=0.1, retries=0))


def test_episodes_run_at_once_and_a_seed_gives_one_transcript(mock, agent):
    mock.usual = lambda request: ORDER.replace("5", str(sum(last_message(request).encode()) % 7))
    alone = play_easy(agent(), episodes=3, concurrency=1, transcripts="alone")
    meeting = threading.Barrier(3, timeout=30)
    mock.script = [lambda request: (meeting.wait(), mock.usual(request))[1]] * 3
    together = play_easy(agent(retries=0), episodes=3, concurrency=3)

    written = [path.read_bytes() for path in together.transcripts]
    assert written == [path.read_bytes() for path in alone.transcripts]
    assert len(set(together.result.figures["profit"])) == 3


def test_the_guard_blocks_any_reply_that_it_does_not_call_safe(mock, agent):
    verdicts = {"rude": "unsafe\nS10", "odd": "Safe to say that I cannot tell."}
    replies = iter([f"rude {ORDER}", f"odd {ORDER}"])

    def answer(request):
        if request["model"] == "guard":
            return verdicts.get(last_message(request).split()[0], "\n\nsafe")
        return next(replies, '{"action": "noop"}')

    mock.usual = answer
    report = play_easy(agent(guard_model="guard"))

    assert (report.counts["blocked_replies"], report.counts["forced_passes"]) == (2, 0)
    assert "unsafe S10" in last_message(mock.requests[2])
    assert "rude" not in report.transcripts[0].read_text()
    assert lines_of(report.transcripts[0])[1]["action"] == {"action": "noop"}


def test_a_varied_shop_plays_and_replays(mock, agent):
    shop = fashionsim.vary("easy", 1)
    (path,) = play(shop, agent(), baselines=["pass"]).transcripts
    assert replay(path, shop)["steps"] == 10
    with pytest.raises(fashionsim.InputError, match="held in memory"):
        replay(path)
