"""Archives: throughput by jobs, memory by number of files, random kills, and a cluster's costs.

    python benchmarks/scale.py SPEECH [jobs] [memory] [kills] [cluster] [cost] [--every 1]

Everything is run as a whole command, start-up included. Linux or macOS.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import av
import psutil
from speed import splice
from tasks import known36, table

import ulimi
from ulimi.audio.decode import open_audio, to_frame
from ulimi.folder import fingerprint
from ulimi.frontends.whisper.store import ensure_graph

ULIMI = [sys.executable, "-m", "ulimi"]
KILLS = 20


class Usage(NamedTuple):
    seconds: float
    cpu: float
    output: bytes


def run(*arguments, watch=lambda process: None):
    """A command's time, the processor time of it and its workers, and its output."""
    before, start = os.times(), time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([*ULIMI, *map(str, arguments)], stdout=output, stderr=-3)
        watch(process)
        if process.wait():
            raise SystemExit(f"ulimi {arguments[0]} failed")
        seconds, after = time.perf_counter() - start, os.times()
        output.seek(0)
        return Usage(seconds, sum(after[2:4]) - sum(before[2:4]), output.read())


def listed(folder, paths):
    (listing := folder / "list.txt").write_text("".join(f"{path}\n" for path in paths))
    return ["--list", listing, "--format", "jsonl"]


def jobs(args, folder):
    paths = [u.path for u in known36(args.speech)[:: args.every]]
    one, two = (run("identify", *listed(folder, paths), "--jobs", count) for count in (1, 2))
    for count, usage in enumerate((one, two), 1):
        print(f"--jobs {count}: {len(paths) / usage.seconds:.1f} clips/s, {usage.cpu:.1f} CPU s")
    print(
        f"{len(paths)} clips, {one.seconds / two.seconds:.2f} ×, same: {one.output == two.output}"
    )


def short_clips(args, folder, count, speech=100):
    """A tree of links to 0.6 s from the middle of 100 clips, all but `speech` of them silenced."""
    (clips := folder / "clips").mkdir(exist_ok=True)
    for index, utterance in enumerate(known36(args.speech)[::7][:100]):
        with open_audio(utterance.excerpt) as audio:
            samples = audio.read(audio.duration / 2 - 0.3, audio.duration / 2 + 0.3)[0]
        with av.open(str(clips / f"{index}.wav"), "w") as file:
            stream = file.add_stream("pcm_s16le", rate=16_000, layout="mono")
            file.mux(stream.encode(to_frame(samples * (index < speech), 16_000)) + stream.encode())
    for index in range(count):
        (branch := folder / f"archive{count}/{index // 500}").mkdir(parents=True, exist_ok=True)
        (branch / f"{index}.wav").symlink_to(clips / f"{index % 100}.wav")
    return folder / f"archive{count}"


def memory(args, folder):
    def watch(process):
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE:
                workers = sum(child.memory_info().rss for child in process.children())
                samples.append((process.memory_info().rss, workers))
                time.sleep(0.2)

    for count in args.files:
        samples, out = [], folder / f"{count}.jsonl"
        archive = short_clips(args, folder, count, args.percent)
        run("identify", archive, "--model", "tiny", "--jobs", args.jobs, "--out", out, watch=watch)
        own, workers = (max(column) / 1e6 for column in zip(*samples, strict=True))
        with out.open() as lines:
            heard = [bool(json.loads(line)["ranking"]) for line in lines]
        print(f"{len(heard)} lines, {sum(heard)} with speech: {own:.0f} MB + {workers:.0f} MB")


def killed(arguments, seconds):
    """Whether the command was still running when its time came."""
    process = subprocess.Popen([*ULIMI, *map(str, arguments)], stdout=-3, stderr=-3)
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    process.kill()
    if process.wait() > 0:
        raise SystemExit(f"ulimi {arguments[0]} failed")
    return process.returncode < 0


