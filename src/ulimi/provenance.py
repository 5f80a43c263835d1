"""What a model was fitted on, so that a test on the same speech can be noticed."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulimi.audio.files import content_hash
from ulimi.corpus.utterance import Utterance
from ulimi.frontends.base import Clip
from ulimi.units import Seconds


@dataclass(frozen=True)
class Provenance:
    """`seconds` is the speech behind each language. Clips and speakers are kept only as hashes."""

    corpora: tuple[str, ...] = ()
    seconds: Mapping[str, Seconds] = field(default_factory=dict)
    clips: frozenset[int] = frozenset()
    speakers: frozenset[int] = frozenset()

    def including(self, corpora: Iterable[str], clips: Sequence[Clip]) -> "Provenance":
        """This, and the utterances that these clips came from."""
        seconds = Counter[str]()
        seconds.update(self.seconds)
        for clip in clips:
            if clip.variant is None:
                seconds.update({clip.language: clip.seconds})
        utterances = {clip.utterance for clip in clips if clip.utterance}
        return Provenance(
            tuple(dict.fromkeys([*self.corpora, *corpora])),
            {language: round(total, 1) for language, total in sorted(seconds.items())},
            self.clips | {_clip_hash(utterance) for utterance in utterances},
            self.speakers | {_hash(u.speaker) for u in utterances if u.speaker},
        )

    def has_clip(self, utterance: Utterance) -> bool:
        return bool(self.clips) and _clip_hash(utterance) in self.clips

    def has_speaker(self, utterance: Utterance) -> bool:
        return utterance.speaker is not None and _hash(utterance.speaker) in self.speakers


def _clip_hash(u: Utterance) -> int:
    return _hash(
        repr((content_hash(u.path), float(u.start), u.end and float(u.end), u.channel, u.key))
    )


def _hash(text: str) -> int:
    digest = hashlib.sha256(text.encode(errors="replace")).digest()
    return int(np.frombuffer(digest, "<i8")[0])
