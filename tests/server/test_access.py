import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ulimi.errors import UsageError
from ulimi.server.settings import Access


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "lid.test", "localhost.test"])
def test_only_loopback_goes_without_a_token(host):
    with pytest.raises(UsageError, match="a token is needed"):
        Access(host)
    assert Access(host, "x" * 16).answers_to("localhost")


def test_a_token_must_be_long_and_fit_in_a_header():
    for token in ("", "secret", "correct horse battery", "é" * 16):
        with pytest.raises(UsageError, match="at least 16"):
            Access(token=token)


def test_a_port_in_use_and_a_bad_certificate_are_explained(command, examples):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        serve = ["serve", "--port", taken.getsockname()[1]]
        code, _, messages = command(*serve)
        assert (code, "already in use" in messages) == (1, True)
        code, _, messages = command(*serve, "--certificate", examples / "synthesise.sh")
        assert (code, "not a PEM certificate" in messages) == (2, True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "lid.test"}, 400),
        ({"Host": "127.0.0.1.other.test"}, 400),
        ({"Host": "other.test@localhost"}, 400),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "https://app.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin(server, headers, status):
    assert server.client.get("/info", headers=headers).status_code == status


def test_allowed_hosts_and_origins(private_server, german):
    client, origin = private_server.client, {"Origin": "https://app.test"}
    assert client.get("/info", headers={"Host": "LID.test"}).status_code == 200
    assert client.get("/info", headers={"Host": "other.test"}).status_code == 400
    asking = {"Access-Control-Request-Method": "POST", "Authorization": ""}
    for response in (
        client.options("/identify", headers=origin | asking),
        client.post("/identify", headers=origin, content=german),
    ):
        assert response.status_code == 200
        assert response.headers["Access-Control-Allow-Origin"] == "https://app.test"


@pytest.mark.parametrize("authorization", [b"", b"Bearer wrong", b"Bearer \xff", b"Basic abc"])
def test_only_the_pages_and_health_go_without_the_token(private_server, german, authorization):
    headers = {"Authorization": authorization}
    with httpx.Client(base_url=private_server.url, headers=headers, trust_env=False) as client:
        for path in ("/", "/health", "/docs", "/openapi.json", "/page/main.js"):
            assert client.get(path).status_code == 200
        for path in ("/info", "/metrics", "/page/..%2Fapp.py", "/health/..%2Fmetrics"):
            assert client.get(path).status_code == 401
        for path in ("/identify", "/segment"):
            assert client.post(path, content=german).status_code == 401


def test_the_websocket_checks_origin_and_token(private_server):
    url = private_server.url.replace("http", "ws") + "/stream"
    token = {"Authorization": f"Bearer {private_server.token}"}
    for options, status in (
        ({}, 401),
        ({"subprotocols": ["ulimi", "token.wrong"]}, 401),
        ({"additional_headers": token, "origin": "https://other.test"}, 403),
    ):
        with pytest.raises(InvalidStatus) as refused:
            connect(url, proxy=None, **options)
        assert refused.value.response.status_code == status
    with connect(url, proxy=None, additional_headers=token) as stream:
        stream.send("end")
        assert list(stream) == ['{"event":"end"}']
