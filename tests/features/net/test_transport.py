import asyncio
import dataclasses
import gc
import logging
import random
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.server import ServerProtocol
from websockets.uri import parse_uri

from tests.support.certificates import new_authority
from tests.support.proxy import DelayProxy
from voxelecs import ThreadPoolManager
from voxelecs.features.net import socket_listener, sockets
from voxelecs.features.net.connection import ConnectionLimits
from voxelecs.features.net.memory import MemoryNetwork
from voxelecs.features.net.rate import TokenBucket
from voxelecs.features.net.wire import NetworkError

DEADLINE = 30
SERVER = ConnectionLimits(2**16, 2**20, 2**23, messages_per_second=1000, timeout=60)
CLIENT = ConnectionLimits(2**22, 2**22, 2**23, messages_per_second=None, timeout=60)


class Network:
    """One interface to the transports, and a way to wait for them."""

    def __init__(self, kind, stack, authority):
        self.kind, self.stack = kind, stack
        self.memory = MemoryNetwork() if kind == "memory" else None
        self.pool = stack.enter_context(ThreadPoolManager(0 if kind == "no threads" else 1))
        self.server_tls = self.client_tls = None
        if kind == "tls":
            self.server_tls, self.client_tls = authority

    def listen(self, max_connections=8, host="127.0.0.1", port=0, **changes):
        limits = dataclasses.replace(SERVER, **changes)
        if self.memory:
            return self.memory.listen(limits, max_connections)
        return sockets.listen(self.pool, host, port, self.server_tls, limits, max_connections)

    def connect(self, url, **changes):
        limits = dataclasses.replace(CLIENT, **changes)
        if self.memory:
            return self.memory.connect(url, limits)
        return sockets.connect(self.pool, url, self.client_tls, limits)

    def join(self, listener, **changes):
        client = self.connect(listener.address, **changes)
        return client, self.until(listener.accept)

    def until(self, look):
        """The first value of `look` that is not None or False."""
        deadline = time.monotonic() + DEADLINE
        while (value := look()) is None or value is False:
            assert not self.memory, "nothing more will happen"
            assert time.monotonic() < deadline
            self.pool.run_pending()
            time.sleep(0.0005)
        return value

    def reason(self, connection):
        return self.until(lambda: connection.ended)

    def assert_works(self, client, server):
        for sender, receiver in [(client, server), (server, client)]:
            sender.send(b"hello")
            sender.flush()
            assert self.until(receiver.receive) == b"hello"

    def tcp(self, listener):
        """A plain socket to the listener."""
        return self.stack.enter_context(socket.create_connection(("127.0.0.1", port_of(listener)), DEADLINE))

    def raw_client(self, listener, **options):
        stream = self.tcp(listener)
        if self.client_tls:
            stream = self.stack.enter_context(
                self.client_tls.wrap_socket(stream, server_hostname="127.0.0.1")
            )
        peer = RawPeer(stream, ClientProtocol(parse_uri(listener.address), **options))
        peer.protocol.send_request(peer.protocol.connect())
        peer.response = peer.next_event()
        return peer

    def raw_server(self, **changes):
        """A client, and the other end of its socket, which has read the request and not answered."""
        bound = self.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        bound.settimeout(DEADLINE)
        client = self.connect(f"ws://127.0.0.1:{bound.getsockname()[1]}", **changes)
        peer = RawPeer(self.stack.enter_context(bound.accept()[0]), ServerProtocol())
        peer.request = peer.next_event()
        return client, peer


class RawPeer:
    """A WebSocket peer that sends and reads only when the test says so."""

    def __init__(self, stream, protocol):
        self.stream, self.protocol = stream, protocol
        stream.settimeout(DEADLINE)

    def next_event(self):
        self.stream.sendall(b"".join(self.protocol.data_to_send()))
        while not (events := self.protocol.events_received()):
            self.read()
        return events[0]

    def read(self):
        data = self.stream.recv(65536)
        assert data
        self.protocol.receive_data(data)

    def accept(self):
        self.protocol.send_response(self.protocol.accept(self.request))
        self.stream.sendall(b"".join(self.protocol.data_to_send()))

    def read_close(self):
        while self.protocol.close_rcvd is None:
            self.read()
        return self.protocol.close_rcvd


