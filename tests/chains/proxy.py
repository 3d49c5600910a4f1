"""A proxy on loopback in front of a test's node, to lose an answer or to act between two calls."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Proxy(ThreadingHTTPServer):
    """A context manager. Give the connector its `url`."""

    def __init__(self, node):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.node_url = node.url
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.methods = []  # Every call so far.
        self.errors = {}  # By method: the JSON-RPC error that it always gets.
        self.edits = {}  # By method: a function from the node's result to the one given.
        self.to_drop = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def drop_answer(self, *methods):
        """The node gets the next call of each, or the next broadcast, and the caller no answer."""
        self.to_drop.update(methods or ("eth_sendRawTransaction", "sendrawtransaction"))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        proxy, call = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = call["method"]
        proxy.methods.append(method)
        if method in proxy.errors:
            status, body = (
                200,
                json.dumps({"id": call["id"], "error": proxy.errors[method]}).encode(),
            )
        else:
            answer = requests.post(proxy.node_url, json=call, timeout=60)
            status, body = answer.status_code, answer.content
        if edit := proxy.edits.get(method):
            body = json.dumps(
                {"id": call["id"], "result": edit(json.loads(body)["result"])}
            ).encode()
        if method in proxy.to_drop:
            proxy.to_drop.remove(method)
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
