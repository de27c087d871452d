"""Each error that RFC 9113 and RFC 7541 require, in frames made by hand."""

import socket
import struct

import pytest

from serving import read_to_end, serve
from support import BUILD, missing

try:
    import hpack
except ImportError:
    hpack = None

DATA, HEADERS, PRIORITY, RESET, SETTINGS, PUSH, PING, GOAWAY, UPDATE, CONTINUATION = range(10)
PROTOCOL, FLOW, CLOSED, SIZE, REFUSED, COMPRESSION, CALM = 1, 3, 5, 6, 7, 9, 11
END, WHOLE, PADDED = 1, 4, 8
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
GET = [(":method", "GET"), (":scheme", "http"), (":path", "/hello"), (":authority", "h")]
POST = [(":method", "POST"), (":scheme", "http"), (":path", "/api/echo"), (":authority", "h")]


def frame(kind, stream=0, payload=b"", flags=0):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def number(value):
    return struct.pack(">I", value)


def setting(name, value):
    return frame(SETTINGS, 0, struct.pack(">HI", name, value))


def block(fields):
    return b"".join(b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in field)
                    for field in fields)


def headers(fields, stream=1, flags=END | WHOLE):
    return frame(HEADERS, stream, block(fields), flags)


def compressed(payload):
    return frame(HEADERS, 1, payload, END | WHOLE)


OPEN = headers(POST, flags=WHOLE)
UNFINISHED = headers(GET, flags=END)
# With no window for its reply, the stream stays half closed.
HALF_CLOSED = setting(4, 0) + headers(GET)
LARGE_ENTRY = b"\x40\1x\x7f\xa1\x1e" + b"v" * 4000

