"""Servers on loopback that stand for broadcasters, cameras and proxies."""

import re
import select
import socket
import socketserver
import ssl
import struct
import threading
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        """Clients hang up at will."""


@contextmanager
def _running(handler, certificate=None):
    with _Server(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def web_server(pages, certificate=None, requests=None, login=None):
    """Yield the base URL of `pages`: for each path its bytes, a function for them, or where it moved."""

    class Handler(_Quiet):
        def do_GET(self):
            if requests is not None:
                requests.append((self.path, self.headers))
            page = pages.get(self.path.partition("?")[0])
            page = page() if callable(page) else page
            if page is None:
                return self.send_error(404)
            if login and self.headers["Authorization"] != f"Basic {b64encode(login).decode()}":
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="channel"')
                page = b""
            elif isinstance(page, str):
                self.send_response(302)
                self.send_header("Location", page)
                page = b""
            elif wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
                first, last = int(wanted[1]), min(int(wanted[2] or len(page)), len(page) - 1)
                self.send_response(206)
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(page)}")
                page = page[first : last + 1]
            else:
                self.send_response(200)
            self.send_header("Content-Length", str(len(page)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(page)

    with _running(Handler, certificate) as port:
        yield f"https://localhost:{port}" if certificate else f"http://127.0.0.1:{port}"


@contextmanager
def proxy():
    """Yield the URL of a proxy that tunnels to loopback, and the list of the ports that it was asked for."""
    ports = []

    class Handler(_Quiet):
        def do_CONNECT(self):
            ports.append(int(self.path.rpartition(":")[2]))
            with socket.create_connection(("127.0.0.1", ports[-1])) as far, suppress(OSError):
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with _running(Handler) as port:
        yield f"http://127.0.0.1:{port}", ports


@contextmanager
def camera(transport_stream, offers_tcp=True, certificate=None):
    """Yield the URL of an RTSP camera. If it offers TCP it lies behind NAT: no UDP packet of it arrives."""
    description = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\n"
    description += b"c=IN IP4 127.0.0.1\r\na=control:main\r\n"
    packets = [
        struct.pack(">BBHII", 0x80, 33, number, 900 * number, 1) + transport_stream[start : start + 1316]
        for number, start in enumerate(range(0, len(transport_stream), 1316))
    ]

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            transport = ""
            while request := self.rfile.readline().decode():
                lines = iter(lambda: self.rfile.readline().decode().strip(), "")
                headers = dict(line.split(": ", 1) for line in lines)
                status, extra, body = "200 OK", "Session: 1\r\n", b""
                if request.startswith("DESCRIBE"):
                    extra, body = f"Content-Length: {len(description)}\r\n", description
                elif request.startswith("SETUP"):
                    transport = headers["Transport"]
                    extra += f"Transport: {transport}\r\n"
                    if "TCP" in transport and not offers_tcp:
                        status = "461 Unsupported Transport"
                self.wfile.write(
                    f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{extra}\r\n".encode() + body
                )
                if request.startswith("PLAY"):
                    self.play(transport)

        def play(self, transport):
            if "TCP" in transport:
                self.wfile.write(b"".join(struct.pack(">cBH", b"$", 0, len(p)) + p for p in packets))
            elif not offers_tcp:
                port = int(re.search(r"client_port=(\d+)", transport)[1])
                with socket.socket(type=socket.SOCK_DGRAM) as sender:
                    for packet in packets:
                        sender.sendto(packet, ("127.0.0.1", port))
                        time.sleep(0.002)

    with _running(Handler, certificate) as port:
        yield f"rtsps://localhost:{port}/camera" if certificate else f"rtsp://127.0.0.1:{port}/camera"


def playlist(names, seconds=2, first=0, ended=True):
    lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{seconds}", f"#EXT-X-MEDIA-SEQUENCE:{first}"]
    lines += [f"#EXTINF:{seconds},\n{name}" for name in names]
    return "\n".join([*lines, "#EXT-X-ENDLIST" * ended, ""]).encode()
