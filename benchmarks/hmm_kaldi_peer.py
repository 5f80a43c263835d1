"""Kaldi's binaries, driven with the steps and defaults of its standard recipes.

These are `prepare_lang` (as for TIMIT, without word positions), `train_mono`, `align_si`,
`train_deltas`, `mkgraph` and `decode`. The binaries must be on the PATH.
"""

import math
import subprocess
from pathlib import Path

SCALES = "--transition-scale=1.0 --acoustic-scale=0.1 --self-loop-scale=0.1"
MONO_REALIGNMENTS = {*range(1, 11), 12, 14, 16, 18, 20, 23, 26, 29, 32, 35, 38}
FEATURES = (
    "'ark,s,cs:apply-cmvn --utt2spk=ark:{0}.JOB.utt2spk ark:{0}.JOB.cmvn ark:{0}.JOB.mfcc ark:- "
    "| add-deltas ark:- ark:- |'"
)
TRAIN, TEST = FEATURES.format("train"), FEATURES.format("test")


class Kaldi:
    def __init__(self, folder, phones, jobs):
        self.folder, self.jobs = Path(folder), jobs
        self.phones = {phone: number for number, phone in enumerate(phones, 2)}  # 1 is silence

    def run(self, command):
        """A command that names JOB runs once for each job, side by side."""
        jobs = range(self.jobs if "JOB" in command else 1)
        with (self.folder / "log").open("a") as log:
            running = [
                subprocess.Popen(
                    ["bash", "-eo", "pipefail", "-c", command.replace("JOB", str(job))],
                    cwd=self.folder,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
                for job in jobs
            ]
            output = "".join(process.communicate()[0] for process in running)
        if any(process.returncode for process in running):
            raise SystemExit(f"{command} failed:\n{(self.folder / 'log').read_text()[-2000:]}")
        return output

    def write(self, name, lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def features(self, name, utterances):
        """MFCCs, normalised by speaker. Gives each utterance's key."""
        keys = {u: f"{u.speaker}-{number:06}" for number, u in enumerate(utterances)}
        speakers = sorted({u.speaker for u in utterances})
        for job in range(self.jobs):
            own = sorted(
                (keys[u], u) for u in utterances if u.speaker in speakers[job :: self.jobs]
            )
            self.write(f"{name}.{job}.scp", (f"{key} {u.path}" for key, u in own))
            self.write(f"{name}.{job}.utt2spk", (f"{key} {u.speaker}" for key, u in own))
            self.write(
                f"{name}.{job}.spk2utt",
                (
                    " ".join([speaker, *(key for key, u in own if u.speaker == speaker)])
                    for speaker in speakers[job :: self.jobs]
                ),
            )
        part = f"{name}.JOB"
        self.run(
            f"compute-mfcc-feats --use-energy=false scp:{part}.scp ark:- "
            f"| copy-feats --compress=true ark:- ark:{part}.mfcc; "
            f"compute-cmvn-stats --spk2utt=ark:{part}.spk2utt ark:{part}.mfcc ark:{part}.cmvn"
        )
        return keys

    def train(self, transcripts, leaves, gaussians):
        """`transcripts` has each utterance's words, each as its phones."""
        keys = self.features("train", list(transcripts))
        words = {
            w: n for n, w in enumerate(sorted({w for t in transcripts.values() for w in t}), 1)
        }
        texts = {keys[u]: " ".join(str(words[w]) for w in t) for u, t in transcripts.items()}
        for job in range(self.jobs):
            own = (self.folder / f"train.{job}.utt2spk").read_text().split()[::2]
            self.write(f"text.{job}", (f"{key} {texts[key]}" for key in own))
        self._lexicon("L.fst", words)
        self._topology()

        sample = TRAIN.replace("JOB", "0").replace("|'", "| subset-feats --n=10 ark:- ark:- |'")
        self.run(f"gmm-init-mono --shared-phones=sets --train-feats={sample} topo 39 mdl tree")
        self._compile()
        self.run(f"align-equal-compiled 'ark:gunzip -c fsts.JOB|' {TRAIN} 'ark:|gzip -c >ali.JOB'")
        self._estimate(self.size()[1], "--min-gaussian-occupancy=3")
        self._iterate(40, 30, 1000, MONO_REALIGNMENTS, first_beam=6)
        self._align(10)

        self.run(f"acc-tree-stats --ci-phones=1 mdl {TRAIN} 'ark:gunzip -c ali.JOB|' JOB.treeacc")
        self.write("extra", ["1", " ".join(map(str, self.phones.values()))])
        self.write("roots", (f"shared split {n}" for n in [1, *self.phones.values()]))
        self.run(
            "sum-tree-stats treeacc *.treeacc; cluster-phones treeacc sets questions; "
            "cat extra >> questions; compile-questions topo questions qst; mv mdl mono; "
            f"build-tree --max-leaves={leaves} --cluster-thresh=-1 treeacc roots qst topo tree; "
            "gmm-init-model --write-occs=occs tree treeacc topo mdl; "
            f"gmm-mixup --mix-up={leaves} mdl occs mdl"
        )
        self.run(
            "mv ali.JOB old.JOB; "
            "convert-ali mono mdl tree 'ark:gunzip -c old.JOB|' 'ark:|gzip -c >ali.JOB'"
        )
        self._compile()
        self._iterate(35, 25, gaussians, {10, 20, 30}, start=leaves)

    def size(self):
        """The numbers of tied states and of Gaussians."""
        facts = dict(line.rsplit(" ", 1) for line in self.run("gmm-info mdl").splitlines())
        return int(facts["number of pdfs"]), int(facts["number of gaussians"])

    def make_graph(self, ngrams):
        """HCLG for a language model over phones, which is written out without back-off."""
        self._lexicon("loop.fst", {(phone,): number for phone, number in self.phones.items()})
        lines = []
        for state in sorted(range(len(ngrams.finals)), key=lambda state: state != ngrams.start):
            for label, phone in enumerate(ngrams.words):
                (weight, target), number = ngrams.step(state, label), self.phones[phone]
                lines.append(f"{state} {target} {number} {number} {-weight}")
            lines.append(f"{state} {-ngrams.finals[state]}")
        self.write("G.txt", lines)
        self.write("disambig", [len(self.phones) + 2])
        self.run(
            "fstcompile G.txt | fstarcsort > G.fst; fsttablecompose loop.fst G.fst "
            "| fstdeterminizestar --use-log=true | fstminimizeencoded | fstpushspecial "
            "| fstcomposecontext --read-disambig-syms=disambig ilabels | fstarcsort > CLG.fst; "
            "make-h-transducer --disambig-syms-out=tids --transition-scale=1.0 ilabels tree mdl "
            "> H.fst; fsttablecompose H.fst CLG.fst | fstdeterminizestar --use-log=true "
            "| fstrmsymbols tids | fstrmepslocal | fstminimizeencoded "
            "| add-self-loops --self-loop-scale=0.1 --reorder=true mdl "
            "| fstconvert --fst_type=const > HCLG.fst"
        )

    def decode(self, utterances):
        self.keys = self.features("test", utterances)
        self.run(
            "gmm-latgen-faster --max-active=7000 --beam=13.0 --lattice-beam=6.0 "
            f"--acoustic-scale=0.083333 --allow-partial=true mdl HCLG.fst {TEST} "
            "'ark:|gzip -c > lat.JOB'"
        )

    def decode_without_lattices(self, utterances):
        """The same search with only the best path kept, which no recipe does."""
        self.features("test", utterances)
        self.run(
            "gmm-decode-faster --max-active=7000 --beam=13.0 --acoustic-scale=0.083333 "
            f"mdl HCLG.fst {TEST} ark:best.JOB"
        )

    def best_paths(self, weight, penalty):
        """Each decoded utterance's phones, with this language model weight and penalty."""
        text = self.run(
            f"lattice-scale --inv-acoustic-scale={weight} 'ark:gunzip -c lat.JOB|' ark:- "
            f"| lattice-add-penalty --word-ins-penalty={penalty} ark:- ark:- "
            "| lattice-best-path ark:- ark,t:-"
        )
        names = {str(number): phone for phone, number in self.phones.items()}
        found = {key: [names[n] for n in rest] for key, *rest in map(str.split, text.splitlines())}
        return {utterance: found.get(key, []) for utterance, key in self.keys.items()}

    def _lexicon(self, name, words):
        """Silence has a chance of one half at the start and after each word."""
        half, state = math.log(2), 3
        lines = [f"0 1 0 0 {half}", f"0 2 0 0 {half}", "2 1 1 0"]
        for phones, word in words.items():
            source = 1
            for phone in phones[:-1]:
                lines.append(f"{source} {state} {self.phones[phone]} {word}")
                source, state, word = state, state + 1, 0
            lines += [f"{source} {end} {self.phones[phones[-1]]} {word} {half}" for end in (1, 2)]
        self.write("L.txt", [*lines, "1"])
        self.run(f"fstcompile L.txt | fstarcsort --sort_type=olabel > {name}")

    def _topology(self):
        def entry(phones, arcs):
            states = [
                f"<State> {n} <PdfClass> {n} "
                + " ".join(f"<Transition> {target} {chance}" for target, chance in own)
                + " </State>"
                for n, own in enumerate(arcs)
            ]
            head = f"<TopologyEntry> <ForPhones> {' '.join(map(str, phones))} </ForPhones>"
            return [head, *states, f"<State> {len(arcs)} </State> </TopologyEntry>"]

        spoken = [[(n, 0.75), (n + 1, 0.25)] for n in range(3)]
        silent = [[(n + (state > 0), 0.25) for n in range(4)] for state in range(4)]
        entries = entry(self.phones.values(), spoken) + entry(
            [1], [*silent, [(4, 0.75), (5, 0.25)]]
        )
        self.write("topo", ["<Topology>", *entries, "</Topology>"])
        self.write("sets", [1, *self.phones.values()])

    def _compile(self):
        self.run("compile-train-graphs tree mdl L.fst ark:text.JOB 'ark:|gzip -c >fsts.JOB'")

    def _align(self, beam):
        self.run(
            f"gmm-align-compiled {SCALES} --beam={beam} --retry-beam={4 * beam} mdl "
            f"'ark:gunzip -c fsts.JOB|' {TRAIN} 'ark:|gzip -c >ali.JOB'"
        )

    def _estimate(self, gaussians, options=""):
        self.run(f"gmm-acc-stats-ali mdl {TRAIN} 'ark,s,cs:gunzip -c ali.JOB|' JOB.acc")
        self.run(
            f"gmm-est {options} --mix-up={gaussians} --power=0.25 mdl 'gmm-sum-accs - *.acc|' mdl"
        )

    def _iterate(self, rounds, growing, gaussians, realignments, first_beam=10, start=None):
        count = start or self.size()[1]
        step = (gaussians - count) // growing
        for number in range(1, rounds):
            if number in realignments:
                self._align(first_beam if number == 1 else 10)
            self._estimate(count)
            count += step * (number <= growing)
