import gzip
import io
import json

import numpy as np
import pytest
import sounds

import ulimi
from ulimi.server import schemas


def test_identify_answers_as_python_does_however_the_file_is_sent(server, german):
    expected = ulimi.identify(german, languages="de,en,nl", prior={"nl": 0.1})
    query = {"languages": "de,en,nl", "prior": "nl=0.1"}
    as_curl_does = {"Content-Type": "application/x-www-form-urlencoded"}
    for request in (
        {"content": german, "params": query, "headers": as_curl_does},
        {"content": iter([german[:100], german[100:]]), "params": query},
        {"content": german, "params": query | {"languages": ["German", "en", "nl"]}},
        {"files": {"file": ("a.opus", german)}, "params": query},
        {"files": {"audio": ("a.mp3", german)}, "data": query},
    ):
        answer = server.client.post("/identify", **request).json()
        assert answer["language"] == "de"
        ranking = {row["language"]: row["probability"] for row in answer["ranking"]}
        assert ranking == pytest.approx(dict(expected.ranking), abs=1e-3)
        schemas.Identification.model_validate(answer, extra="forbid")


def test_segment_answers_as_python_does_and_draws_the_pause(server, two_languages):
    query = {"languages": "it,en", "waveform": True}
    answer = server.client.post("/segment", content=two_languages.read_bytes(), params=query).json()
    expected = ulimi.segment(two_languages, languages="it,en").to_json()
    assert answer["stretches"] == [pytest.approx(s, abs=1e-2) for s in expected["stretches"]]
    assert [stretch["language"] for stretch in answer["stretches"]] == ["it", "en"]
    schemas.Timeline.model_validate(answer, extra="forbid")

    levels = np.abs(sounds.read(two_languages)[0])
    slices = np.array_split(levels, len(answer["waveform"]))
    assert np.corrcoef([part.max() for part in slices], answer["waveform"])[0, 1] > 0.7
    assert answer["waveform"][450:530] == [0] * 80


def test_a_name_tells_the_format_of_a_file_with_no_header(server, examples):
    samples = (20_000 * sounds.read(examples / "synthetic-german.opus")[0]).astype("<i2").tobytes()
    answer = server.client.post("/identify", files={"file": ("call.sln16", samples)}).json()
    assert (answer["path"], answer["language"]) == ("call.sln16", "de")


def test_the_servers_candidates_hold_unless_a_request_names_others(private_server, german):
    def candidates(**query):
        answer = private_server.client.post("/identify", content=german, params=query).json()
        return {row["language"] for row in answer["ranking"]}

    assert candidates() == candidates(prior="en=0.5", threshold=0) == {"en", "de", "it"}
    assert candidates(languages="de,fr") == {"de", "fr"}


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("language=en", 400, "language: no such parameter"),
        ("languages=Germn", 400, "did you mean German"),
        ("prior=en", 400, "prior takes probabilities"),
        ("prior=en=0.1,en=0.2", 400, "twice"),
        ("threshold=nan", 400, "between 0 and 1"),
        ("channel=left", 400, "channel: "),
        ("channel=1", 422, "no channel 1"),
        ("track=99999999999999999999", 422, "no audio track"),
    ],
)
def test_wrong_parameters_are_named(server, german, query, status, cause):
    response = server.client.post(f"/identify?{query}", content=german)
    assert response.status_code == status
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ({}, 400, "empty"),
        ({"content": b"hello"}, 422, "not audio"),
        ({"files": {"file": (None, "call.wav")}}, 400, "no file"),
        ({"files": {"a": b"1", "b": b"2"}}, 400, "Too many files"),
        ({"files": {"file": b"1"}, "data": {"langs": "en"}}, 400, "langs: no such parameter"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
        ({"content": bytes(3_000_001)}, 413, "limit of 3 MB"),
        ({"content": iter([bytes(1_000_000)] * 4)}, 413, "limit of 3 MB"),
        ({"files": {"file": bytes(3_010_000)}}, 413, "limit of 3 MB"),
    ],
)
def test_bad_uploads_get_their_cause(server, sent, status, cause):
    response = server.client.post("/segment", **sent)
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_a_small_file_of_long_audio_is_too_long_even_if_its_header_hides_it(server, tmp_path):
    whole = sounds.write(tmp_path / "a.flac", np.zeros(61 * sounds.RATE), "flac").read_bytes()
    half = sounds.write(tmp_path / "b.ogg", np.zeros(35 * sounds.RATE), "flac").read_bytes()
    assert server.client.post("/identify", content=half).json()["status"] == "no_speech"
    for content in (whole, half + half):
        response = server.client.post("/identify", content=content)
        assert response.status_code == 413
        assert "longer than the limit" in response.json()["error"]


def test_an_upload_is_never_a_path_a_playlist_or_a_lattice(server, two_languages):
    path, url = str(two_languages), f"{server.url}/health"
    lattice = b"VERSION=1.0\nN=2 L=1\nI=0\nI=1\nJ=0 S=0 E=1 W=a\n"
    visits = server.metric("ulimi_requests_total", route="/health", status="200")
    for name, content in (
        (path, path.encode()),
        (path, b"x"),
        ("a.wav", url.encode()),
        ("a.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n".encode()),
        ("a.txt", f"ffconcat version 1.0\nfile '{path}'\n".encode()),
        ("a.slf", lattice),
        ("a.lat.gz", gzip.compress(lattice)),
    ):
        for route in ("/identify", "/segment"):
            response = server.client.post(route, files={"file": (name, content)})
            assert response.status_code == 422
            assert "not audio" in response.json()["error"]
    assert server.client.post("/identify", json={"path": path}).status_code == 415
    assert server.client.post("/identify", params={"url": url}).status_code == 400
    assert server.metric("ulimi_requests_total", route="/health", status="200") == visits


def test_a_large_form_touches_no_disk(server, tmp_path):
    path = sounds.write(tmp_path / "a.wav", np.zeros(30 * sounds.RATE), rate=44_100)
    before = server.folder.stat().st_mtime_ns
    response = server.client.post("/identify", files={"file": io.BytesIO(path.read_bytes())})
    assert response.json()["status"] == "no_speech"
    assert (list(server.folder.iterdir()), server.folder.stat().st_mtime_ns) == ([], before)
    assert server.metric("ulimi_upload_bytes") == 0


def test_metrics_count_requests_and_audio(server, german):
    def counts():
        return np.array(
            [
                server.metric("ulimi_requests_total", route="/identify", status="200"),
                server.metric("ulimi_requests_total", route="other", status="404"),
                server.metric("ulimi_audio_seconds_total", route="/identify"),
            ]
        )

    before = counts()
    server.client.post("/identify", content=german)
    server.client.get("/anything-at-all")
    assert counts() - before == pytest.approx([1, 1, 4.38], abs=0.05)


def test_the_openapi_document_has_the_routes_and_the_token(server, private_server):
    documents = [running.client.get("/openapi.json").json() for running in (server, private_server)]
    assert set(documents[0]["paths"]) == {"/identify", "/segment", "/info", "/health", "/metrics"}
    assert ["bearer" in json.dumps(document) for document in documents] == [False, True]