CONNECTION_ERRORS = {
    "4.2 frame above the limit": (OPEN + frame(DATA, 1, bytes(16385)), SIZE),
    "4.2 HEADERS too short for its priority": (frame(HEADERS, 1, bytes(4), 32), SIZE),
    "4.2 no room for the pad length": (OPEN + frame(DATA, 1, b"", PADDED), SIZE),
    "4.3 PING within a block": (UNFINISHED + frame(PING, 0, bytes(8)), PROTOCOL),
    "4.3 HEADERS within a block": (UNFINISHED + headers(GET, 3), PROTOCOL),
    "4.3 block ends within a field": (compressed(block(GET)[:-1]), COMPRESSION),
    "5.1 DATA on an idle stream": (frame(DATA, 1, b"x"), PROTOCOL),
    "5.1 RST_STREAM on an idle stream": (frame(RESET, 1, number(8)), PROTOCOL),
    "5.1 WINDOW_UPDATE on an idle stream": (frame(UPDATE, 1, number(1)), PROTOCOL),
    "5.1 HEADERS on a closed stream": (headers(GET) * 2, CLOSED),
    "5.1 HEADERS after a reset": (OPEN + frame(RESET, 1, number(8)) + headers(GET), CLOSED),
    "5.1.1 even stream": (headers(GET, 2), PROTOCOL),
    "5.1.1 lower stream": (headers(GET, 5) + headers(GET, 3), PROTOCOL),
    "5.1.1 much lower stream": (headers(GET, 1001) + headers(GET, 3), PROTOCOL),
    "5.5 extension within a block": (UNFINISHED + frame(200, 1), PROTOCOL),
    "6.1 DATA on stream 0": (frame(DATA, 0, b"x"), PROTOCOL),
    "6.1 too much padding": (OPEN + frame(DATA, 1, b"\2x", PADDED), PROTOCOL),
    "6.2 HEADERS on stream 0": (headers(GET, 0), PROTOCOL),
    "6.2 too much padding": (frame(HEADERS, 1, b"\2\x82", PADDED | WHOLE), PROTOCOL),
    "6.3 PRIORITY on stream 0": (frame(PRIORITY, 0, bytes(5)), PROTOCOL),
    "6.3 short PRIORITY on an idle stream": (frame(PRIORITY, 1, bytes(4)), SIZE),
    "6.4 RST_STREAM on stream 0": (frame(RESET, 0, number(8)), PROTOCOL),
    "6.4 RST_STREAM size": (OPEN + frame(RESET, 1, bytes(3)), SIZE),
    "6.5 acknowledgement with a payload": (frame(SETTINGS, 0, bytes(6), 1), SIZE),
    "6.5 SETTINGS on a stream": (frame(SETTINGS, 1), PROTOCOL),
    "6.5 SETTINGS size": (frame(SETTINGS, 0, bytes(7)), SIZE),
    "6.5.2 ENABLE_PUSH": (setting(2, 2), PROTOCOL),
    "6.5.2 INITIAL_WINDOW_SIZE": (setting(4, 2**31), FLOW),
    "6.5.2 small MAX_FRAME_SIZE": (setting(5, 16383), PROTOCOL),
    "6.5.2 large MAX_FRAME_SIZE": (setting(5, 2**24), PROTOCOL),
    "6.7 PING on a stream": (frame(PING, 1, bytes(8)), PROTOCOL),
    "6.7 PING size": (frame(PING, 0, bytes(9)), SIZE),
    "6.8 GOAWAY on a stream": (frame(GOAWAY, 1, bytes(8)), PROTOCOL),
    "6.8 GOAWAY size": (frame(GOAWAY, 0, bytes(7)), SIZE),
    "6.9 update of zero": (frame(UPDATE, 0, number(0)), PROTOCOL),
    "6.9 WINDOW_UPDATE size": (frame(UPDATE, 0, bytes(5)), SIZE),
    "6.9.1 window overflows": (frame(UPDATE, 0, number(2**31 - 65535)), FLOW),
    "6.9.2 setting overflows a window": (
        OPEN + frame(UPDATE, 1, number(2**31 - 65536)) + setting(4, 65536), FLOW),
    "6.10 CONTINUATION alone": (frame(CONTINUATION, 1, block(GET), WHOLE), PROTOCOL),
    "6.10 CONTINUATION after the end": (OPEN + frame(CONTINUATION, 1, b"", WHOLE), PROTOCOL),
    "6.10 CONTINUATION on stream 0": (UNFINISHED + frame(CONTINUATION, 0, b"", WHOLE), PROTOCOL),
    "6.10 CONTINUATION elsewhere": (UNFINISHED + frame(CONTINUATION, 3, b"", WHOLE), PROTOCOL),
    "8.4 PUSH_PROMISE": (OPEN + frame(PUSH, 1, number(2) + block(GET), WHOLE), PROTOCOL),
    "HPACK 2.3.3 index past the table": (compressed(b"\xbe"), COMPRESSION),
    "HPACK 2.3.3 name past the table": (compressed(b"\x7e\0"), COMPRESSION),
    "HPACK 4.2 late size update": (compressed(block(GET) + b"\x20"), COMPRESSION),
    "HPACK 5.1 endless number": (compressed(b"\xff" * 7 + b"\0"), COMPRESSION),
    "HPACK 5.2 long padding": (compressed(b"\4\x82\x63\xff"), COMPRESSION),
    "HPACK 5.2 padding of zeros": (compressed(b"\4\x81\x60"), COMPRESSION),
    "HPACK 5.2 EOS": (compressed(b"\4\x84\xff\xff\xff\xff"), COMPRESSION),
    "HPACK 6.1 index 0": (compressed(b"\x80"), COMPRESSION),
    "HPACK 6.3 size above the limit": (compressed(b"\x3f\xe2\x1f"), COMPRESSION),
    "10.5 PING flood": (frame(PING, 0, bytes(8)) * 1001, CALM),
    "10.5 SETTINGS flood": (frame(SETTINGS) * 1001, CALM),
    "10.5 many settings": (frame(SETTINGS, 0, b"\0\4\0\0\0\1" * 2000), CALM),
    "10.5 PRIORITY flood": (frame(PRIORITY, 1, bytes(5)) * 1001, CALM),
    "10.5 WINDOW_UPDATE flood": (frame(UPDATE, 0, number(1)) * 1001, CALM),
    "10.5 empty DATA flood": (OPEN + frame(DATA, 1) * 1001, CALM),
    "10.5 CONTINUATION flood": (UNFINISHED + frame(CONTINUATION, 1) * 1001, CALM),
    "10.5 endless block": (
        UNFINISHED + frame(CONTINUATION, 1, block([("a", "b")]) * 999) * 9, CALM),
    "10.5 reset flood": (b"".join(headers(POST, n, WHOLE) + frame(RESET, n, number(8))
                                  for n in range(1, 2100, 2)), CALM),
    "10.5 malformed flood": (b"".join(headers(GET[:1], n) for n in range(1, 2100, 2)), CALM),
    "10.5.1 header bomb": (compressed(block(GET) + LARGE_ENTRY + b"\xbe" * 10000), CALM),
}

