"""A network between clients and Postgres that fails on request."""

import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from airflow_queue_trigger.localdb import free_port

# What a request or its reply contains, for each call that commits.
ADD = b"add/one"
TAKE = b"take/take"
RESULT = b"take/settle\0"
RESULT_AND_TAKE = b"take/settle_and_take"
COMMIT = b"COMMIT\0"


class Proxy:
    """Clients connect to `dsn`."""

    def __init__(self, direct_dsn):
        direct, port = urlsplit(direct_dsn), free_port()
        self.dsn = direct_dsn.replace(f":{direct.port}/", f":{port}/") + "?sslmode=disable"
        self.dropping_notifications = False
        self.dropped_notifications = 0
        self._target = (direct.hostname, direct.port)
        self._server = socket.create_server(("127.0.0.1", port))
        self._sockets = set()
        self._losses = {}
        self._down = False
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._server)
        self._server.close()
        self.cut()

    def lose_reply(self, call, then_down=False):
        """The next such call reaches Postgres, and its client is cut off instead of answered. Returns an event for that."""
        lost = threading.Event()
        self._losses[call] = (lost, then_down)
        return lost

    def cut(self):
        _hang_up(*self._sockets.copy())

    def down(self):
        self._down = True
        self.cut()

    def up(self):
        self._down = False

    @contextmanager
    def outage(self):
        self.down()
        try:
            yield
        finally:
            self.up()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._server.accept()[0],), daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            self._sockets.add(client)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            request = [b""]
            try:
                if not self._down:
                    threading.Thread(target=self._pass_requests, args=(client, server, request), daemon=True).start()
                    self._pass_replies(client, server, request)
            finally:
                self._sockets.discard(client)
                _hang_up(client, server)

    def _pass_requests(self, client, server, request):
        with suppress(OSError):
            while data := client.recv(65536):
                # Only a Bind runs a prepared statement; its Parse has the same name in it.
                request[0] = data[:64] if data.startswith(b"B") else b""
                server.sendall(data)
        _hang_up(client, server)

    def _pass_replies(self, client, server, request):
        unsent = b""
        while data := server.recv(65536):
            if self._losses and self._loses(request[0] + data[:16]):
                return
            whole, unsent = self._whole_messages(unsent + data)
            client.sendall(whole)

    def _loses(self, exchange):
        for call in list(self._losses):
            if call in exchange and (loss := self._losses.pop(call, None)):
                lost, then_down = loss
                if then_down:
                    self.down()
                lost.set()
                return True
        return False

    def _whole_messages(self, data):
        kept, start = [], 0
        while start + 5 <= len(data) and (end := start + 1 + int.from_bytes(data[start + 1 : start + 5])) <= len(data):
            if self.dropping_notifications and data[start] == ord("A"):
                self.dropped_notifications += 1
            else:
                kept.append(data[start:end])
            start = end
        return b"".join(kept), data[start:]


def _hang_up(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
