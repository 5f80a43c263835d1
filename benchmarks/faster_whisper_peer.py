"""faster-whisper's `detect_language` on some files. Runs in an environment of its own.

python faster_whisper_peer.py CONVERTED_MODEL THREADS FILE...
"""

import json
import sys
import time

from faster_whisper import WhisperModel, decode_audio

folder, threads, *paths = sys.argv[1:]
model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=int(threads))
start = time.perf_counter()
languages = [model.detect_language(decode_audio(path))[0] for path in paths]
print(json.dumps({"seconds": time.perf_counter() - start, "languages": languages}))
