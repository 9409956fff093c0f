"""A client of vLLM's OpenAI-compatible server. Any number of threads may share one."""

import logging
import os
import random
import re
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from threading import BoundedSemaphore, Event
from typing import Any, TypedDict

import orjson
import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, ProtocolError, ReadTimeoutError, SSLError

from crawlmill.core.errors import CrawlmillError, StoppingError, UsageError

log = logging.getLogger(__name__)

Messages = list[dict[str, str]]

ATTEMPTS = 3  # of a request that the server takes and then fails
_BUSY = (429, 502, 503)
_MOST_TOKEN_IDS, _MOST_TOP_LOGPROBS = 128, 20  # vLLM's limits for one request
_OVERFLOW = re.compile("maximum (context|model) length")
_LIKE_A_SPECIAL_TOKEN = re.compile(r"<[^\s<>]{1,48}>|\[/?[A-Z_]{3,32}\]")
_CHECK = "Check --llm, and the server's log."


@dataclass(frozen=True)
class Servers:
    urls: Sequence[str] = ("http://127.0.0.1:8000",)
    concurrency: int = 256
    timeout: float = 1800  # seconds for one answer
    patience: float = 300  # seconds with a server that is busy or away

    @cached_property
    def slots(self) -> BoundedSemaphore:
        """Shared by every task."""
        return BoundedSemaphore(self.concurrency)


class LlmOptions(TypedDict, total=False):
    llm: str | Sequence[str] | None  # vLLM's address; of several, the first that serves the model
    concurrency: int
    timeout: float
    patience: float


def servers_of(llm: str | Sequence[str] | None = None, **limits: Any) -> Servers:
    urls = [llm] if isinstance(llm, str) else llm or os.environ.get("CRAWLMILL_LLM", "").split()
    if unknown := limits.keys() - LlmOptions.__annotations__.keys():
        raise UsageError(min(unknown), "there is no such argument", "A setting goes into `settings`.")
    if any(not limit > 0 for name, limit in limits.items() if name != "patience"):
        raise UsageError("concurrency and timeout", "one is not above zero", "Raise it.")
    return Servers(urls or Servers.urls, **limits)


class UnansweredError(CrawlmillError):
    """This one request failed for good. Others may succeed."""


class AwayError(CrawlmillError):
    """The server cannot be reached, or stays too busy."""


class TooLongError(UnansweredError):
    """The prompt does not fit the context."""


@dataclass(frozen=True)
class Reply:
    text: str
    is_whole: bool  # the model ended it, not a limit
    prompt_tokens: int
    generated_tokens: int


