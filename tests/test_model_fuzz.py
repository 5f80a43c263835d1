import hashlib
import json
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
from fuzzing import damaged, damaged_json, fuzz, strictly
from hypothesis import given
from hypothesis import strategies as st

import ulimi
from ulimi.corpus.utterance import Utterance
from ulimi.errors import ModelError, UlimiError
from ulimi.frontends.recording import Listening, Recording
from ulimi.frontends.whisper.frontend import WhisperFrontEnd
from ulimi.identifier import Identifier
from ulimi.model import Model
from ulimi.scoring.fusion import Fusion
from ulimi.systems.discriminant import Discriminant
from ulimi.systems.embedding import EmbeddingSystem, embed
from ulimi.systems.whisper import WhisperSystem

pytestmark = strictly

KINDS = ["built-in", "whisper and embedding", "n-grams"]


class Sample:
    """A saved model, and a recording that it can identify."""

    def __init__(self, identifier, recording, folder):
        identifier.save(folder)
        self.folder, self._recording = folder, recording
        self.manifest = json.loads((folder / "model.json").read_text())
        self.content = (folder / self.manifest["arrays"]).read_bytes()

    def load(self, manifest):
        (self.folder / "model.json").write_bytes(manifest)
        return ulimi.load(self.folder)

    def load_arrays(self, content):
        """With a true checksum, so that the damage is read."""
        path = self.folder / f"arrays-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
        path.write_bytes(content)
        try:
            return self.load(json.dumps(self.manifest | {"arrays": path.name}).encode())
        finally:
            if content != self.content:
                path.unlink()

    def use(self, identifier):
        result, _ = identifier.decide("a", self._recording.clips(identifier.model.frontends))
        json.dumps(result.to_json(), allow_nan=False)
        return result


@pytest.fixture(scope="module")
def samples(tmp_path_factory, examples):
    folder, random = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    texts = []
    for number in range(20):
        (path := folder / f"{number}.tok").write_text(" ".join(random.choice([*"abc"], 30)))
        texts.append(Utterance(path, "xy"[number % 2], speaker=str(number)))
    counted = ulimi.train(texts, systems=["word-svm", "prlm"], jobs=1)

    speech = Recording(Utterance(examples / "synthetic-german.opus", "de").excerpt, Listening())
    frontend, languages = WhisperFrontEnd(), ("de", "en")
    (vector,) = embed(speech.clips([frontend]), frontend)
    back_end = Discriminant(0 * vector, random.normal(0, 0.01, (2, len(vector))))
    systems = (
        WhisperSystem(frontend).among(languages),
        EmbeddingSystem(frontend, languages=languages, own=back_end, among=back_end),
    )
    fused = Model(systems, Fusion(*np.ones((4, 2))), None, counted.model.provenance)
    pairs = [
        (ulimi.load(), speech),
        (Identifier.of(fused), speech),
        (counted, Recording(texts[0].excerpt, Listening())),
    ]
    return {kind: Sample(*pair, folder / kind) for kind, pair in zip(KINDS, pairs, strict=True)}


@pytest.mark.parametrize("kind", KINDS)
def test_the_samples_are_valid(samples, kind):
    assert samples[kind].use(samples[kind].load_arrays(samples[kind].content)).ranking


@pytest.mark.parametrize("kind", KINDS)
@fuzz(80)
@given(st.data())
def test_a_damaged_manifest_answers_or_raises_ulimis_own_error(samples, kind, data):
    sample = samples[kind]
    ways = damaged_json(sample.manifest).map(lambda value: json.dumps(value).encode())
    with suppress(UlimiError):
        sample.use(sample.load(data.draw(ways | damaged(json.dumps(sample.manifest).encode()))))


@pytest.mark.parametrize("kind", KINDS)
@fuzz(40)
@given(st.data())
def test_damaged_arrays_load_or_raise_a_model_error(samples, kind, data):
    sample = samples[kind]
    arrays = safetensors.numpy.load(sample.content)
    name = data.draw(st.sampled_from(sorted(arrays)))
    old = arrays.pop(name)
    wrong = [
        old[:0],
        old[1:],
        old[None],
        np.zeros(()),
        old.astype(bool),
        np.full(old.shape, np.nan),
    ]
    choice = data.draw(st.sampled_from(range(len(wrong) + 2)))
    if choice < len(wrong):
        arrays[name] = np.array(wrong[choice], order="C")
    content = safetensors.numpy.save(arrays)
    if choice > len(wrong):
        content = data.draw(damaged(sample.content[:300])) + sample.content[300:]
    with suppress(ModelError):
        sample.load_arrays(content)


def test_another_encoder_than_the_model_was_fitted_on_is_named(samples):
    sample = samples["whisper and embedding"]
    manifest = json.dumps(sample.manifest).replace('"base"', '"tiny"')
    with pytest.raises(ModelError, match="another encoder"):
        sample.use(sample.load(manifest.encode()))