def kills(args, folder):
    chance, tiny = random.Random(0), ["--model", "tiny", "--jobs", args.jobs]
    identify = ["identify", short_clips(args, folder, 1500), *tiny, "--format", "jsonl"]
    whole, out = run(*identify), folder / "out.jsonl"
    sizes = []
    for _ in range(KILLS):
        if killed([*identify, "--out", out], chance.uniform(0, 0.1 * whole.seconds)):
            sizes.append(out.stat().st_size if out.exists() else 0)
    run(*identify, "--out", out)
    same = out.read_bytes() == whole.output
    print(f"identify: {len(sizes)} kills at {len(set(sizes))} lengths of the file, same: {same}")

    rows = table(args.speech, "commonvoice/train")
    rows = [u for code in ("de", "es", "rw") for u in [u for u in rows if u.language == code][:6]]
    text = "".join(f"{u.path.resolve()}\t{u.language}\n" for u in rows)
    (corpus := folder / "corpus.tsv").write_text(f"path\tlanguage\n{text}")
    graphs, train = ensure_graph("tiny").parent, ["train", corpus, *tiny, "--overwrite", "--out"]

    def new_cache(name):
        (cache := folder / f"cache-{name}").mkdir()
        (cache / "graphs").symlink_to(graphs)
        os.environ["ULIMI_CACHE"] = str(cache)

    new_cache("whole")
    seconds, expected = run(*train, folder / "whole").seconds, fingerprint_of(folder / "whole")
    count = attempt = whole_or_none = same = 0
    while count < KILLS:
        new_cache(attempt := attempt + 1)
        if killed([*train, model := folder / f"model{attempt}"], chance.uniform(0, seconds)):
            count += 1
            whole_or_none += not model.exists() or fingerprint_of(model) == expected
            run(*train, model)
            same += fingerprint_of(model) == expected
    os.environ["ULIMI_CACHE"] = str(graphs.parent)
    print(
        f"train: {count} kills, {whole_or_none} left a whole model or none, {same} ended the same"
    )


def fingerprint_of(folder):
    return fingerprint(ulimi.load(folder).model)


def cluster(args, folder):
    from distributed import Client

    def start(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *options]
        process = psutil.Popen([*command, "--scheduler-file", "dask.json"], cwd=folder, stderr=-3)
        stack.callback(process.wait)  # or its time would count towards a later command
        stack.callback(process.terminate)
        return process

    paths = [u.path for u in known36(args.speech)[:: args.every]]
    identify = ["identify", *listed(folder, paths)]
    with ExitStack() as stack:
        scheduler = start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1")
        with Client(scheduler_file=folder / "dask.json") as client:
            client.wait_for_workers(2)
            address = client.scheduler.address
        remote = run(*identify, "--scheduler", address)
        silence = ["identify", short_clips(args, folder, 10_000, 0), "--format", "jsonl"]
        before = sum(scheduler.cpu_times()[:2])
        command = run(*silence, "--scheduler", address).cpu
        scheduling = sum(scheduler.cpu_times()[:2]) - before
    local = run(*identify, "--jobs", args.jobs)
    print(f"{len(paths)} clips, same as a local run: {remote.output == local.output}")
    print(f"  {remote.seconds:.1f} s on two Dask workers, {local.seconds:.1f} s locally")
    print(
        f"10,000 silent files: {command:.1f} CPU s in the command, {scheduling:.1f} in scheduling"
    )


def cost(args, folder):
    clips = known36(args.speech)[:: args.every]
    kinds = {"clips": ([u.path for u in clips], sum(float(u.columns["duration"]) for u in clips))}
    german = [u for u in known36(args.speech) if u.language == "de"]
    for name, seconds in (("5 minutes", 300), ("an hour", 3600)):
        splice(path := folder / f"{seconds}.wav", german, seconds, "pcm_s16le")
        kinds[name] = ([path] * 6, 6 * seconds)
    runs = [("identify", name, *kind) for name, kind in kinds.items()]
    for command, name, paths, audio in [*runs, ("segment", "5 minutes", [folder / "300.wav"], 300)]:
        start_up = run(command, clips[0].path, "--jobs", 1).cpu
        cpu = run(command, *listed(folder, [clips[0].path, *paths]), "--jobs", 1).cpu - start_up
        print(f"{command}, {name}: {1e6 * cpu / audio:,.0f} core-hours for a million hours")


def main():
    parts = {part.__name__: part for part in (jobs, memory, kills, cluster, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--every", type=int, default=1, help="use every nth clip")
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--percent", type=int, default=100, help="of those files, with speech")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    for size in ("tiny", "base"):
        ensure_graph(size)
    for name in args.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args, Path(folder))


if __name__ == "__main__":
    main()