def frame(opcode, data=b"", fin=True, mask=True):
    return Frame(opcode, data, fin).serialize(mask=mask)


def port_of(listener):
    return parse_uri(listener.address).port


def drain(connection):
    return list(iter(connection.receive, None))


def is_closed(stream):
    """Wait for the other end to close a socket."""
    with suppress(ConnectionError):
        while stream.recv(65536):
            pass
    return True


@pytest.fixture(scope="module")
def authority():
    issuer = new_authority()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    issuer.issue_cert("127.0.0.1", "localhost").configure_cert(server)
    issuer.configure_trust(client)
    return server, client


@pytest.fixture
def net(request, caplog):
    kind = getattr(request, "param", "threads")
    authority = request.getfixturevalue("authority") if kind == "tls" else None
    with ExitStack() as stack:
        yield Network(kind, stack, authority)
    records = caplog.get_records("call") + caplog.records
    assert [record.getMessage() for record in records if record.levelno >= logging.WARNING] == []


def on(*kinds):
    return pytest.mark.parametrize("net", kinds, indirect=True)


everywhere = on("memory", "threads", "no threads", "tls")
on_sockets = on("threads", "no threads", "tls")


def test_a_token_bucket_starts_full_refills_to_its_burst_and_takes_nothing_when_it_refuses():
    bucket = TokenBucket(per_second=2, burst=4)
    takes = [(3, 100), (2, 100), (1, 100), (1, 100.25), (1, 100.5), (1, 50), (5, 999), (4, 999), (1, 999)]
    assert [bucket.take(*take) for take in takes] == [
        True,
        False,
        True,
        False,
        True,
        False,
        False,
        True,
        False,
    ]


@everywhere
def test_messages_arrive_whole_and_in_order(net):
    listener, rng = net.listen(), random.Random(1)
    messages = [rng.randbytes(size) for size in [0, 1, 125, 126, 65535, 65536, 0, 9000]]
    client = net.connect(listener.address)
    for message in messages:  # before it is open
        client.send(message)
    client.flush()
    server = net.until(listener.accept)
    assert [net.until(server.receive) for _ in messages] == messages
    messages.append(rng.randbytes(3_000_000))
    for message in messages:
        server.send(message)
    listener.flush()
    assert [net.until(client.receive) for _ in messages] == messages
    net.until(lambda: server.unsent == client.unsent == 0)
    assert (client.ended, server.ended, client.receive()) == (None, None, None)


@everywhere
def test_take_ready_lists_each_accepted_connection_with_news_once(net):
    listener = net.listen()
    (first, first_end), (second, second_end) = net.join(listener), net.join(listener)
    assert listener.take_ready() == []
    first.send(b"a")
    first.send(b"b")
    first.flush()
    net.until(lambda: len(first_end._inbox) == 2 and len(listener.ready) > 0)
    net.assert_works(*net.join(net.listen()))  # the loop has finished with the second message
    assert (listener.take_ready(), listener.take_ready()) == ([first_end], [])
    second.close("bye")
    net.until(lambda: second_end in listener.take_ready())

    third = net.connect(listener.address)
    third.send(b"c")
    third.flush()
    net.until(lambda: any(end.unread for end in list(listener._new)))
    assert set(listener.take_ready()) <= {first_end}
    assert [listener.accept()] == listener.take_ready()


@everywhere
@pytest.mark.parametrize("closer", [0, 1], ids=["client", "server"])
def test_close_delivers_what_was_queued_and_then_the_reason(net, closer):
    ends = net.join(net.listen())
    this, other = ends[closer], ends[1 - closer]
    messages = [bytes([i]) * 20_000 for i in range(40)]
    for message in messages:
        this.send(message)
    this.close("time for tea")
    this.send(b"too late")
    this.close("another reason")
    assert this.ended == net.reason(other) == "time for tea"
    assert drain(other) == messages


