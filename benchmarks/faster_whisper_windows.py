"""faster-whisper's language probabilities over sliding windows. Runs in an environment of its own.

python faster_whisper_windows.py CONVERTED_MODEL THREADS SAMPLES.npy...

For each file it prints a JSON list: for each second, the probabilities of the 3 s around it.
"""

import json
import sys

import numpy as np
from faster_whisper import WhisperModel

RATE = 16_000

folder, threads, *paths = sys.argv[1:]
model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=int(threads))
for samples in map(np.load, paths):
    windows = (samples[max(0, at - RATE) : at + 2 * RATE] for at in range(0, len(samples), RATE))
    print(json.dumps([dict(model.detect_language(window)[2]) for window in windows]), flush=True)
