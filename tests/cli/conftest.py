import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        self.send_response(hub.status)
        self.send_header("Content-Length", str(len(hub.body) + (hub.stalls or hub.breaks)))
        self.end_headers()
        self.wfile.write(hub.body)
        if hub.stalls:
            hub.closing.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    """A server on loopback in the place of the Hugging Face Hub."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests, server.closing = f"http://127.0.0.1:{server.server_port}", [], threading.Event()
        server.status, server.body, server.stalls, server.breaks = 200, b"weights", False, False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()