MALFORMED = {
    "8.1.1 length without a body": POST + [("content-length", "1")],
    "8.1.1 length that is no number": POST + [("content-length", "x")],
    "8.2.1 upper case": GET + [("Accept", "x")],
    "8.2.1 space in a name": GET + [("a b", "x")],
    "8.2.1 colon in a name": GET + [("a:b", "x")],
    "8.2.1 empty name": GET + [("", "x")],
    **{f"8.2.1 value {value!r}": GET + [("a", value)]
       for value in ("a\0b", "a\rb", "a\nb", " a", "a ", "\ta", "a\t")},
    **{f"8.2.2 {name}": GET + [(name, "x")] for name in (
        "connection", "proxy-connection", "keep-alive", "transfer-encoding", "upgrade", "te")},
    "8.2.2 te with more": GET + [("te", "trailers, gzip")],
    "8.3 unknown pseudo-header": GET + [(":other", "x")],
    "8.3 a reply's pseudo-header": GET + [(":status", "200")],
    "8.3 late pseudo-header": GET[:3] + [("a", "b")] + GET[3:],
    **{f"8.3 repeated {field[0]}": GET + [field] for field in GET},
    **{f"8.3.1 no {field[0]}": [other for other in GET if other != field] for field in GET[:3]},
    **{f"8.3.1 path {path!r}": GET[:2] + [(":path", path)] for path in ("", "a", "*", "/a b")},
    "8.3.1 user in the authority": GET[:3] + [(":authority", "me@h")],
    "8.3.1 Host differs": GET + [("host", "other")],
    "8.5 CONNECT with a path": [(":method", "CONNECT")] + GET[1:],
}

SIZED = headers(POST + [("content-length", "2")], flags=WHOLE)
STREAM_ERRORS = {
    "5.1 DATA when half closed": (HALF_CLOSED + frame(DATA, 1, b"x"), CLOSED),
    "5.1 HEADERS when half closed": (HALF_CLOSED + headers(GET), CLOSED),
    "5.1 DATA when closed": (headers(GET) + frame(DATA, 1, b"x"), CLOSED),
    "5.1 DATA after a reset": (OPEN + frame(RESET, 1, number(8)) + frame(DATA, 1, b"x"), CLOSED),
    "5.1.2 too many streams": (
        b"".join(headers(POST, n, WHOLE) for n in range(1, 203, 2)), REFUSED),
    "5.3 depends on itself": (frame(HEADERS, 1, number(1) + b"\0" + block(GET), 37), PROTOCOL),
    "6.3 PRIORITY size": (OPEN + frame(PRIORITY, 1, bytes(6)), SIZE),
    "6.9 update of zero": (OPEN + frame(UPDATE, 1, number(0)), PROTOCOL),
    "6.9.1 window overflows": (OPEN + frame(UPDATE, 1, number(2**31 - 65535)), FLOW),
    "6.9.1 data past the window": (
        setting(4, 0) + OPEN + frame(DATA, 1, bytes(16000)) * 3, FLOW),
    "8.1 trailers that do not end": (OPEN + headers([("a", "b")], flags=WHOLE), PROTOCOL),
    "8.1 pseudo-header in trailers": (OPEN + headers(GET[:1]), PROTOCOL),
    "8.1.1 long body": (SIZED + frame(DATA, 1, b"abc"), PROTOCOL),
    "8.1.1 short body": (SIZED + frame(DATA, 1, b"a", END), PROTOCOL),
    **{name: (headers(fields), PROTOCOL) for name, fields in MALFORMED.items()},
}

