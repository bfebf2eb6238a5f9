"""Servers on loopback, which can be told to fail."""

import logging
import threading

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Response


class S3Server:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._application = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.requests, self.part_sizes = [], []
        self.fault = lambda environ: None
        """Gives None, "refuse" or "cut" for a request."""
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self._server.shutdown()

    def _serve(self, environ, start_response):
        self.requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"], environ.get("HTTP_RANGE")))
        if "partNumber" in environ["QUERY_STRING"]:
            self.part_sizes.append(int(environ.get("HTTP_X_AMZ_DECODED_CONTENT_LENGTH") or environ["CONTENT_LENGTH"]))
        fault = self.fault(environ)
        if fault == "refuse":
            start_response("500 Internal Server Error", [("Content-Length", "0")])
            return []
        body = b"".join(self._application(environ, start_response))
        return [body[: len(body) // 2] if fault == "cut" else body]


class WebServer:
    """Serves a folder over HTTP on loopback, with the shortcomings that its attributes turn on."""

    def __init__(self, folder):
        self.folder, self.has_ranges, self.has_length = folder, True, True
        self.stand_in = None
        """The body and the type to answer with where there is no file."""
        self.refusal = lambda environ: None
        """Gives None, or the status to answer a request with."""
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self._server.shutdown()

    def _serve(self, environ, start_response):
        path = self.folder / environ["PATH_INFO"].lstrip("/")
        if self.stand_in and not path.is_file():
            return Response(self.stand_in[0], mimetype=self.stand_in[1])(environ, start_response)
        if status := self.refusal(environ) or (not path.is_file() and 404):
            return Response(status=status)(environ, start_response)
        data = path.read_bytes()
        response = Response(data if self.has_length else iter([data]))
        if self.has_ranges and self.has_length:
            response.make_conditional(environ, accept_ranges=True, complete_length=len(data))
        return response(environ, start_response)