@everywhere
def test_a_client_that_closes_before_it_is_open_still_delivers(net):
    listener = net.listen()
    client = net.connect(listener.address)
    client.send(b"note")
    client.close("done")
    server = net.until(listener.accept)
    assert (net.reason(server), drain(server)) == ("done", [b"note"])


@on("memory", "threads")
@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("é" * 200, "é" * 60 + "..."),
        ("x" + "é" * 200, "x" + "é" * 59 + "..."),
        ("x" * 123, "x" * 123),
        ("a\nb\x1b[2J\ud800", "a?b?[2J?"),
        ("", "the connection was closed with no reason given"),
    ],
    ids=["long", "cut in a letter", "just fits", "unprintable", "empty"],
)
def test_a_reason_is_cut_and_made_printable(net, given, read):
    client, server = net.join(net.listen())
    server.close(given)
    assert net.reason(client) == read


@everywhere
def test_a_full_server_says_so_until_a_client_leaves(net):
    listener = net.listen(max_connections=1)
    client, server = net.join(listener)
    assert net.reason(net.connect(listener.address)) == "the server is full"
    assert (listener.accept(), listener.take_ready()) == (None, [])
    client.close("bye")
    net.reason(server)
    net.assert_works(*net.join(listener))


@everywhere
def test_closing_a_listener_tells_its_clients_and_frees_the_port(net):
    listener = net.listen()
    (kicked, kicked_end), (other, other_end) = net.join(listener), net.join(listener)
    kicked_end.send(b"last")
    kicked_end.close("saving")
    listener.close()
    listener.close()
    again = net.listen(port=0 if net.memory else port_of(listener))
    assert (net.reason(kicked), drain(kicked)) == ("saving", [b"last"])
    assert net.reason(other) == other_end.ended == "the server has stopped"
    net.assert_works(*net.join(again))


@on("memory", "threads")
def test_nobody_listens(net):
    listener = net.listen()
    listener.close()
    reason = net.reason(net.connect(listener.address))
    assert reason == f"could not connect to {listener.address}: nobody listens there"


@everywhere
@pytest.mark.parametrize(
    ("limit", "messages", "cause"),
    [
        ({"message_bytes": 1000}, [bytes(1000), bytes(1001)], "1000 bytes"),
        ({"unread_bytes": 2000}, [bytes(1000)] + [b""] * 100, "over 2000 bytes wait to be read"),
    ],
    ids=["long", "unread"],
)
def test_a_client_that_passes_a_limit_is_dropped_alone(net, limit, messages, cause):
    listener = net.listen(**limit)
    good, (client, server) = net.join(listener), net.join(listener)
    for message in messages:
        client.send(message)
    client.flush()
    assert net.reason(client) == net.reason(server)
    assert cause in client.ended
    assert client.ended.startswith("the client ")
    assert server.unread <= 2000
    assert server.receive() == messages[0]
    net.assert_works(*good)


@everywhere
def test_a_client_that_reads_late_holds_the_server_back_and_loses_nothing(net):
    client, server = net.join(net.listen(), unread_bytes=50_000)
    messages = [bytes([i]) * 20_000 for i in range(200)]
    for message in messages:
        server.send(message)
    server.flush()
    net.until(lambda: client.unread > 50_000)
    net.assert_works(*net.join(net.listen()))  # the loop has had time to read more
    assert client.unread < 1_000_000
    assert [net.until(client.receive) for _ in messages] == messages


@everywhere
def test_a_client_that_does_not_read_is_dropped_and_can_read_why(net):
    client, server = net.join(net.listen(unsent_bytes=200_000), unread_bytes=1000)

    def send_more():
        for _ in range(10 if net.memory else 1):
            server.send(bytes(50_000))
        server.flush()
        assert server.unsent <= 200_000
        return server.ended

    assert net.until(send_more) == "the client reads too slowly: over 200000 bytes wait to be sent"
    assert net.until(lambda: drain(client) is not None and client.ended) == server.ended


