"""A server on loopback that stands before a real one, or in its place."""

import base64
import ssl
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def proxy(upstream, meddle=lambda body, forward: forward(), certificate=None, logins=None):
    """
    meddle() gives the status, the answer and perhaps more headers; or None to hang up. An answer
    that is no bytes is sent piece by piece, with no length. `logins` collects each USER:PASSWORD.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {key: value for key, value in self.headers.items() if key == "Authorization"}
            if logins is not None:
                logins.append(base64.b64decode(headers["Authorization"].split()[1]).decode())

            def forward():
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                try:
                    request = urllib.request.Request(upstream + self.path, body, headers)
                    return 200, opener.open(request).read()
                except urllib.error.HTTPError as error:
                    return error.code, error.read()

            self.close_connection = True
            if answer := meddle(body, forward):
                self.reply(*answer)

        def reply(self, status, content, headers=None):
            whole = isinstance(content, bytes)
            self.send_response(status)
            for header in (headers or ({"Content-Length": len(content)} if whole else {})).items():
                self.send_header(*header)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.writelines([content] if whole else content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        server.shutdown()
