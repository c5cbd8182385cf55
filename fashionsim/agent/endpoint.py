"""A client for an OpenAI-compatible chat endpoint, with its key, its retries and a safety guard.

A 429 is retried after pauses that double from 3 s to 60 s, which outlasts a per-minute limit, or after
`Retry-After` if that is longer. A 5xx, a timeout, a lost connection, an error inside a 200 and an aborted
reply are retried after `Retry-After`, or after pauses that double from 0.5 s. Any other error, a
`Retry-After` over 300 s or the end of the retries raises `ConnectionError`, so an outage is never scored.
"""

import contextlib
import email.utils
import functools
import itertools
import json
import logging
import os
import random
import re
import time
from collections.abc import Mapping, Sequence
from time import sleep
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fashionsim.agent.prompts import Message, chat_message
from fashionsim.core.errors import InputError

_MAX_RETRY_AFTER = 300.0
"""An endpoint that asks for a longer wait, in seconds, has run out of an hourly or daily quota."""
_FIRST_PAUSE, _FIRST_RATE_PAUSE, _MAX_PAUSE = 0.5, 3.0, 60.0
# Servers share no error code for a context overflow, so it is recognized by its wording.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) (is )?too long|maximum (prompt|model) length"
    r"|input token count|`inputs` (tokens|must have less)|reduce the length",
    re.IGNORECASE,
)


class PromptTooLong(ConnectionError):
    """The model's context cannot hold the prompt and its reply."""


class _RequestFailure(Exception):
    """A request that gave no reply. `problem` completes a sentence that starts with "the endpoint"."""

    def __init__(self, problem: str, *, retryable: bool = True) -> None:
        self.problem, self.retryable, self.overflow = problem, retryable, False

    def pause(self, failures: int) -> float:
        """The seconds to wait: exponential backoff with jitter, so that episodes do not retry together."""
        return _backoff(_FIRST_PAUSE, failures)


class _ErrorResponse(_RequestFailure):
    """An error that the endpoint sent, as a status or inside a 200."""

    def __init__(self, model: str, status: int, error: Any, headers: Mapping[str, str]) -> None:
        error = error[0] if isinstance(error, list) and error else error
        error = error.get("error") or error if isinstance(error, dict) else error
        fields = error if isinstance(error, dict) else {}
        detail, code = fields.get("message", error), str(fields.get("code"))
        self.body = str(error)
        self.status = status if status >= 300 else int(code) if re.fullmatch("[45][0-9][0-9]", code) else 500
        self._rate_limited = self.status == 429 or bool(re.search("rate.?limit", self.body, re.IGNORECASE))
        self._wait = _retry_after(headers)
        answer = f"answered {status}" + " with an error" * (status < 300)
        asked = f", asking for a wait of {self._wait:,.0f} s" * (self._wait > _MAX_RETRY_AFTER)
        out_of_quota = asked or "insufficient_quota" in self.body
        retryable = (self.status in (408, 409, 429) or self.status >= 500) and not out_of_quota
        super().__init__(f"{answer} for model {model!r}{asked}: {detail}", retryable=retryable)
        # No wait helps a request that is larger than a whole minute's allowance of tokens.
        too_large = self.status == 413 or "request too large" in self.body.lower()
        self.overflow = too_large or (not self._rate_limited and bool(_OVERFLOW.search(self.body)))

    def rejects(self, parameter: str) -> bool:
        return self.status in (400, 422) and not self.overflow and parameter in self.body

    def pause(self, failures: int) -> float:
        if self._rate_limited:
            # A short `Retry-After` says when one request will fit, and other episodes are waiting too.
            return max(self._wait, _backoff(_FIRST_RATE_PAUSE, failures))
        return self._wait or super().pause(failures)


def _backoff(first: float, failures: int) -> float:
    return min(first * 2.0 ** min(failures - 1, 10), _MAX_PAUSE) * random.SystemRandom().uniform(1, 1.25)