@on("memory")
def test_a_test_decides_when_messages_arrive_in_memory(net):
    client, server = net.join(net.listen())
    assert (net.memory.connections, client.peer, server.peer) == ([client], server, client)
    client.paused = True
    for message in [b"a", b"bb", b"ccc"]:
        server.send(message)
    client.send(b"up")
    assert (drain(client), drain(server), server.unsent, client.in_transit) == ([], [b"up"], 6, 3)
    assert (client.deliver(2), drain(client), server.unsent) == (2, [b"a", b"bb"], 3)
    server.close("bye")
    assert (client.deliver(0), client.deliver(1), client.ended) == (0, 1, None)
    client.paused = False
    assert (drain(client), client.ended) == ([b"ccc"], "bye")


@on("memory")
def test_a_cut_loses_what_is_in_transit(net):
    listener = net.listen()
    client, server = net.join(listener)
    client.send(b"arrived")
    server.paused = True
    client.send(b"lost")
    listener.take_ready()
    client.cut()
    server.paused = False
    assert client.ended == server.ended == "the connection was lost"
    assert (drain(server), listener.take_ready()) == ([b"arrived"], [server])


BAD_FRAMES = {
    "text": (lambda mask: frame(Opcode.TEXT, b"hi", mask=mask), "text message", 1008),
    "pings": (lambda mask: frame(Opcode.PING, mask=mask) * 2000, "50 pings a second", 1008),
    "pongs": (lambda mask: frame(Opcode.PONG, mask=mask) * 2000, "50 pings a second", 1008),
    "fragments": (
        lambda mask: frame(Opcode.BINARY, b"", False, mask) + frame(Opcode.CONT, b"", False, mask) * 2000,
        "1024 fragments",
        1008,
    ),
    "huge header": (lambda mask: bytes([0x82, 127 + 128 * mask]) + (2**60).to_bytes(8, "big"), "limit", 1009),
    "wrong mask": (lambda mask: frame(Opcode.BINARY, b"hi", mask=not mask), "masking", 1002),
    "noise": (lambda mask: b"\xff" * 1000, "bad message", 1002),
}


@on("threads", "tls")
@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_client_that_sends_bad_frames_is_dropped_alone(net, name):
    make, cause, code = BAD_FRAMES[name]
    listener = net.listen()
    good, peer = net.join(listener), net.raw_client(listener)
    server = net.until(listener.accept)
    peer.stream.sendall(make(True))
    close = peer.read_close()
    assert cause in net.reason(server)
    assert (close.code, drain(server)) == (code, [])
    assert server.ended.endswith(close.reason)
    net.assert_works(*good)


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_client_leaves_a_server_that_sends_bad_frames(net, name):
    make, cause, code = BAD_FRAMES[name]
    client, peer = net.raw_server()
    peer.accept()
    peer.stream.sendall(make(False))
    assert peer.read_close().code == code
    assert cause in net.reason(client)
    assert client.ended.startswith("the server ")


@on_sockets
def test_a_flood_of_empty_messages_is_cut_off_after_a_burst(net):
    client, server = net.join(net.listen(messages_per_second=2))
    for _ in range(2000):
        client.send(b"")
    client.flush()
    assert net.reason(client) == server.ended == "the client sent over 2 messages a second"
    assert 20 <= len(drain(server)) < 100


def test_fragments_are_joined_and_a_peers_reason_is_made_printable(net):
    listener = net.listen()
    peer, server = net.raw_client(listener), net.until(listener.accept)
    parts = [frame(Opcode.BINARY, b"ab", False), frame(Opcode.PING), frame(Opcode.CONT, b"c")]
    peer.stream.sendall(b"".join(parts) * 2 + frame(Opcode.CLOSE, b"\x03\xe8a\r\nb"))
    assert (net.reason(server), drain(server)) == ("a??b", [b"abc", b"abc"])


@on("threads", "tls")
def test_a_lost_socket_ends_the_connection(net):
    listener = net.listen()
    peer, server = net.raw_client(listener), net.until(listener.accept)
    peer.stream.close()
    assert net.reason(server) == "the connection was lost"


