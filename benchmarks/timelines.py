"""The accuracy and speed of timelines and streams, on spliced recordings.

    python benchmarks/timelines.py SPEECH accuracy|steady|stream|speed [--model M] [--jobs N]
    python benchmarks/timelines.py SPEECH peer --peer PYTHON --converted DIR

PYTHON has faster-whisper, and DIR holds `base` as its converter writes it.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import wave
import zlib
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from speed import timed
from splices import JOINS, RATE, Splice, by_language, extent, pairs, read, splice
from tasks import ASTERISK, known36, table

import ulimi
from ulimi.corpus.utterance import Utterance
from ulimi.evaluation.timelines import Tally, compare
from ulimi.languages import code_of
from ulimi.parallel import count_cores
from ulimi.timeline.segmenter import join
from ulimi.timeline.stretches import Stretch

PEER = Path(__file__).with_name("faster_whisper_windows.py")


def prompts(language):
    """Half of one voice's spoken prompts of 1.5 s or more. The settings were chosen on the rest."""
    (voice,) = ASTERISK.glob(f"{language}_*_*")
    return [
        Utterance(path, language, voice.name)
        for path in sorted(voice.glob("*.wav"))
        if path.stat().st_size > 24_000
        and not re.search("beep|tone|monkey", path.name)
        and zlib.crc32(path.stem.encode()) % 2 == 0
    ]


def one_voice(how, count):
    random = np.random.default_rng(0)
    return [splice([prompts("en"), prompts("es")], how, random) for _ in range(count)]


def one_language(speech):
    """Recordings in a single language, by their source."""
    random, dev = np.random.default_rng(0), by_language(table(speech, "commonvoice/dev"))
    sources = {
        "Common Voice": dev.values(),
        "accented English": [table(speech, "accented/dev")],
        "Asterisk": map(prompts, ("en", "es", "fr", "it", "ru")),
    }
    for name, groups in sources.items():
        yield name, (splice([group], "whole", random, 130) for group in groups)


def segment(identifier, recording, languages=None):
    return ulimi.segment(recording.samples, RATE, model=identifier, languages=languages).stretches


def rival_of(recording):
    return "en,es" if recording.languages == ["en"] else f"en,{recording.languages[0]}"


def report(name, recordings, find):
    """The interval is from a bootstrap over recordings."""
    found = [find(one) for one in recordings]
    tallies = [compare(one.reference, own) for one, own in zip(recordings, found, strict=True)]
    wrong, speech = np.array([(one.confused + one.missed, one.speech) for one in tallies]).T
    draws = np.random.default_rng(0).integers(len(wrong), size=(1000, len(wrong)))
    low, high = np.quantile(wrong[draws].sum(axis=1) / speech[draws].sum(axis=1), [0.025, 0.975])
    total = sum(tallies, Tally()).to_json()
    stretches = [one for own in found for one in own]
    claimed = np.average([s.probability for s in stretches], weights=[s.seconds for s in stretches])
    print(
        f"{name:44}{speech.sum() / 60:4.0f} min  wrong {total['mislabelled_or_missed']:5.1%} "
        f"({low:.1%} to {high:.1%})  missed {total['missed']:.1%}  "
        f"boundary {total['median_boundary_error'] or np.inf:.2f} s  probability {claimed:.3f}",
        flush=True,
    )


def both_ways(name, recordings, identifier):
    report(f"{name}, no list", recordings, lambda one: segment(identifier, one))
    report(f"{name}, pair", recordings, lambda one: segment(identifier, one, one.languages))


def accuracy(args, identifier):
    for how in JOINS:
        recordings = list(pairs(table(args.speech, "commonvoice/dev"), how, rounds=2))
        both_ways(f"Common Voice, {how}", recordings, identifier)
    for how in JOINS:
        both_ways(f"one voice, {how}", one_voice(how, 8), identifier)


def steady(args, identifier):
    for name, recordings in one_language(args.speech):
        total = sum(
            (compare(one.reference, segment(identifier, one)) for one in recordings), Tally()
        )
        print(
            f"{name:18}{total.switches_found} false switches in {total.speech / 60:.0f} min, "
            f"{total.confused / total.speech:.1%} mislabelled",
            flush=True,
        )


