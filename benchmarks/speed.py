"""Identification speed beside faster-whisper, from file to answer, in one run.

    python benchmarks/speed.py SPEECH --peer PYTHON --converted DIR [--model base] [--every 1]

PYTHON has faster-whisper, and DIR holds `tiny`, `base` and `small` as its converter writes them.
Ulimi is timed as a whole command, start-up included. The peer's start-up is left out.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from tasks import known36

import ulimi
from ulimi.audio.decode import open_audio, to_frame
from ulimi.languages import code_of
from ulimi.parallel import count_cores

PEER = Path(__file__).with_name("faster_whisper_peer.py")


def timed(command):
    """A command's seconds, peak megabytes and output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[:4]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def median(command, runs=3):
    results = [timed(command) for _ in range(runs)]
    return statistics.median(seconds for seconds, _, _ in results), results[-1][1]


def throughput(ours, theirs, utterances, model):
    paths = [str(u.path) for u in utterances]
    peer = json.loads(timed([*theirs, *paths])[2])
    seconds, _, output = timed([*ours, *paths])
    start = time.perf_counter()
    one_by_one = [ulimi.identify(path, model=model).language for path in paths]
    rows = {
        "faster-whisper": (peer["seconds"], [code_of(code) for code in peer["languages"]]),
        "ulimi identify": (seconds, [json.loads(line)["language"] for line in output.splitlines()]),
        "ulimi.identify, one by one": (time.perf_counter() - start, one_by_one),
    }
    print(f"  {len(paths)} clips of known36:")
    for name, (seconds, languages) in rows.items():
        right = np.mean(
            [u.language == found for u, found in zip(utterances, languages, strict=True)]
        )
        speed = f"{len(paths) / seconds:6.2f} clips/s {peer['seconds'] / seconds:5.1f} ×"
        print(f"  {name:28}{speed}{right:8.1%}", flush=True)


def splice(path, utterances, seconds, codec):
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, rate=16_000, layout="mono")
        clips = []
        for utterance in utterances:
            with open_audio(utterance.excerpt) as audio:
                clips.append(audio.read(0, audio.duration)[0])
        minute = np.resize(np.concatenate(clips), 60 * 16_000)
        for _ in range(seconds // 60):
            output.mux(stream.encode(to_frame(minute, 16_000)))
        output.mux(stream.encode())


def long_files(ours, utterances):
    german = [u for u in utterances if u.language == "de"]
    with tempfile.TemporaryDirectory() as folder:
        for suffix, codec in (("wav", "pcm_s16le"), ("mp3", "libmp3lame")):
            found = []
            for seconds in (60, 3600):
                splice(path := Path(folder, f"{seconds}.{suffix}"), german, seconds, codec)
                found.append(median([*ours, path]))
            (minute, _), (hour, megabytes) = found
            print(f"  {suffix}: a minute {minute:.2f} s, an hour {hour:.2f} s, {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--peer", required=True)
    parser.add_argument("--converted", type=Path, required=True)
    parser.add_argument("--model", default="base")
    parser.add_argument("--every", type=int, default=1, help="use every nth clip")
    parser.add_argument("--long", action="store_true", help="also time a minute and an hour")
    args = parser.parse_args()

    utterances = known36(args.speech)
    ours = [sys.executable, "-m", "ulimi", "identify", "--model", args.model, "--format", "jsonl"]
    theirs = [args.peer, PEER, args.converted / args.model, str(count_cores())]
    timed([*ours, utterances[0].path])  # builds the graph, as converting did for the peer
    print(args.model)
    (peer, _), (own, _) = (median([*command, utterances[0].path]) for command in (theirs, ours))
    print(f"  a new process, one clip: faster-whisper {peer:.2f} s, Ulimi {own:.2f} s")
    if args.long:
        long_files(ours, utterances)
    # Last, because a child's peak memory starts from this process's.
    throughput(ours, theirs, utterances[:: args.every], args.model)


if __name__ == "__main__":
    main()
