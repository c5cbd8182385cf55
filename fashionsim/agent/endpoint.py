"""An OpenAI-compatible endpoint, and the key that belongs to it."""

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

from fashionsim.agent.prompts import Message, said
from fashionsim.core.errors import InputError

# -- Why a request gave no reply, and whether waiting will help.


LONGEST_WAIT = 300.0
"""An endpoint that asks for more seconds than this has run out of a longer quota."""
_FIRST_PAUSE, _FIRST_RATE_PAUSE, _LONGEST_PAUSE = 0.5, 3.0, 60.0
# No code for it is common to all servers, and each has its own words.
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) (is )?too long|maximum (prompt|model) length"
    r"|input token count|`inputs` (tokens|must have less)|reduce the length",
    re.IGNORECASE,
)


class PromptTooLong(ConnectionError):
    """The model's context cannot hold the prompt and its reply."""


class Outage(Exception):
    """`problem` follows "the endpoint". A `passing` one is worth another try."""

    def __init__(self, problem: str, *, passing: bool = True) -> None:
        self.problem, self.passing, self.overflow = problem, passing, False

    def pause(self, failures: int) -> float:
        """Seconds to wait. Episodes that were refused together must not come back together."""
        return _doubled(_FIRST_PAUSE, failures)


class Refusal(Outage):
    """An error that the endpoint sent, by its status or inside a 200."""

    def __init__(self, model: str, status: int, error: Any, headers: Mapping[str, str]) -> None:
        error = error[0] if isinstance(error, list) and error else error
        error = error.get("error") or error if isinstance(error, dict) else error
        fields = error if isinstance(error, dict) else {}
        detail, code = fields.get("message", error), str(fields.get("code"))
        self.words = str(error)
        self.status = status if status >= 300 else int(code) if re.fullmatch("[45][0-9][0-9]", code) else 500
        self._limited = self.status == 429 or bool(re.search("rate.?limit", self.words, re.IGNORECASE))
        self._wait = _asked_wait(headers)
        how = f"answered {status}" + " with an error" * (status < 300)
        asked = f", asking for a wait of {self._wait:,.0f} s" * (self._wait > LONGEST_WAIT)
        hopeless = asked or "insufficient_quota" in self.words
        passing = (self.status in (408, 409, 429) or self.status >= 500) and not hopeless
        super().__init__(f"{how} for model {model!r}{asked}: {detail}", passing=passing)
        # No wait helps a request that is larger than a whole minute's allowance of tokens.
        too_large = self.status == 413 or "request too large" in self.words.lower()
        self.overflow = too_large or (not self._limited and bool(_OVERFLOW.search(self.words)))

    def objects_to(self, parameter: str) -> bool:
        return self.status in (400, 422) and not self.overflow and parameter in self.words

    def pause(self, failures: int) -> float:
        if self._limited:
            # A short `Retry-After` says when one request will fit, and other episodes are waiting too.
            return max(self._wait, _doubled(_FIRST_RATE_PAUSE, failures))
        return self._wait or super().pause(failures)


def _doubled(first: float, failures: int) -> float:
    return min(first * 2.0 ** min(failures - 1, 10), _LONGEST_PAUSE) * random.SystemRandom().uniform(1, 1.25)


