"""Strict stand-ins for the servers, on loopback: HTTP and gRPC-web by http.server, gRPC by grpcio."""

import gzip
import http.server
import struct
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

import grpc

from .stores import Store, Throttled

WRITE_RAW = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw"
EXPORT = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"
GRPC_METHODS = {WRITE_RAW: Store.parca, EXPORT: Store.otlp}
HTTP_METHODS = {
    ("/push.v1.PusherService/Push", "application/proto"): Store.pyroscope,
    ("/v1development/profiles", "application/x-protobuf"): Store.otlp,
}
GRPC_WEB = "application/grpc-web+proto"
CODES = {
    200: grpc.StatusCode.OK,
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
}


@dataclass
class Request:
    headers: dict
    message: bytes
    peer: str
    time: float = field(default_factory=time.monotonic)


@dataclass
class Answer:
    status: int = 200
    text: str = ""
    headers: dict = field(default_factory=dict)


class Fake:
    """`intercept` sees each request first, and may return an Answer in the server's place."""

    def __init__(self):
        self.store = Store()
        self.requests = []
        self.violations = []
        self.intercept = lambda request: None
        self.lock = threading.Lock()

    @property
    def profiles(self):
        return self.store.profiles

    def handle(self, method, request):
        self.requests.append(request)
        if answer := self.intercept(request):
            return answer
        try:
            with self.lock:
                method(self.store, request.message)
        except Throttled:
            return Answer(429, "push rate limit exceeded")
        except Exception:
            self.violations.append(traceback.format_exc())
            return Answer(400, "invalid")
        return Answer()


def frame(flags, payload):
    return struct.pack(">BI", flags, len(payload)) + payload


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        # As a proxy it gets a whole URL.
        path, kind = urlsplit(self.path).path, self.headers["Content-Type"]
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(headers, body, str(self.client_address))
        if kind == GRPC_WEB and path in GRPC_METHODS and body == frame(0, body[5:]):
            request.message = body[5:]
            answer = self.server.fake.handle(GRPC_METHODS[path], request)
            code = CODES[answer.status].value[0]
            trailers = f"grpc-status: {code}\r\ngrpc-message: {quote(answer.text)}\r\n"
            self.reply(Answer(), kind, frame(0, b"") + frame(0x80, trailers.encode()))
        elif method := HTTP_METHODS.get((path, kind)):
            answer = self.server.fake.handle(method, request)
            self.reply(answer, "text/plain" if answer.text else kind, answer.text.encode())
        else:
            self.reply(Answer(), "text/html", b"<html>Parca answers any path with its UI.</html>")

    def reply(self, answer, kind, body):
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(body),
            **answer.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class HttpFake(Fake):
    def __init__(self, tls=None, host="127.0.0.1"):
        super().__init__()
        self.server = http.server.ThreadingHTTPServer((host, 0), Handler)
        self.server.fake = self
        if tls:
            self.server.socket = tls.context().wrap_socket(self.server.socket, server_side=True)
        self.port = self.server.server_port
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class GrpcFake(Fake, grpc.GenericRpcHandler):
    def __init__(self, tls=None):
        super().__init__()
        self.server = grpc.server(ThreadPoolExecutor(4), [self])
        if tls:
            pair = (tls.server_key.read_bytes(), tls.server_cert.read_bytes())
            credentials = grpc.ssl_server_credentials([pair], tls.ca_cert.read_bytes(), True)
            self.port = self.server.add_secure_port("127.0.0.1:0", credentials)
        else:
            self.port = self.server.add_insecure_port("127.0.0.1:0")
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.server.start()

    def service(self, call):
        def serve(message, context):
            request = Request(dict(context.invocation_metadata()), message, context.peer())
            answer = self.handle(GRPC_METHODS[call.method], request)
            if answer.status != 200:
                context.abort(CODES[answer.status], answer.text)
            return b""

        return grpc.unary_unary_rpc_method_handler(serve) if call.method in GRPC_METHODS else None

    def close(self):
        self.server.stop(0).wait()
