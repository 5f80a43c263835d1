"""Phone error rate and speed beside Kaldi on `accented`, in one run.

    python benchmarks/hmm_kaldi.py SPEECH [--jobs N]

Both start from the same WAV files, lexicon and phone bigram, and Kaldi is asked for as many states
and Gaussians as Ulimi chose. Ulimi's times are of whole processes with an empty cache. Kaldi's
weights are the best on the test set, as its scoring script reports them; Ulimi tunes its own on
training speakers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from hmm_kaldi_peer import Kaldi
from safetensors.numpy import load_file, save_file
from tasks import table

from ulimi.audio.decode import open_audio
from ulimi.frontends.frames import Cepstra
from ulimi.frontends.gather import gather
from ulimi.hmm.accuracy import error_rate
from ulimi.hmm.lexicons import read_lexicon
from ulimi.hmm.recognizer import Recognizer
from ulimi.hmm.units import units_of
from ulimi.parallel import count_cores, ordered_map
from ulimi.systems.hmm import HmmSystem


def as_wav(speech, split, folder):
    rows = table(speech, f"accented/{split}")
    return [replace(u, path=folder / f"{u.path.stem}.wav") for u in rows]


def train(speech, folder, jobs, count=None):
    options = {"features": "mfcc", "order": "2", "lexicon": str(speech / "accented/lexicon.txt")}
    system = HmmSystem.configure(options).with_jobs(jobs)
    heard = gather(as_wav(speech, "train", folder)[:count], system.frontends, jobs=jobs)
    fitted = system.fit([clip for one in heard for clip in one.clips])
    save_file(fitted.recognizer.to_arrays(), folder / "model")


def decode(speech, folder, jobs):
    decoder = Recognizer.from_arrays(load_file(folder / "model")).decoder

    def phones(heard):
        found = (decoder.decode(clip.evidence[Cepstra()]["frames"]) for clip in heard.clips)
        return [token.text for one in found if one for token in one.spoken]

    heard = list(gather(as_wav(speech, "dev", folder), [Cepstra()], whole=False, jobs=jobs))
    (folder / "found").write_text(json.dumps(list(ordered_map(phones, heard, jobs))))


def seconds(work, *arguments):
    """On the clock, and of processor time in the programs that it runs."""

    def now():
        times = os.times()
        return np.array([times.elapsed, times.children_user + times.children_system])

    start = now()
    work(*arguments)
    return now() - start


def report(what, taken, ours=None):
    ratios = "" if ours is None else " ({:.1f} × and {:.1f} × Ulimi's)".format(*taken / ours)
    print(f"  {what}: {taken[0]:.1f} s, {taken[1]:.1f} s of processor time{ratios}", flush=True)


def compare(speech, folder, jobs):
    from scipy.io import wavfile

    lexicon = read_lexicon(speech / "accented/lexicon.txt")
    for u in table(speech, "accented/train") + table(speech, "accented/dev"):
        with open_audio(u.excerpt) as audio:
            samples = 32767 * audio.read(0, audio.duration)[0].clip(-1, 1)
        wavfile.write(folder / f"{u.path.stem}.wav", 16000, samples.astype("int16"))
    training, test = (as_wav(speech, split, folder) for split in ("train", "dev"))
    words = {u: [word.units for word in units_of(u.text, lexicon)] for u in training + test}
    references = [sum(words[u], ()) for u in test]

    os.environ["ULIMI_CACHE"] = str(folder / "warm-up")
    train(speech, folder, jobs, 60)  # Numba compiles once after installing, as Kaldi was compiled
    os.environ["ULIMI_CACHE"] = str(folder / "cache")
    ours = [sys.executable, __file__, speech, f"--jobs={jobs}", f"--folder={folder}", "--step"]
    trained, decoded = (seconds(subprocess.check_call, [*ours, s]) for s in ("train", "decode"))
    recognizer = Recognizer.from_arrays(load_file(folder / "model"))
    size = len(recognizer.hmms.mixtures), len(recognizer.hmms.mixtures.weights)
    errors = error_rate(zip(references, json.loads((folder / "found").read_text()), strict=True))
    print(f"Ulimi: {errors:.2%} errors, {size} states and Gaussians")
    report("training", trained)
    report("decoding", decoded)

    ngrams = recognizer.vocabularies[0].ngrams
    kaldi = Kaldi(folder, ngrams.words, jobs)
    their_training = seconds(kaldi.train, {u: words[u] for u in training}, *size)
    graph = seconds(kaldi.make_graph, ngrams)
    lattices = graph + seconds(kaldi.decode, test)
    best_only = graph + seconds(kaldi.decode_without_lattices, test)
    scored = {}
    for weights in product(range(7, 18), (0.0, 0.5, 1.0)):
        found = kaldi.best_paths(*weights)
        scored[weights] = error_rate(zip(references, (found[u] for u in test), strict=True))
    best = min(scored, key=scored.get)
    print(f"Kaldi: {scored[best]:.2%} errors at {best}, {kaldi.size()} states and Gaussians")
    report("training", their_training, trained)
    report("decoding", lattices, decoded)
    report("decoding without lattices", best_only, decoded)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--jobs", type=int, default=count_cores())
    parser.add_argument("--step", choices=["train", "decode"], help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.step:
        {"train": train, "decode": decode}[given.step](given.speech, given.folder, given.jobs)
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(given.speech, Path(folder), given.jobs)


if __name__ == "__main__":
    main()