ANSWERED = {
    "4.1 unknown flags and the reserved bit": (frame(HEADERS, 2**31 + 1, block(GET), 0xd7), 200),
    "5.5 unknown frame and setting": (frame(99, 0, b"x") + setting(99, 1) + headers(GET), 200),
    "6.3 PRIORITY on an idle stream": (frame(PRIORITY, 9, bytes(5)) + headers(GET), 200),
    "6.10 a byte in each frame": (frame(HEADERS, 1, b"", END) + b"".join(
        frame(CONTINUATION, 1, bytes([byte])) for byte in block(GET + [("te", "trailers")]))
        + frame(CONTINUATION, 1, b"", WHOLE), 200),
    "8.3.1 Host alone": (headers(GET[:3] + [("host", "h")]), 200),
    "8.3.1 path above the root": (headers(GET[:2] + [(":path", "/../x")]), 400),
    "8.5 CONNECT": (headers([(":method", "CONNECT"), (":authority", "h:1")]), 501),
    "10.5.1 head above the limit": (compressed(block(GET) + LARGE_ENTRY + b"\xbe" * 4), 431),
}


@pytest.fixture(scope="module")
def server():
    with serve("--http.port", 0, "--http.diagnostics", "on",
               program=BUILD / "check" / "tare") as running:
        yield running


def converse(server, frames, start=PREFACE + frame(SETTINGS) + frame(SETTINGS, flags=1)):
    """The type, stream and payload of each frame that the server sends before it closes."""
    with server.connect() as peer:
        peer.sendall(start + frames)
        peer.shutdown(socket.SHUT_WR)
        rest, result = read_to_end(peer), []
    while rest:
        head, _, stream = struct.unpack_from(">IBI", rest)
        result.append((head & 255, stream, rest[9:9 + (head >> 8)]))
        rest = rest[9 + (head >> 8):]
    return result


def farewell(frames):
    assert frames[0][0] == SETTINGS and frames[-1][0] == GOAWAY
    return int.from_bytes(frames[-1][2][4:8], "big")


@pytest.mark.parametrize("name", CONNECTION_ERRORS)
def test_a_connection_error_gets_its_code_and_a_cause(server, name):
    sent, code = CONNECTION_ERRORS[name]
    frames = converse(server, sent)
    assert farewell(frames) == code and frames[-1][2][8:]


@pytest.mark.parametrize("start, code", [
    (PREFACE.replace(b"SM", b"XX"), PROTOCOL),
    (PREFACE + frame(PING, 0, bytes(8)), PROTOCOL),
    (PREFACE + frame(SETTINGS) + OPEN + frame(DATA, 1, bytes(16384)) * 4, FLOW)],
    ids=["3.4 preface", "3.4 no SETTINGS", "6.9.1 data past the connection's window"])
def test_a_bad_start_is_a_connection_error(server, start, code):
    assert farewell(converse(server, b"", start)) == code


@pytest.mark.parametrize("name", STREAM_ERRORS)
def test_a_stream_error_leaves_the_connection_working(server, name):
    sent, code = STREAM_ERRORS[name]
    after = frame(RESET, 1, number(8)) + setting(4, 99) + headers(GET, 203)
    frames = converse(server, sent + after)
    assert next(payload for kind, _, payload in frames if kind == RESET) == number(code)
    assert (DATA, 203, b"Hello, world\n") in frames and farewell(frames) == 0


@pytest.mark.parametrize("name", ANSWERED)
def test_an_odd_request_is_answered(server, name):
    sent, code = ANSWERED[name]
    frames = converse(server, sent)
    head = next(payload for kind, _, payload in frames if kind == HEADERS)
    assert (hpack or missing("python3-h2")).Decoder().decode(head)[0] == (":status", str(code))
    assert farewell(frames) == 0 and RESET not in [kind for kind, _, _ in frames]


def test_frames_that_cross_a_reset_are_ignored_but_fill_the_table(server):
    late = frame(DATA, 1, b"x") + frame(HEADERS, 1, b"\x44\6/hello", END | WHOLE)
    frames = converse(server, headers(GET[:1], flags=WHOLE) + late
                      + frame(HEADERS, 3, b"\x82\x86\xbe", END | WHOLE))
    assert [stream for kind, stream, _ in frames if kind == RESET] == [1]
    assert (DATA, 3, b"Hello, world\n") in frames
