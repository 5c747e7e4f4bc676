"""A mock of the Hugging Face hub on the loopback interface."""

import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

MAIN_COMMIT = "a" * 40


class _Handler(BaseHTTPRequestHandler):
    """Serves the resolve, tree and info endpoints. A repository named `status-N` replies with HTTP status N."""

    def build_reply(self):
        parts = unquote(self.path.partition("?")[0]).strip("/").split("/")
        _owner, name, *rest = parts[next(index for index, part in enumerate(parts) if part in ("owner", "facebook")) :]
        if name.startswith("status-"):
            return int(name.removeprefix("status-")), MAIN_COMMIT, b""
        endpoint, revision, *path_parts = rest or ["revision", "main"]
        commit = MAIN_COMMIT if revision == "main" else revision
        if (content_by_path := self.server.files_by_revision.get((name, commit))) is None:
            return 404, commit, b""
        if endpoint == "resolve":
            content = content_by_path.get("/".join(path_parts))
            return (404, commit, b"") if content is None else (200, commit, content)
        if endpoint == "tree":
            entries = [
                {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for path, content in content_by_path.items()
            ]
            return 200, commit, json.dumps(entries).encode()
        return 200, commit, json.dumps({"id": f"owner/{name}", "sha": commit}).encode()

    def do_HEAD(self):
        status, commit, body = self.build_reply()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@contextmanager
def serve_mock_hub(files_by_revision, cache_directory):
    """Serve `{(repository name, commit): {path: bytes}}`, and yield the environment for a subprocess that uses it."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("HF_") and "proxy" not in name.lower()
    }
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files_by_revision = files_by_revision
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield environment | {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HOME": str(cache_directory),
                "HF_HUB_DISABLE_TELEMETRY": "1",
            }
        finally:
            server.shutdown()
