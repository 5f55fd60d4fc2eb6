"""A loopback server with the part of Hugging Face's API that downloads use."""

import hashlib
import json
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.servers import SilentHandler, serve_http

REPOSITORY = "owner/tiny-bart"
COMMIT = "c0" * 20


@contextmanager
def serve_repository(content_by_filename):
    """Yield the endpoint of a hub with one repository, and the list of the filenames that it has sent."""
    sent_filenames = []

    def build_body(path):
        if "/resolve/" in path:
            return content_by_filename[path.rpartition("/")[2]]
        if "/tree/" not in path:
            return json.dumps({"id": REPOSITORY, "sha": COMMIT}).encode()
        entries = [
            {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for name, content in content_by_filename.items()
        ]
        return json.dumps(entries).encode()

    class Handler(SilentHandler):
        def do_HEAD(self):
            body = build_body(urlsplit(self.path).path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())
            if "/resolve/" in self.path:
                sent_filenames.append(self.path.rpartition("/")[2])

    with serve_http(Handler) as url:
        yield url, sent_filenames
