"""An OpenAI-compatible endpoint, and the key that belongs to it."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fashionsim.agent.prompts import Message
from fashionsim.errors import InputError

_EXAMPLES = "such as http://localhost:8080/v1, https://api.openai.com/v1 or https://router.huggingface.co/v1"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HUGGING_FACE = (".huggingface.co", ".endpoints.huggingface.cloud")
_SHORTEST_SECRET = 8
"""A shorter key is a placeholder, and blanking out every "x" or "none" would spoil the replies."""
_MOST_DETAIL = 400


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
        retries: Further tries after a rate limit, a server error, a timeout or a lost connection.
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

        import openai

        self._client = openai.OpenAI(
            base_url=url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",  # Given nothing, the client would pick a key for itself.
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(trust_env=self._host not in _LOOPBACK),
        )

    def complete(
        self, model: str, messages: Sequence[Message], max_tokens: int, temperature: float = 0.0
    ) -> Completion:
        """One reply. Raises `ConnectionError` when the endpoint refuses, or the retries run out."""
        import openai

        # OpenAI's newer models take only the new name, and many other servers only the old one.
        limit = "max_completion_tokens" if self._host == "api.openai.com" else "max_tokens"
        request: dict[str, Any] = {"messages": messages, "temperature": temperature, limit: max_tokens}
        tries = f"{self._tries} {'try' if self._tries == 1 else 'tries'}"
        try:
            return self._read(self._client.chat.completions.create(model=model, **request))
        except openai.APITimeoutError:
            problem = f"did not answer within {self._timeout:g} s, in {tries}"
        except openai.APIConnectionError as error:
            problem = f"could not be reached in {tries}: {error.__cause__ or error}"
        except openai.APIStatusError as error:
            detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            problem = f"answered {error.status_code} for model {model!r}: {detail}"
            if error.status_code in (401, 403) and not self._key:
                problem = f"wants a key ({error.status_code}): set OPENAI_API_KEY, or give --api-key"
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError):
            problem = "sent something other than a chat completion; its address usually ends in /v1"
        # Raised out here, so that no traceback holds the client's own error, which may quote the key.
        raise ConnectionError(f"the endpoint at {self._name} {self._redacted(problem)[:_MOST_DETAIL]}")

    def _read(self, completion: Any) -> Completion:
        choice = completion.choices[0]
        content = choice.message.content or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        text = self._redacted(content.encode(errors="replace").decode())
        used = [int(getattr(completion.usage, f"{part}_tokens", 0) or 0) for part in ("prompt", "completion")]
        return Completion(text, choice.finish_reason == "length", *used)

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
        raise InputError(f"no endpoint is set: give --api-base-url or set API_BASE_URL, {_EXAMPLES}")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.hostname, parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise InputError(f"the endpoint's address must be an http or https URL, {_EXAMPLES}")