class Llm:
    def __init__(self, servers: Servers, model: str, stopping: Event | None = None) -> None:
        self.servers, self.model, self._stopped = servers, model, stopping or Event()
        key = os.environ.get("CRAWLMILL_LLM_KEY", "").strip()
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        timeout = urllib3.Timeout(connect=10, read=servers.timeout)
        self._http = urllib3.PoolManager(
            headers=headers, maxsize=2 * servers.concurrency, retries=False, timeout=timeout
        )
        self._special_among = lru_cache(1024)(self._find_special)
        self.url, self.context = self._find_server()

    def stop(self) -> None:
        """Requests that are under way finish. No other is sent."""
        self._stopped.set()

    def tokens(self, text: str) -> list[int]:
        return list(self._post("/tokenize", prompt=text, add_special_tokens=False)["tokens"])

    def prompt_size(self, messages: Messages) -> int:
        return int(self._post("/tokenize", messages=messages)["count"])

    def as_plain_text(self, text: str) -> str:
        """The server would take a special token that a page spells out for the real one, and end the turn."""
        while special := self._special_among(frozenset(_LIKE_A_SPECIAL_TOKEN.findall(text))):
            for token in special:
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def cut(self, text: str, most_tokens: int) -> str:
        while len(text.encode()) > most_tokens and (size := len(self.tokens(text))) > most_tokens:
            text = text[: int(0.98 * len(text) * most_tokens / size)]
        return text

    def generate(self, messages: Messages, **sampling: object) -> Reply:
        reply, _ = self._chat(messages, **sampling)
        return reply

    def first_token(self, messages: Messages, ids: Sequence[int]) -> tuple[list[float], int]:
        """The log-probability that the answer begins with each of these tokens, and the prompt's size."""
        found: dict[int, float] = {}
        for start in range(0, len(ids), _MOST_TOKEN_IDS):
            listed, size = self._logprobs(messages, logprob_token_ids=ids[start : start + _MOST_TOKEN_IDS])
            found |= listed
        # An older server ignores that parameter and lists its top 20. A forced answer shows any other.
        ceiling = min(found.values(), default=0) + 1
        for missing in [each for each in ids if each not in found]:
            found[missing] = self._logprobs(messages, allowed_token_ids=[missing])[0].get(missing, 0)
            if found[missing] >= min(ceiling, 0):
                cause = "it does not give the log-probabilities of chosen tokens"
                raise CrawlmillError(
                    self.url, cause, "Upgrade vLLM, or leave --logprobs-mode at its default."
                )
        return [found[each] for each in ids], size

    def _logprobs(self, messages: Messages, **choice: object) -> tuple[dict[int, float], int]:
        reply, answer = self._chat(
            messages,
            max_tokens=1,
            temperature=0,
            logprobs=True,
            top_logprobs=_MOST_TOP_LOGPROBS,
            return_tokens_as_token_ids=True,
            chat_template_kwargs={"enable_thinking": False},
            **choice,
        )
        listed = {}
        with suppress(LookupError, TypeError, ValueError):
            [first] = answer["logprobs"]["content"]
            for each in (first, *first["top_logprobs"]):
                listed[int(each["token"].removeprefix("token_id:"))] = float(each["logprob"])
        return listed, reply.prompt_tokens

    def _chat(self, messages: Messages, **options: object) -> tuple[Reply, dict[str, Any]]:
        found = self._post("/v1/chat/completions", messages=messages, **options)
        try:
            [answer], usage = found["choices"], found["usage"]
            text, is_whole = answer["message"]["content"] or "", answer["finish_reason"] == "stop"
            return Reply(text, is_whole, usage["prompt_tokens"], usage["completion_tokens"]), answer
        except (LookupError, TypeError, ValueError):
            raise UnansweredError(self.url, "its answer is not a chat completion", _CHECK) from None

    def _find_special(self, candidates: frozenset[str]) -> list[str]:
        special, waiting = [], sorted(candidates)
        while waiting:  # a few at a time, since even /tokenize may hold to the context
            some, waiting = waiting[:64], waiting[64:]
            found = self._post("/tokenize", prompt=" ".join(some), return_token_strs=True).get("token_strs")
            special += [each for each in some if found is None or each in found]
        return special

    def _find_server(self) -> tuple[str, int]:
        urls = [given.rstrip("/").removesuffix("/v1") for given in self.servers.urls]
        if not all(re.match("https?://[^@]+$", url) for url in urls):
            remedy = "Write it like http://127.0.0.1:8000. A key goes into CRAWLMILL_LLM_KEY."
            raise UsageError("--llm", "this is no plain web address", remedy)
        deadline = time.monotonic() + self.servers.patience
        while True:
            served, away = [], None
            for url in urls:
                try:
                    for model in self._request(url, "/v1/models", None, patience=0).get("data", []):
                        if model["id"] == self.model and model.get("max_model_len"):
                            return url, int(model["max_model_len"])
                        served.append(model["id"] + " (not by vLLM)" * (model["id"] == self.model))
                except AwayError as error:
                    away = error
            if not away:
                remedy = f"Start vLLM with that model, or name one that is served: {', '.join(served)}."
                raise UsageError(", ".join(urls), f"it does not serve {self.model}", remedy)
            if time.monotonic() >= deadline:
                raise away
            log.warning("Waiting for %s, as vLLM takes minutes to start: %s.", away.subject, away.cause)
            self._stopped.wait(2)

    def _post(self, path: str, **body: object) -> dict[str, Any]:
        with self.servers.slots if path.startswith("/v1") else nullcontext():
            content = orjson.dumps({"model": self.model, **body})
            return self._request(self.url, path, content, self.servers.patience)

    def _request(self, url: str, path: str, body: bytes | None, patience: float) -> dict[str, Any]:
        failures, deadline = 0, time.monotonic() + patience
        for attempt in count():
            if self._stopped.is_set():
                raise StoppingError
            pause = min(0.25 * 2 ** min(attempt, 9), 20) * random.uniform(0.5, 1)
            try:
                response = self._http.request("POST" if body else "GET", url + path, body)
                if response.status == 200:
                    return dict(orjson.loads(response.data))
                cause, is_away = self._judge(url + path, response), response.status in _BUSY
                with suppress(InvalidHeader):
                    pause = max(pause, min(urllib3.Retry().get_retry_after(response) or 0, 60))
            except (ReadTimeoutError, ProtocolError, ValueError, TypeError) as error:
                cause, is_away = f"no whole answer came ({error})", False
            except SSLError as error:
                raise UsageError(url, str(error), "Check its certificate, or SSL_CERT_FILE.") from None
            except HTTPError as error:
                cause, is_away = f"it cannot be reached ({error.__cause__ or error})", True
            if is_away and time.monotonic() >= deadline:
                raise AwayError(url, cause, f"{_CHECK} Answers so far are kept.")
            if not is_away and (failures := failures + 1) == ATTEMPTS:
                raise UnansweredError(url, cause, _CHECK)
            if attempt == 4:
                log.warning("%s: %s. Trying again.", url, cause)
            self._stopped.wait(pause)
        raise AssertionError

    def _judge(self, address: str, response: urllib3.BaseHTTPResponse) -> str:
        """Raises for a refusal that would only come again."""
        cause = f"it answered {response.status}: {response.data[:300].decode(errors='replace')}"
        if response.status in (400, 413, 422):
            is_overflow = response.status == 413 or _OVERFLOW.search(cause)
            raise (TooLongError if is_overflow else UnansweredError)(address, cause, _CHECK)
        if response.status < 500 and response.status not in (408, 429):
            raise UsageError(address, cause, "Check --llm and CRAWLMILL_LLM_KEY.")
        return cause