def _asked_wait(headers: Mapping[str, str]) -> float:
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
_SHORTEST_SECRET = 8
"""A shorter key is a placeholder, and blanking out every "x" or "none" would spoil the replies."""
_MOST_DETAIL = 400
_BROKEN_OFF = re.compile(r"error|abort|cancel|insufficient|filter|safety|sensitive", re.IGNORECASE)
"""In a `finish_reason`: the endpoint ended the reply, and not the model."""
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
        self._limits: dict[str, str] = {}  # by model, as each has asked
        self._own_temperature: set[str] = set()

        import openai

        self._client = openai.OpenAI(
            base_url=url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",  # Given nothing, the client would pick a key for itself.
            timeout=timeout,
            max_retries=0,  # Its own give up within 16 s, and never look inside a 200.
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
                reply = self._in_its_dialect(model, messages, max_tokens, temperature)
                if allow_empty or reply.text.strip():
                    return reply
                cut = f", cut off at {max_tokens} tokens" * reply.cut_off
                outage = Outage(f"sent an empty reply from model {model!r}{cut}")
            except Outage as error:
                outage = error
            if outage.overflow or not outage.passing or tries >= self._tries:
                break
            sleep(outage.pause(tries))
        problem = self._redacted(outage.problem)[:_MOST_DETAIL]
        count = f", in {tries} {'try' if tries == 1 else 'tries'}" * (outage.passing and not outage.overflow)
        # Raised out here, so that no traceback holds the client's own error, which may quote the key.
        kind = PromptTooLong if outage.overflow else ConnectionError
        raise kind(f"the endpoint at {self._name} {problem}{count}")

    def _in_its_dialect(
        self, model: str, messages: Sequence[Message], max_tokens: int, temperature: float
    ) -> Completion:
        """Reasoning models take only the limit's new name and their own temperature, and say so if asked."""
        # Many servers would silently ignore the new name.
        limit = self._limits.get(model, _NEW_LIMIT if self._host == "api.openai.com" else _OLD_LIMIT)
        request: dict[str, Any] = {"messages": messages, limit: max_tokens}
        if temperature or model not in self._own_temperature:
            request["temperature"] = temperature
        while True:
            try:
                reply = self._send(model, request)
                break
            except Refusal as refusal:
                if _OLD_LIMIT in request and refusal.objects_to(_NEW_LIMIT):
                    request[_NEW_LIMIT] = request.pop(_OLD_LIMIT)
                elif request.get("temperature") == 0 and refusal.objects_to("temperature"):
                    del request["temperature"]
                else:
                    raise
        if _NEW_LIMIT in request:
            self._limits[model] = _NEW_LIMIT
        if "temperature" not in request and model not in self._own_temperature:
            self._own_temperature.add(model)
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
            raise Outage(f"did not answer within {self._timeout:g} s") from None
        except openai.APIConnectionError as error:
            raise Outage(f"could not be reached: {error.__cause__ or error}") from None
        except openai.APIStatusError as error:
            if error.status_code in (401, 403) and not self._key:
                problem = f"wants a key ({error.status_code}): set OPENAI_API_KEY, or give --api-key"
                raise Outage(problem, passing=False) from None
            raise Refusal(model, error.status_code, error.body, error.response.headers) from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
            problem = "sent something other than a chat completion; its address usually ends in /v1"
            raise Outage(problem, passing=False) from None

    def _read(self, model: str, body: Any) -> Completion:
        # A gateway sends its 200 before it knows how the model will fare.
        if error := body.get("error") or body["choices"][0].get("error"):
            raise Refusal(model, 200, error, {})
        choice, usage = body["choices"][0], body.get("usage") or {}
        reason = str(choice.get("finish_reason") or "")
        if _BROKEN_OFF.search(reason):
            raise Outage(f"broke off the reply of model {model!r}, with finish_reason {reason!r}")
        content = choice["message"].get("content") or ""
        if not (content or reason):
            raise Outage(f"sent neither a reply nor a finish_reason for model {model!r}")
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        text = self._redacted(content.encode(errors="replace").decode())
        used = [int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion")]
        return Completion(text, reason == "length", *used)

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def key_for(host: str) -> str:
    """Many people keep `HF_TOKEN` set for downloads, so being set does not make it any endpoint's key."""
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


# -- Screening text with a Llama Guard-style model, which answers "safe", or "unsafe" and its categories.


_VERDICT_TOKENS = 32
_SAFE = re.compile(r"\s*(safety:\s*)?safe\.?\s*(\n|\Z)", re.IGNORECASE)


class Guard:
    """Each method gives the objection, or None. Any answer but "safe" is one, and silence is an outage."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint, self._model = endpoint, model
        self.against_note = functools.cache(self._against_note)  # The same few come up step after step.

    def against_reply(self, reply: str) -> str | None:
        return self._ask([said("user", "Choose the shop's next action."), said("assistant", reply)])

    def _against_note(self, note: str) -> str | None:
        return self._ask([said("user", note)])

    def _ask(self, messages: list[Message]) -> str | None:
        verdict = self._endpoint.complete(self._model, messages, _VERDICT_TOKENS, allow_empty=False).text
        return None if _SAFE.match(verdict) else " ".join(verdict.split())
