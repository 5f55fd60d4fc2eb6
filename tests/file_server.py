"""A loopback HTTP server for download tests."""

import re
import zlib
from contextlib import contextmanager

from tests.servers import SilentHandler, serve_http


@contextmanager
def serve_files(content_by_path, drops_first_response=False, sends_etag=True):
    """Yield the base URL, and the list of the offsets that were requested. `If-Range` is ignored.

    A list of contents has one for each request, and its last one repeats.
    """
    offsets = []

    class Handler(SilentHandler):
        def do_GET(self):
            content = content_by_path.get(self.path.partition("?")[0])
            if content is None:
                return self.send_error(404)
            if isinstance(content, list):
                content = content[min(len(offsets), len(content) - 1)]
            offset = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
            offsets.append(offset)
            self.send_response(206 if offset else 200)
            self.send_header("Content-Length", str(len(content) - offset))
            if sends_etag:
                self.send_header("ETag", f'"{zlib.crc32(content)}"')
            self.end_headers()
            is_dropped = drops_first_response and len(offsets) == 1
            self.wfile.write(content[offset : len(content) // 2 if is_dropped else None])

    with serve_http(Handler) as url:
        yield url, offsets
