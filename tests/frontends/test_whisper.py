"""The ONNX graph against the reference model in `transformers`."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from sounds import read

import ulimi
from ulimi.audio.excerpt import Excerpt
from ulimi.audio.speech import listen
from ulimi.errors import ModelError, UsageError
from ulimi.frontends.whisper.build import build
from ulimi.frontends.whisper.encoder import Encoder, load_encoder, token_languages
from ulimi.frontends.whisper.graph import identifying_graph, priming_graph
from ulimi.frontends.whisper.padding import MergedRows, Padding, merge
from ulimi.frontends.whisper.spectrum import PEAK, POSITIONS, mel_filters, power_spectrum
from ulimi.frontends.whisper.store import ensure_graph
from ulimi.frontends.whisper.weights import FILES, Weights, locate
from ulimi.runtime import start_session


@pytest.fixture(scope="module")
def weights():
    return Weights(locate("tiny"))


@pytest.fixture(scope="module")
def reference(weights):
    """A function from samples to the frames and language logits of fully padded Whisper."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(locate("tiny")).eval()
    extractor = transformers.WhisperFeatureExtractor()

    @torch.no_grad()
    def run(samples):
        mel = extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features
        mel += (PEAK + 4) / 4 - mel.max()  # the gain that Ulimi applies
        out = model(mel, decoder_input_ids=torch.tensor([[weights.start_token]]))
        logits = out.logits[0, 0, list(weights.language_tokens.values())]
        return out.encoder_last_hidden_state[0].numpy(), logits.numpy()

    return run


@pytest.mark.parametrize("count", [80, 128])
def test_mel_filters_are_the_references(count):
    audio_utils = pytest.importorskip("transformers.audio_utils")
    expected = audio_utils.mel_filter_bank(201, count, 0, 8000, 16_000, "slaney", "slaney")
    np.testing.assert_allclose(mel_filters(count), expected, atol=1e-7)


def test_with_a_clips_own_padding_the_graph_is_exact(weights, reference, examples, monkeypatch):
    (samples,) = read(examples / "synthetic-german.opus")
    frames, logits = reference(samples)
    session = start_session(priming_graph(weights, quantised=False))
    outputs = session.run(None, {"power": power_spectrum(samples, POSITIONS)})
    np.testing.assert_allclose(outputs[-1], frames, atol=0.01)

    monkeypatch.setattr("ulimi.frontends.whisper.padding.ROWS", POSITIONS)
    unmerged = np.tile(np.arange(POSITIONS), (weights.heads, 1))
    layers = [
        MergedRows(*outputs[2 * i : 2 * i + 2], unmerged) for i in range(weights.encoder_layers)
    ]
    encoder = Encoder(identifying_graph(weights, Padding(layers, frames), False))
    # The convolution sees nothing after the last live frame, which disturbs the frames near it.
    for tail, tolerance in ((8, 0.1), (600, 0.02)):
        monkeypatch.setattr("ulimi.frontends.whisper.encoder._TAIL", tail)
        found = encoder.encode(samples)
        assert np.abs(found["frames"] - frames[: len(found["frames"])]).mean() < tolerance / 10
        np.testing.assert_allclose(found["logits"], logits, atol=tolerance)


def test_a_deep_encoder_computes_all_its_padding(weights, reference, examples, monkeypatch):
    monkeypatch.setattr("ulimi.frontends.whisper.build._DEEPEST", weights.encoder_layers - 1)
    (samples,) = read(examples / "synthetic-german.opus")
    found, (frames, logits) = Encoder(build(weights, False)).encode(samples), reference(samples)
    np.testing.assert_allclose(found["frames"], frames[: -(-len(samples) // 320)], atol=0.01)
    np.testing.assert_allclose(found["logits"], logits, atol=0.01)


@pytest.mark.parametrize("quantised", [True, False])
def test_cached_padding_stays_close_on_real_speech(weights, reference, common_voice, quantised):
    encoder = load_encoder("tiny") if quantised else Encoder(build(weights, quantised))
    divergences = []
    for utterance in common_voice("dev", "de fr en es ru ja tr pl", 1):
        samples = listen(Excerpt(utterance.path)).windows[0]
        found, (frames, logits) = encoder.encode(samples), reference(samples)
        frames = frames[: len(found["frames"])]
        assert np.corrcoef(found["frames"].ravel(), frames.ravel())[0, 1] > 0.95
        expected = softmax(logits)
        divergences.append(expected @ np.log(expected / softmax(found["logits"])))
    assert np.mean(divergences) < 0.08


def test_merged_rows_stand_for_the_rows_that_are_left():
    keys, values = np.random.default_rng(0).standard_normal((2, 3, 200, 8), np.float32)
    rows = merge(keys, values)
    counts = rows.counts()[:, :, 0]
    np.testing.assert_array_equal(counts.sum(axis=2)[:, 0], np.arange(200, 0, -1))
    np.testing.assert_allclose(
        (counts[0, :, :, None] * rows.values).sum(1), values.sum(1), atol=1e-4
    )


def test_codes_are_current():
    assert {"he", "jv", "no"} <= set(token_languages("tiny"))
    assert not {"iw", "jw", "nb"} & set(token_languages("tiny"))


def run_ulimi(examples, **environment):
    command = [sys.executable, "-m", "ulimi", "identify", examples / "synthetic-english.opus"]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(
        [*command, "--model", "tiny"], env=environment, stdout=-1, stderr=-1, text=True
    )


def test_two_processes_build_once_from_given_files_and_later_runs_need_none(tmp_path, examples):
    (tmp_path / "whisper-tiny").symlink_to(locate("tiny"))
    offline = {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": tmp_path / "hub", "ULIMI_CACHE": tmp_path / "c"}
    _, message = run_ulimi(examples, **offline).communicate()
    assert "ULIMI_WEIGHTS" in message
    assert "Traceback" not in message

    both = [run_ulimi(examples, **offline, ULIMI_WEIGHTS=tmp_path) for _ in range(2)]
    outputs = [process.communicate() for process in both]
    assert all("English" in answer for answer, _ in outputs)
    assert sum("Preparing" in message for _, message in outputs) == 1
    assert "English" in run_ulimi(examples, **offline).communicate()[0]


def test_a_damaged_graph_is_built_again(examples):
    graph = ensure_graph("tiny")
    graph.write_bytes(graph.read_bytes()[:5000])
    assert "English" in run_ulimi(examples).communicate()[0]


def test_a_folder_of_weights_is_a_model(examples):
    assert (
        ulimi.identify(examples / "synthetic-english.opus", model=locate("tiny")).language == "en"
    )


def test_damaged_weights_are_named(tmp_path):
    for name in FILES[:2]:
        (tmp_path / name).write_bytes((locate("tiny") / name).read_bytes())
    (tmp_path / FILES[2]).write_bytes(b"half a download")
    with pytest.raises(ModelError, match=r"model\.safetensors: damaged"):
        ulimi.load(tmp_path)


def test_a_gpu_is_never_silently_replaced_by_the_cpu(monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(UsageError, match="onnxruntime-gpu"):
        ulimi.load(device="cuda")