@pytest.mark.slow
def test_a_silent_client_is_dropped_and_its_socket_closed(net):
    listener = net.listen(timeout=1)
    peer, server = net.raw_client(listener), net.until(listener.accept)
    assert peer.read_close().reason == net.reason(server) == "the client has not answered for 1 s"
    net.until(lambda: not listener._sockets)


@pytest.mark.slow
def test_a_game_that_stalls_keeps_its_connections_even_with_reading_paused(net):
    listener = net.listen(timeout=1)
    idle, (client, server) = net.join(listener, timeout=1), net.join(listener, timeout=1, unread_bytes=10)
    server.send(bytes(100))
    server.flush()
    for _ in range(2):  # each of these lasts longer than the timeout
        net.raw_client(listener).read_close()
    assert client.receive() == bytes(100)
    net.assert_works(client, server)
    net.assert_works(*idle)


@on("threads", "tls")
@pytest.mark.parametrize(
    "data",
    [
        b"\x00\xff garbage\r\n\r\n",
        b"GET / HTTP/1.1\r\n\r\n",
        b"GET / HTTP/1.1\r\n" + b"A: %s\r\n" % bytes([98] * 999) * 60,
    ],
    ids=["garbage", "plain HTTP", "long headers"],
)
def test_what_is_not_a_handshake_never_reaches_the_game(net, data):
    listener = net.listen()
    stream = net.tcp(listener)
    with suppress(ConnectionError):
        stream.sendall(data)
    assert is_closed(stream)
    assert listener.accept() is None
    net.until(lambda: not listener._sockets)
    net.assert_works(*net.join(listener))


def test_a_web_page_cannot_join(net):
    listener = net.listen()
    assert net.raw_client(listener, origin="http://localhost").response.status_code == 403
    assert listener.accept() is None


@on("threads", "tls")
def test_unfinished_handshakes_are_limited_and_keep_nobody_out(net, monkeypatch):
    monkeypatch.setattr(socket_listener, "SPARE_SOCKETS", 3)
    listener = net.listen(max_connections=2)
    good = net.join(listener)
    streams = [net.tcp(listener) for _ in range(20)]
    assert all(is_closed(stream) for stream in streams[:16])
    net.assert_works(*net.join(listener))
    net.assert_works(*good)
    assert len(listener._sockets) <= 5
    listener.close()
    assert all(is_closed(stream) for stream in streams)


@on("threads", "tls")
def test_an_unfinished_handshake_times_out(net):
    listener = net.listen(timeout=0.05)
    assert is_closed(net.tcp(listener))
    net.until(lambda: not listener._sockets)


def test_a_client_gives_up_on_a_server_that_does_not_answer(net):
    with socket.create_server(("127.0.0.1", 0)) as bound:
        client = net.connect(f"ws://127.0.0.1:{bound.getsockname()[1]}", timeout=0.05)
        assert net.reason(client).endswith("no answer in 0.05 s")


def test_a_client_follows_no_redirect_to_another_port_and_uses_no_proxy(net, monkeypatch):
    other = net.listen()
    for name in ["ws_proxy", "http_proxy", "https_proxy"]:
        monkeypatch.setenv(name, f"http://127.0.0.1:{port_of(other)}")
    monkeypatch.setenv("no_proxy", "")
    client, peer = net.raw_server()
    peer.stream.sendall(
        f"HTTP/1.1 302 Found\r\nLocation: {other.address}\r\nContent-Length: 0\r\n\r\n".encode()
    )
    assert "redirect" in net.reason(client)
    assert other.accept() is None


def test_a_client_explains_a_server_that_is_not_a_websocket_server(net):
    client, peer = net.raw_server()
    peer.stream.sendall(b"SSH-2.0-\x1b[2J\r\n")
    assert "the WebSocket handshake failed" in net.reason(client)
    assert client.ended.isprintable()