def events(identifier, recording, languages):
    live = ulimi.Stream(identifier, RATE, languages)
    for start in range(0, len(recording.samples), RATE // 4):
        yield from live.feed(recording.samples[start : start + RATE // 4])
    yield from live.close()


def first_decisions(name, utterances, identifier, candidates):
    """A clip that ends with no decision gets the best guess then, and no decision is wrong."""
    waits, right = [], []
    for utterance in utterances:
        samples = read(utterance.excerpt).astype(np.float32)
        event = next(events(identifier, Splice(samples, []), candidates(utterance)), None)
        waits.append(event.time - extent(samples)[0] / RATE if event else np.inf)
        right.append(bool(event) and event.language == utterance.language)
    median, late = np.quantile(waits, [0.5, 0.9], method="nearest")
    print(f"{name}: {len(waits)} clips, {median:.2f} s (90 %: {late:.2f} s), {np.mean(right):.1%}")


def stream(args, identifier):
    dev, random = table(args.speech, "commonvoice/dev"), np.random.default_rng(0)
    labels = set(by_language(dev))

    def pair(utterance):
        return [utterance.language, str(random.choice(sorted(labels - {utterance.language})))]

    first_decisions("first decision, pair", dev, identifier, pair)
    first_decisions("first decision, no list", dev[::4], identifier, lambda _: None)
    voice = prompts("en") + prompts("es")
    first_decisions("first decision, one voice", voice, identifier, lambda _: "en,es")
    recordings = list(pairs(dev, "pause"))
    for name in ("pair", "no list"):
        delays = []
        for one in recordings:
            found = list(events(identifier, one, one.languages if name == "pair" else None))
            for turn in one.reference[1:]:
                own = (e.time - turn.start for e in found if e.language == turn.language)
                delays.append(next((d for d in own if 0 < d < turn.seconds + 1), np.nan))
        share, delay = np.isfinite(delays).mean(), np.nanmedian(delays)
        print(f"switches, {name}: {share:.1%} of {len(delays)} found, after {delay:.1f} s")
    count, seconds = {"pair": 0, "no list": 0}, 0
    for group in list(by_language(dev).values())[::2]:
        one = splice([group], "whole", random, 130)
        seconds += sum(turn.seconds for turn in one.reference)
        for name, languages in (("pair", rival_of(one)), ("no list", None)):
            _, *later = events(identifier, one, languages)
            count[name] += sum(event.language not in one.languages for event in later)
    print(f"switches to a wrong language in {seconds / 60:.0f} min of one language: {count}")


def watched(command):
    """A command's seconds, and the peak megabytes of it and its workers together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{command[:4]} failed")
    return time.perf_counter() - start, peak / 2**20


def speed(args, _):
    """Whole commands, start-up included, on a WAV file with a switch every few seconds."""
    dev = by_language(table(args.speech, "commonvoice/dev"))
    minute = np.resize(
        splice([dev["de"], dev["es"]], "pause", np.random.default_rng(0)).samples, 60 * RATE
    )
    jobs = ["--jobs", str(count_cores(args.jobs))]
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (6, 60):
            with wave.open(path := f"{folder}/{minutes}.wav", "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                for _ in range(minutes):
                    file.writeframes((minute.clip(-1, 1) * 32767).astype(np.int16).tobytes())
            command = [sys.executable, "-m", "ulimi", "segment", "--model", args.model, *jobs, path]
            seconds, megabytes = watched(command)
            print(f"{minutes} min: {60 * minutes / seconds:.0f} × real time, {megabytes:.0f} MB")


def peer(args, identifier):
    """The peer names each second by the window around it, so it never misses speech."""
    dev = list(islice(pairs(known36(args.speech), "pause"), 4))
    for name, recordings in (("Common Voice", dev), ("one voice", one_voice("pause", 2))):
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{index}.npy" for index in range(len(recordings))]
            for path, one in zip(paths, recordings, strict=True):
                np.save(path, one.samples)
            threads = str(count_cores(args.jobs))
            _, _, output = timed([args.peer, PEER, args.converted / "base", threads, *paths])
        windows = dict(zip(recordings, map(json.loads, output.splitlines()), strict=True))
        both_ways(f"Ulimi, {name}", recordings, identifier)
        for way in ("no list", "pair", "its two commonest"):
            report(
                f"faster-whisper, {name}, {way}",
                recordings,
                lambda one, way=way, windows=windows: slide(windows[one], one, way),
            )


def slide(windows, recording, way):
    windows = [{code_of(code): chance for code, chance in one.items()} for one in windows]
    commonest = sorted(windows[0], key=lambda code: -sum(one[code] for one in windows))
    among = {"no list": commonest, "pair": recording.languages}.get(way, commonest[:2])
    return join([Stretch(at, at + 1, max(among, key=one.get)) for at, one in enumerate(windows)], 0)


def main():
    parts = {part.__name__: part for part in (accuracy, steady, stream, speed, peer)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", default="base")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--peer")
    parser.add_argument("--converted", type=Path)
    args = parser.parse_args()
    parts[args.part](args, ulimi.load(args.model, jobs=args.jobs))


if __name__ == "__main__":
    main()