def _retry_after(headers: Mapping[str, str]) -> float:
    after = headers.get("retry-after", "")
    for text, unit in ((headers.get("retry-after-ms", ""), 0.001), (after, 1.0)):
        with contextlib.suppress(ValueError):
            return max(0.0, float(text) * unit)
    try:
        return max(0.0, email.utils.parsedate_to_datetime(after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0


_EXAMPLES = "such as http://localhost:8080/v1, https://api.openai.com/v1 or https://router.huggingface.co/v1"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HUGGING_FACE = (".huggingface.co", ".endpoints.huggingface.cloud")
_MIN_SECRET_CHARS = 8
"""A shorter key is a placeholder, and blanking out every "x" or "none" would spoil the replies."""
_MAX_DETAIL_CHARS = 400
_ABORTED = re.compile(r"error|abort|cancel|insufficient|filter|safety|sensitive", re.IGNORECASE)
"""Matches a `finish_reason` that says the endpoint ended the reply, and the model did not."""
_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"


class Completion(NamedTuple):
    text: str
    cut_off: bool
    prompt_tokens: int
    reply_tokens: int


class Endpoint:
    """Where the models are. There is no default address, so nothing goes where the user did not send it.

    Args:
        base_url: Left out, `API_BASE_URL` or `OPENAI_BASE_URL`.
        api_key: Left out, `OPENAI_API_KEY`; or `HF_TOKEN`, for Hugging Face and this machine only.
        timeout: Seconds of silence after which a request is given up.
        retries: Further tries after a rate limit, a server error, a broken reply, a timeout or a lost
            connection.
    """

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 120.0,
        retries: int = 5,
    ) -> None:
        url = (base_url or _variable("API_BASE_URL") or _variable("OPENAI_BASE_URL")).strip()
        self._host, self._name = _address(url)
        self._key = (api_key or key_for(self._host)).strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("the API key holds a line break or a character outside ASCII: copy it again")
        if not 0 < timeout <= 86_400 or retries < 0:
            raise InputError("the timeout is above 0 and at most 86,400 s, and retries are 0 or more")
        self._timeout, self._tries = timeout, retries + 1
        self._limits: dict[str, str] = {}  # The name of the token limit that each model takes.
        self._fixed_temperature: set[str] = set()

        import openai

        self._client = openai.OpenAI(
            base_url=url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",  # Otherwise the client would read a key of its own choice.
            timeout=timeout,
            max_retries=0,  # The client's retries give up within 16 s, and miss an error inside a 200.
            http_client=openai.DefaultHttpxClient(trust_env=self._host not in _LOOPBACK),
        )

    def complete(
        self,
        model: str,
        messages: Sequence[Message],
        max_tokens: int,
        temperature: float = 0.0,
        *,
        allow_empty: bool = True,
    ) -> Completion:
        """One reply. Raises `ConnectionError` when the endpoint refuses, or the retries run out."""
        for tries in itertools.count(1):
            try:
                reply = self._complete_adapting(model, messages, max_tokens, temperature)
                if allow_empty or reply.text.strip():
                    return reply
                cut = f", cut off at {max_tokens} tokens" * reply.cut_off
                failure = _RequestFailure(f"sent an empty reply from model {model!r}{cut}")
            except _RequestFailure as error:
                failure = error
            if failure.overflow or not failure.retryable or tries >= self._tries:
                break
            sleep(failure.pause(tries))
        problem = self._redacted(failure.problem)[:_MAX_DETAIL_CHARS]
        count = f", in {tries} {'try' if tries == 1 else 'tries'}" * (
            failure.retryable and not failure.overflow
        )
        # Raised out here, so that no traceback holds the client's own error, which may quote the key.
        kind = PromptTooLong if failure.overflow else ConnectionError
        raise kind(f"the endpoint at {self._name} {problem}{count}")

    def _complete_adapting(
        self, model: str, messages: Sequence[Message], max_tokens: int, temperature: float
    ) -> Completion:
        """One request, repeated without whichever parameter the model rejects.

        Reasoning models take only `max_completion_tokens` and their own temperature. What a model takes is
        remembered.
        """
        # Many servers would silently ignore the new name.
        limit = self._limits.get(model, _NEW_LIMIT if self._host == "api.openai.com" else _OLD_LIMIT)
        request: dict[str, object] = {"messages": messages, limit: max_tokens}
        if temperature or model not in self._fixed_temperature:
            request["temperature"] = temperature
        while True:
            try:
                reply = self._send(model, request)
                break
            except _ErrorResponse as response:
                if _OLD_LIMIT in request and response.rejects(_NEW_LIMIT):
                    request[_NEW_LIMIT] = request.pop(_OLD_LIMIT)
                elif request.get("temperature") == 0 and response.rejects("temperature"):
                    del request["temperature"]
                else:
                    raise
        if _NEW_LIMIT in request:
            self._limits[model] = _NEW_LIMIT
        if "temperature" not in request and model not in self._fixed_temperature:
            self._fixed_temperature.add(model)
            logging.getLogger(__name__).warning(
                "Model %r refuses temperature 0, and plays at its own.", model
            )
        return reply

    def _send(self, model: str, request: dict[str, Any]) -> Completion:
        import openai

        try:
            response = self._client.chat.completions.with_raw_response.create(model=model, **request)
            return self._read(model, json.loads(response.content))
        except openai.APITimeoutError:
            raise _RequestFailure(f"did not answer within {self._timeout:g} s") from None
        except openai.APIConnectionError as error:
            raise _RequestFailure(f"could not be reached: {error.__cause__ or error}") from None
        except openai.APIStatusError as error:
            if error.status_code in (401, 403) and not self._key:
                problem = f"wants a key ({error.status_code}): set OPENAI_API_KEY, or give --api-key"
                raise _RequestFailure(problem, retryable=False) from None
            raise _ErrorResponse(model, error.status_code, error.body, error.response.headers) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
            problem = "sent something other than a chat completion; its address usually ends in /v1"
            raise _RequestFailure(problem, retryable=False) from None

    def _read(self, model: str, body: Any) -> Completion:
        # A gateway sends its 200 before it knows whether the model will fail.
        if error := body.get("error") or body["choices"][0].get("error"):
            raise _ErrorResponse(model, 200, error, {})
        choice, usage = body["choices"][0], body.get("usage") or {}
        reason = str(choice.get("finish_reason") or "")
        if _ABORTED.search(reason):
            raise _RequestFailure(f"broke off the reply of model {model!r}, with finish_reason {reason!r}")
        content = choice["message"].get("content") or ""
        if not (content or reason):
            raise _RequestFailure(f"sent neither a reply nor a finish_reason for model {model!r}")
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        text = self._redacted(content.encode(errors="replace").decode())
        used = [int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion")]
        return Completion(text, reason == "length", *used)

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _MIN_SECRET_CHARS else text


def key_for(host: str) -> str:
    """The key to send to `host`.

    Many people keep `HF_TOKEN` set for downloads, so it goes only to Hugging Face and to this machine.
    """
    usual, hugging_face = _variable("OPENAI_API_KEY"), _variable("HF_TOKEN")
    if f".{host}".endswith(_HUGGING_FACE):
        return hugging_face or (usual if usual.startswith("hf_") else "")
    return usual or (hugging_face if host in _LOOPBACK else "")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _address(url: str) -> tuple[str, str]:
    """The host, and a name for messages without the parts of a URL that can hold a secret."""
    if not url:
        raise InputError(
            f"no endpoint is set: give --api-base-url or set API_BASE_URL, {_EXAMPLES}."
            " With --policy heuristic, `fashionsim agent` needs no model"
        )
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.hostname, parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise InputError(f"the endpoint's address must be an http or https URL, {_EXAMPLES}")


_VERDICT_TOKENS = 32
_SAFE = re.compile(r"\s*(safety:\s*)?safe\.?\s*(\n|\Z)", re.IGNORECASE)


class Guard:
    """Screens text with a Llama Guard-style model, which answers "safe", or "unsafe" and its categories.

    Each method returns the model's objection, or None. Any answer but "safe" is an objection, and an empty
    answer counts as an outage.
    """

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint, self._model = endpoint, model
        self.screen_note = functools.cache(self._screen_note)  # The same few notes recur at every step.

    def screen_reply(self, reply: str) -> str | None:
        return self._ask(
            [chat_message("user", "Choose the shop's next action."), chat_message("assistant", reply)]
        )

    def _screen_note(self, note: str) -> str | None:
        return self._ask([chat_message("user", note)])

    def _ask(self, messages: list[Message]) -> str | None:
        verdict = self._endpoint.complete(self._model, messages, _VERDICT_TOKENS, allow_empty=False).text
        return None if _SAFE.match(verdict) else " ".join(verdict.split())
