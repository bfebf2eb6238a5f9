"""An S3 server on loopback, which can be told to fail."""

import logging
import threading

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server


class S3Server:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._application = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.requests = []
        self.fault = lambda environ: None
        """Gives None, "refuse" or "cut" for a request."""
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self._server.shutdown()

    def _serve(self, environ, start_response):
        self.requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"], environ.get("HTTP_RANGE")))
        fault = self.fault(environ)
        if fault == "refuse":
            start_response("500 Internal Server Error", [("Content-Length", "0")])
            return []
        body = b"".join(self._application(environ, start_response))
        return [body[: len(body) // 2] if fault == "cut" else body]
