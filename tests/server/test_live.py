import json
from contextlib import suppress

import numpy as np
import pytest
import sounds
from starlette.testclient import TestClient
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import ulimi
from ulimi.audio.decode import resample
from ulimi.server.app import create_app
from ulimi.server.settings import Access, Limits


def open_stream(server, query=""):
    return connect(f"{server.url.replace('http', 'ws')}/stream?{query}", proxy=None)


def events_of(stream):
    events = []
    with suppress(ConnectionClosed):
        while True:
            events.append(json.loads(stream.recv(60)))
    return events


@pytest.mark.parametrize(("encoding", "rate"), [("s16le", 16_000), ("f32le", 44_100)])
def test_events_are_those_of_the_python_class(server, two_languages, encoding, rate):
    samples = resample(sounds.read(two_languages), sounds.RATE, rate)[0]
    if encoding == "s16le":
        samples = (20_000 * samples).astype("<i2")
    direct = ulimi.Stream("base", rate, "it,en")
    expected = [event.to_json() for event in direct.feed(samples) + direct.close()]
    assert [event["language"] for event in expected] == ["it", "en"]

    with open_stream(server, f"languages=it,en&sample_rate={rate}&encoding={encoding}") as stream:
        content = samples.tobytes()
        for start in range(0, len(content), 70_001):  # which cuts samples in two
            stream.send(content[start : start + 70_001])
        stream.send("end")
        *events, last = events_of(stream)
    assert events == [pytest.approx(event, abs=0.02) for event in expected]
    assert (last, stream.close_code) == ({"event": "end"}, 1000)


@pytest.mark.parametrize(
    ("query", "message", "cause"),
    [
        ("sample_rate=1", None, "sample_rate: "),
        ("rate=8000", None, "rate: no such parameter"),
        ("languages=Germn", None, "did you mean German"),
        ("", "hello", "binary messages"),
        ("encoding=f32le", np.full(160, np.nan, "<f4").tobytes(), "finite"),
    ],
    ids=range(5),
)
def test_a_wrong_stream_is_told_why(server, query, message, cause):
    with open_stream(server, query) as stream:
        if message:
            stream.send(message)
        (event,) = events_of(stream)
    assert (event["event"], stream.close_code) == ("error", 1008)
    assert cause in event["error"]


def test_streams_are_limited_and_dropped_ones_free_their_places(server):
    with open_stream(server) as first, open_stream(server) as second:
        server.wait_for("ulimi_streams", 2)
        with open_stream(server) as third:
            assert "too many streams" in events_of(third)[0]["error"]
            assert third.close_code == 1013
        first.close_socket()
        with suppress(ConnectionClosed):
            second.send(bytes(1 << 21))
        assert events_of(second) == []
        server.wait_for("ulimi_streams", 0)


def test_a_silent_client_is_let_go():
    client = TestClient(create_app(ulimi.load(), Access(), Limits(silence_seconds=0.05)))
    with client.websocket_connect("ws://localhost/stream") as stream:
        assert "no audio came" in stream.receive_json()["error"]
