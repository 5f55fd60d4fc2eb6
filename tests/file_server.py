"""A loopback HTTP server for download tests."""

import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def serve_files(content_by_path, drops_first_response=False):
    """Yield the base URL, and the list of the offsets that were requested."""
    offsets = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (content := content_by_path.get(self.path)) is None:
                return self.send_error(404)
            offsets.append(offset := int(re.sub(r"\D", "", self.headers.get("Range", "0"))))
            self.send_response(206 if offset else 200)
            self.send_header("Content-Length", str(len(content) - offset))
            self.end_headers()
            is_dropped = drops_first_response and len(offsets) == 1
            self.wfile.write(content[offset : len(content) // 2 if is_dropped else None])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", offsets
        finally:
            server.shutdown()
