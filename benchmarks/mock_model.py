"""A scripted model on loopback. It makes some tool calls, ends the turn, and keeps the requests."""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

Json = dict[str, Any]


class Call(NamedTuple):
    tool: str
    arguments: Json | str  # a text is the input of a free-form tool


class Mock(NamedTuple):
    url: str
    requests: list[Json]


def offers_tools(request: Json) -> bool:
    """Tell whether a request offers tools, which a request for a title or summary does not."""
    return bool(
        re.search(r'(?<!\\)"tools": \[(?!\]|\{"functionDeclarations": \[\])', json.dumps(request))
    )


def texts(value: object) -> Iterator[str]:
    """Yield every string in a request, however deeply it is nested."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts(inner)


def _anthropic(call: Call | None, number: int) -> list[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock"}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(call: Call | None, number: int) -> list[Json]:
    item: Json = {"type": "message", "role": "assistant", "id": f"msg_{number}"}
    item["content"] = [{"type": "output_text", "text": "Done."}]
    if call:
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": call.tool}
        item["input"] = call.arguments
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    ]


def _gemini(call: Call | None, _number: int) -> list[Json]:
    part = (
        {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": "Done."}
    )
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


# The events of an answer, by the end of the API's path.
_APIS: dict[str, Callable[[Call | None, int], list[Json]]] = {
    "messages": _anthropic,
    "responses": _responses,
    "streamGenerateContent": _gemini,
}


@contextmanager
def serving(*calls: Call) -> Iterator[Mock]:
    """Answer the first requests that offer tools with the calls, and all others with a word."""
    requests: list[Json] = []
    waiting = list(calls)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            *_, model, method = re.split("[/:]", self.path.partition("?")[0])
            if not (api := _APIS.get(method)):
                return self.send_error(404)
            request = {"model": model} | json.loads(body)  # Gemini's API names it in the path
            requests.append(request)
            call = waiting.pop(0) if waiting and offers_tools(request) else None
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in api(call, len(requests)):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Mock(f"http://127.0.0.1:{server.server_port}", requests)
        finally:
            server.shutdown()