@on("tls")
def test_tls_refuses_an_untrusted_certificate_and_explains_a_wrong_scheme(net):
    listener = net.listen()
    plain = sockets.listen(net.pool, "127.0.0.1", 0, None, SERVER, 1)
    assert listener.address.startswith("wss://127.0.0.1:")
    for url, context, cause in [
        (listener.address, None, "certificate is not trusted"),
        (listener.address.replace("wss", "ws"), None, "wss://"),
        (plain.address.replace("ws", "wss"), net.client_tls, "needs ws://"),
    ]:
        assert cause in net.reason(sockets.connect(net.pool, url, context, CLIENT))
    assert listener.accept() is None


@on_sockets
@pytest.mark.parametrize("host", ["localhost", "::1"])
def test_a_listeners_address_can_be_joined(net, host):
    if host == "::1":
        net.server_tls = net.client_tls = None
        try:
            socket.create_server((host, 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("no IPv6")
    listener = net.listen(host=host)
    assert ("//[::1]:" if host == "::1" else "//localhost:") in listener.address
    net.assert_works(*net.join(listener))


@pytest.mark.parametrize(("host", "named"), [("", "127.0.0.1"), ("0.0.0.0", "127.0.0.1"), ("::", "[::1]")])
def test_a_listener_on_all_interfaces_names_loopback(net, monkeypatch, host, named):
    create, asked = socket.create_server, []

    def create_on_loopback(address, **options):
        asked.append(address[0])
        return create(("127.0.0.1", 0))

    monkeypatch.setattr(socket, "create_server", create_on_loopback)
    assert net.listen(host=host).address.startswith(f"ws://{named}:")
    assert asked == [host or "0.0.0.0"]


def test_bad_arguments_name_their_cause(net, authority):
    listener = net.listen()
    with pytest.raises(
        NetworkError, match=rf"listen on 127.0.0.1:{port_of(listener)}: .*(in use|Only one usage)"
    ):
        net.listen(port=port_of(listener))
    with pytest.raises(ValueError, match="port must be"):
        net.listen(port=70_000)
    net.pool.close()  # so that a URL that is wrongly accepted leads nowhere
    for url in [
        "",
        "127.0.0.1:5",
        "http://127.0.0.1",
        "ws://",
        "ws://[::1",
        "ws://a:b",
        "ws://a:0",
        "ws://a\n",
    ]:
        with pytest.raises(ValueError, match="is not a URL like ws://"):
            net.connect(url)
    with pytest.raises(ValueError, match="ssl needs a wss://"):
        sockets.connect(net.pool, listener.address, authority[1], CLIENT)
    with pytest.raises(ValueError, match="a server's context"):
        sockets.connect(net.pool, listener.address, authority[0], CLIENT)
    with pytest.raises(ValueError, match="a client's context"):
        sockets.listen(net.pool, "127.0.0.1", 0, authority[1], SERVER, 1)
    with pytest.raises(TypeError, match="SSLContext"):
        sockets.connect(net.pool, listener.address, True, CLIENT)


@on("threads", "tls")
def test_small_messages_are_not_held_back_by_nagles_algorithm(net):
    client, server = net.join(net.listen())
    net.assert_works(client, server)
    for end in (client, server):
        stream = end._websocket.transport.get_extra_info("socket")
        assert stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@on("no threads")
def test_a_flush_wakes_the_loop_once_and_only_with_something_to_send(net, monkeypatch):
    listener = net.listen()
    pairs = [net.join(listener) for _ in range(3)]
    loop, wakes = listener._loop, []
    wake = loop.call_soon_threadsafe
    monkeypatch.setattr(loop, "call_soon_threadsafe", lambda *call: wakes.append(wake(*call)))
    listener.flush()
    for client, server in pairs:
        client.flush()
        server.send(b"a")
        server.send(b"b")
    assert wakes == []
    listener.flush()
    listener.flush()
    pairs[0][1].flush()
    assert len(wakes) == 1
    assert [net.until(client.receive) for client, _ in pairs] == [b"a"] * 3


@on_sockets
def test_closing_the_pool_ends_everything_and_leaves_no_thread_or_socket(net):
    def open_sockets():
        return {entry.laddr for entry in psutil.Process().net_connections()}

    threads, before = set(threading.enumerate()), open_sockets()
    listener = net.listen()
    with net.tcp(listener):
        client, server = net.join(listener)
        loop = listener._loop
        net.pool.close()
    assert "thread pool has closed" in client.ended
    assert "thread pool has closed" in server.ended
    assert not asyncio.all_tasks(loop)
    assert set(threading.enumerate()) <= threads
    assert open_sockets() <= before
    client.send(b"a")
    client.flush()
    listener.close()
    assert "thread pool has closed" in net.connect(listener.address).ended
    with pytest.raises(NetworkError, match="the pool is closed"):
        net.listen()


@on("no threads")
def test_closing_the_pool_before_its_loop_has_run(net):
    listener = net.listen()
    client = net.connect(listener.address)
    net.pool.close()
    assert "thread pool has closed" in client.ended
    socket.create_server(("127.0.0.1", port_of(listener))).close()


@pytest.mark.slow
@on("threads", "tls")
def test_a_client_that_never_reads_holds_up_neither_the_listener_nor_the_pool(net):
    listener = net.listen(unsent_bytes=2**26)
    net.raw_client(listener)
    server = net.until(listener.accept)
    server.send(bytes(2**25))
    server.close("bye")
    listener.close()
    net.listen(port=port_of(listener))
    net.pool.close()
    gc.collect()  # asyncio logs a task that was left pending
    assert not listener._sockets


LAST_WORDS = """
import sys
from voxelecs import ThreadPoolManager
from voxelecs.features.net import sockets
from voxelecs.features.net.connection import ConnectionLimits

pool, limits = ThreadPoolManager(int(sys.argv[1])), ConnectionLimits(100, 1000, 2**23, None, 60)
listener = connection = None
if len(sys.argv) == 3:
    connection = sockets.connect(pool, sys.argv[2], None, limits)
else:
    listener = sockets.listen(pool, "127.0.0.1", 0, None, limits, 1)
    print(listener.address, flush=True)
while connection is None or connection.receive() is None:
    pool.run_pending()
    connection = connection or listener.accept()
for _ in range(15):
    connection.send(bytes(60_000))
connection.close("goodbye")
if listener:
    listener.close()
"""


@pytest.mark.slow
@pytest.mark.parametrize("threads", ["0", "1"])
@pytest.mark.parametrize("role", ["client", "server"])
def test_a_process_that_sends_closes_and_exits_is_heard(net, role, threads):
    listener = net.listen()
    command = [
        sys.executable,
        "-X",
        "dev",
        "-c",
        LAST_WORDS,
        threads,
        *[listener.address] * (role == "client"),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            if role == "client":
                connection = net.until(listener.accept)
            else:
                connection = net.connect(process.stdout.readline().strip())
            connection.send(b"go")
            connection.flush()
            errors = process.communicate(timeout=DEADLINE)[1]
        finally:
            process.kill()
    assert (net.reason(connection), drain(connection)) == ("goodbye", [bytes(60_000)] * 15)
    assert process.returncode == 0
    assert "Traceback" not in errors
    assert "ResourceWarning" not in errors


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "websockets.asyncio", None)
    monkeypatch.delitem(sys.modules, sockets.__name__)
    with pytest.raises(ImportError, match=r"pip install \"voxelecs\[net\]\""):
        __import__(sockets.__name__)


def test_the_proxy_carries_messages_and_reasons_and_closing_it_cuts_the_link(net):
    listener = net.listen()
    with DelayProxy(port_of(listener), round_trip_ms=10) as proxy:
        (client, server), (other, other_end) = [
            (net.connect(proxy.address), net.until(listener.accept)) for _ in range(2)
        ]
        net.assert_works(client, server)
        net.assert_works(other, other_end)
        server.close("bye")
        assert net.reason(client) == "bye"
    assert net.reason(other) == net.reason(other_end) == "the connection was lost"
