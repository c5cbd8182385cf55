"""What goes wrong at the endpoint is never put down to the model."""

import email.utils
import json
import time

import pytest

from fashionsim.agent import play, replay
from tests.agent.mock_endpoint import Raw, lines_of

NOOP = '{"action": "noop"}'


def error(status, message, **fields):
    return Raw(status, json.dumps({"error": {"message": message, **fields}}))


def choice(content, reason, **fields):
    return Raw(
        200, json.dumps({"choices": [{"message": {"content": content}, "finish_reason": reason, **fields}]})
    )


def play_easy(player, **options):
    return play("easy", player, baselines=(), **options)


def length(request):
    return sum(len(message["content"]) for message in request["messages"])


BROKEN = {
    "with an error for model 'mock': upstream is down": error(200, "upstream is down", code=502),
    "with an error for model 'mock': busy": Raw(200, '{"error": "busy", "choices": [{"message": {}}]}'),
    "with an error for model 'mock': lost": choice("", "stop", error={"message": "lost"}),
    "finish_reason 'error'": choice('{"action": "no', "error"),
    "finish_reason 'content_filter'": choice(None, "content_filter"),
    "finish_reason 'abort'": choice("", "abort"),
    "neither a reply nor": choice("", None),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_reply_is_retried_and_then_stops_the_run(cause, mock, agent):
    mock.script, mock.usual = [BROKEN[cause], NOOP], BROKEN[cause]
    with pytest.raises(ConnectionError, match=f"{cause}.*in 3 tries"):
        play_easy(agent())
    mock.usual = NOOP
    counts = play_easy(agent()).counts
    assert (counts["resumed_steps"], counts["replies"], counts["rejected_replies"]) == (1, 10, 0)


def test_an_empty_verdict_is_an_outage_and_not_a_block(mock, agent):
    verdicts = iter([" ", "safe"])
    mock.usual = lambda request: next(verdicts, "") if request["model"] == "guard" else NOOP
    with pytest.raises(ConnectionError, match="empty reply from model 'guard'"):
        play_easy(agent(guard_model="guard"))
    mock.usual = lambda request: "safe" if request["model"] == "guard" else NOOP
    counts = play_easy(agent(guard_model="guard")).counts
    assert (counts["resumed_steps"], counts["blocked_replies"]) == (1, 0)


@pytest.mark.parametrize("limited", [Raw(429, wait=("X", "")), Raw(429), error(200, "slow down", code=429)])
def test_the_usual_retries_outlast_a_limit_per_minute(limited, mock, cli):
    mock.usual = lambda request: limited if sum(mock.pauses) < 61 else NOOP
    assert cli("easy", "--model", "mock", "--api-base-url", mock.url, "--baselines", "none")[0] == 0
    assert 61 <= sum(mock.pauses) < 120


def test_retry_after_is_honoured_in_seconds_and_as_a_date(mock, agent):
    date = email.utils.formatdate(time.time() + 250, usegmt=True)
    mock.script = [Raw(429, wait=("Retry-After", "90")), Raw(503, wait=("Retry-After", date))]
    play_easy(agent())
    assert mock.pauses == [90, pytest.approx(200, abs=50)]


@pytest.mark.parametrize(
    ("spent", "cause"),
    [
        (Raw(429, wait=("Retry-After", "7200")), "a wait of 7,200 s"),
        (error(429, "no credit", code="insufficient_quota"), "no credit"),
        (error(200, "no credit", code=402), "no credit"),
    ],
)
def test_a_spent_quota_is_not_waited_for(spent, cause, mock, agent):
    mock.usual = spent
    with pytest.raises(ConnectionError, match=cause):
        play_easy(agent())
    assert not mock.pauses


def reasoning_model(request):
    if "max_tokens" in request:
        return error(
            400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
    if request.get("temperature", 1) != 1:
        return error(400, "Only the default (1) value is supported.", param="temperature")
    return NOOP


def test_a_reasoning_model_is_asked_in_its_own_terms(mock, agent, caplog):
    mock.usual = reasoning_model
    assert play_easy(agent(retries=0)).counts["rejected_replies"] == 0
    assert [request["max_completion_tokens"] for request in mock.requests[2:]] == [2048] * 10
    assert caplog.messages == ["Model 'mock' refuses temperature 0, and plays at its own."]
    with pytest.raises(ConnectionError, match="Only the default"):
        play_easy(agent(temperature=0.5), transcripts="chosen")


OVERFLOWS = [
    error(400, "Too much.", code="context_length_exceeded"),
    error(400, "'max_tokens' or 'max_completion_tokens' is too large: the maximum context length is 4096"),
    error(400, "the request exceeds the available context size, try increasing it"),
    error(200, "prompt is too long: 5000 tokens > 4096 maximum", code=400),
    Raw(422, '{"error": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096"}'),
    Raw(400, '[{"error": {"message": "The input token count (5000) exceeds the maximum allowed"}}]'),
    Raw(413, "<h1>413</h1>", "text/html"),
    error(429, "Request too large on tokens per min", code="rate_limit_exceeded"),
]


@pytest.mark.parametrize("overflow", OVERFLOWS)
def test_an_overflow_drops_old_steps_and_the_episode_goes_on(overflow, mock, agent):
    mock.usual = lambda request: overflow if length(request) > 1.5 * length(mock.requests[0]) else NOOP
    report = play_easy(agent(retries=0))

    opening, last = mock.requests[0]["messages"][1]["content"], mock.requests[-1]
    assert last["messages"][1]["content"].startswith(opening[:200]) and len(last["messages"]) > 2
    assert (len(mock.requests), "max_tokens" in last) == (11, True)
    assert (report.counts["replies"], report.counts["forced_passes"]) == (10, 0)
    assert 0 < report.counts["shortened_steps"] < 10
    assert replay(report.transcripts[0])["steps"] == 10


def test_a_resumed_episode_keeps_the_length_that_it_had_found(mock, agent):
    mock.usual = lambda request: OVERFLOWS[0] if length(request) > 1.5 * length(mock.requests[0]) else NOOP
    (path,) = play_easy(agent()).transcripts
    whole, asked = path.read_bytes(), len(mock.requests)
    assert "shortened_to" not in lines_of(path)[1]
    path.write_bytes(b"".join(whole.splitlines(keepends=True)[:-2]))
    play_easy(agent())
    assert (path.read_bytes(), mock.requests[asked:]) == (whole, [mock.requests[asked - 1]])


def test_a_context_that_holds_only_the_opening_still_plays(mock, agent):
    rambling = iter([NOOP, "lorem " * 500])
    mock.usual = lambda request: (
        OVERFLOWS[0] if length(request) > length(mock.requests[0]) else next(rambling, NOOP)
    )
    counts = play_easy(agent()).counts
    assert (counts["replies"], counts["rejected_replies"], counts["forced_passes"]) == (11, 1, 0)


def test_a_context_too_short_for_the_opening_stops_the_run(mock, agent):
    mock.usual = OVERFLOWS[0]
    with pytest.raises(ConnectionError, match="nothing more can be left out"):
        play_easy(agent())
    lengths = list(map(length, mock.requests))
    assert lengths == sorted(set(lengths), reverse=True) and len(lengths) < 5
