"""A loopback TCP proxy to a test's own Postgres, which can be slow, silent or cut off."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """A context manager that relays `proxy.url` to a database, and counts connections and round trips.

    A round trip begins each time a client sends first, or sends after the server has.
    """

    def __init__(self, database, delay=0.0):
        self.delay = delay
        self.round_trips = 0
        self.connections = 0
        address = urlsplit(database.url)
        self._server = (address.hostname, address.port or 5432)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        login = address.netloc.rpartition("@")[0]
        self.url = address._replace(netloc=f"{login}@127.0.0.1:{self.port}").geturl()
        self._flowing = threading.Event()
        self._flowing.set()
        self._lock = threading.Lock()
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        """Hold back all data until `resume`. Connections stay open, and new ones are accepted."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def cut(self):
        """Close the connections that are open now. New ones still work."""
        with self._lock:
            sockets, self._sockets = self._sockets, set()
        _hang_up(*sockets)

    def close(self):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()
        self.resume()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(self._server) as server:
            with self._lock:
                self._sockets |= {client, server}
                self.connections += 1
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answered = threading.Event()
            answered.set()
            answers = threading.Thread(target=self._relay, args=[server, client, answered.set], daemon=True)
            answers.start()
            self._relay(client, server, lambda: self._count(answered))
            answers.join()
            with self._lock:
                self._sockets -= {client, server}

    def _count(self, answered):
        if answered.is_set():
            with self._lock:
                self.round_trips += 1
            time.sleep(self.delay)
            answered.clear()

    def _relay(self, source, sink, before_sending):
        with suppress(OSError):
            while data := source.recv(65536):
                before_sending()
                self._flowing.wait()
                sink.sendall(data)
        self._flowing.wait()
        _hang_up(source, sink)


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
