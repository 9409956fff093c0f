"""A scripted stand-in for vLLM, for its failures. tests/vllm has the real one."""

import json
import math
import re
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted"
SPECIAL = ("<|eot_id|>", "<|start_header_id|>", "[INST]")
_TOKEN = re.compile("|".join(map(re.escape, SPECIAL)) + r"|[A-Z]{1,2}(?![a-z])|\w{1,8}|\S")


def token_id(token):
    return zlib.crc32(token.encode())


def page_of(body):
    """As it was shown, without its fence."""
    return re.search(r"<(page-\w+)>\n(.*)\n</\1>", body["messages"][-1]["content"], re.S)[2]


def tagged(text, thoughts="The reader wants an overview."):
    improved = f"<improved response starts>\n{text}\n<improved response ends>"
    return f"<thinking starts>{thoughts}<thinking ends>\n{improved}"


def reworded(page):
    return " ".join(reversed(page.split()))


class ScriptedLlm(ThreadingHTTPServer):
    """It labels a page with the class that the page names most, and rewrites it by reversing its words.

    `script` sees each chat request first. It may return a status, or a text, or a text and why it ended.
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda body: None
        self.context = self.true_context = 100_000
        self.ignored, self.renormalises, self.key = set(), False, None
        self.requests, self.answered, self.at_once, self.most_at_once = [], [], 0, 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def chat(self, body):
        self.requests.append(body)
        size = sum(len(_TOKEN.findall(turn["content"])) for turn in body["messages"])
        if size + body["max_tokens"] > min(self.context, self.true_context):
            return 400, {
                "error": {"message": f"This model's maximum context length is {self.context} tokens."}
            }
        if isinstance(scripted := self.script(body), int):
            return scripted, {"error": {"message": "scripted"}}
        text = tagged(reworded(page_of(body))) if scripted is None else scripted
        text, ending = text if isinstance(text, tuple) else (text, "stop")
        choice = {"message": {"content": text}, "finish_reason": ending}
        if body.get("logprobs"):
            choice["logprobs"] = self._logprobs({k: v for k, v in body.items() if k not in self.ignored})
        self.answered.append(body)
        generated = min(len(_TOKEN.findall(text)), body["max_tokens"])
        return 200, {"choices": [choice], "usage": {"prompt_tokens": size, "completion_tokens": generated}}

    def _logprobs(self, body):
        page, options = (
            page_of(body),
            re.findall(r"^([A-Z]+)\. ([^:\n]+)", body["messages"][0]["content"], re.M),
        )
        odds = {code: 1 + 200 * page.count(name) for code, name in options}
        odds = odds or {"Yes": 1 + page.count("river"), "yes": 1, "No": 2, "no": 1}
        logprobs = {token_id(code): math.log(0.9 * odd / sum(odds.values())) for code, odd in odds.items()}
        top = sorted(logprobs, key=logprobs.get, reverse=True)
        [first, *_] = body.get("allowed_token_ids") or top
        if self.renormalises and "allowed_token_ids" in body:
            logprobs[first] = 0
        listed = body.get("logprob_token_ids") or top[: body["top_logprobs"]]
        assert len(listed) <= 128
        sampled, *others = [
            {"token": f"token_id:{id_}", "logprob": logprobs[id_]} for id_ in (first, *listed)
        ]
        return None if "logprobs" in self.ignored else {"content": [sampled | {"top_logprobs": others}]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            self._send(401, {"error": "Unauthorized"})
        else:
            self._send(200, {"data": [{"id": MODEL, "max_model_len": self.server.context}]})

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            tokens = _TOKEN.findall(
                body.get("prompt") or " ".join(t["content"] for t in body.get("messages", []))
            )
            self._send(200, {"count": len(tokens), "tokens": [*map(token_id, tokens)], "token_strs": tokens})
            return
        with server.lock:
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        try:
            answer = server.chat(body)
        finally:
            with server.lock:
                server.at_once -= 1
        self._send(*answer)

    def _send(self, status, content):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(data := json.dumps(content).encode())))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
