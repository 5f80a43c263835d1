"""Everything that is wrong with a corpus, found at once and without decoding any audio."""

import math
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulimi.audio.files import content_hash
from ulimi.corpus.labels import label_clashes
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError, InputError

_ERRORS_SHOWN = 200


@dataclass(frozen=True)
class Findings:
    """`errors` make the corpus unusable and `warnings` do not. `utterances` has no repeats."""

    utterances: list[Utterance]
    errors: list[str]
    warnings: list[str]

    def raise_errors(self) -> None:
        """Raise one `CorpusError` that lists the errors, if there are any."""
        if len(self.errors) == 1:
            raise CorpusError(self.errors[0])
        if self.errors:
            lines = [f"the corpus has {len(self.errors)} problems:", *self.errors[:_ERRORS_SHOWN]]
            if len(self.errors) > _ERRORS_SHOWN:
                lines.append(f"and {len(self.errors) - _ERRORS_SHOWN} more")
            raise CorpusError("\n  ".join(lines))


def check_corpus(utterances: Sequence[Utterance], *, training: bool = True) -> Findings:
    """Find missing files, bad spans, duplicates, clashing labels and one-speaker languages."""
    contents, errors = _identify_files([u.path for u in utterances])
    errors += label_clashes(u.language for u in utterances)
    warnings = []
    kept: dict[object, Utterance] = {}
    for u in utterances:
        if not 0 <= u.start < (math.inf if u.end is None else u.end):
            errors.append(f"{_name(u)}: the start must be 0 or more, and before the end")
        clip = (contents.get(u.path, u.path), u.start, u.end, u.channel, u.key)
        if (first := kept.get(clip)) is None:
            kept[clip] = u
        elif first.language != u.language:
            errors.append(
                f"{_name(u)} is labelled {u.language!r}, "
                f"but is the same clip as {_name(first)}, labelled {first.language!r}"
            )
        elif first.path == u.path:
            warnings.append(f"{_name(u)} is listed more than once, and is used once")
        else:
            warnings.append(f"{_name(u)} is a duplicate of {_name(first)}, and is left out")
    distinct = list(kept.values())
    if training:
        warnings += _one_speaker_languages(distinct)
    return Findings(distinct, errors, warnings)


def _identify_files(paths: list[Path]) -> tuple[dict[Path, str], list[str]]:
    """The hash of each file that could be a copy, and a message for each unusable file."""
    sizes, errors = {}, []
    for path in dict.fromkeys(paths):
        try:
            status = path.stat()
        except (FileNotFoundError, ValueError):
            errors.append(f"{path}: the file is missing")
        except OSError as error:
            errors.append(f"{path}: cannot be read: {error.strerror}")
        else:
            if not stat.S_ISREG(status.st_mode):
                errors.append(f"{path}: not a file")
            elif status.st_size == 0:
                errors.append(f"{path}: the file is empty")
            else:
                sizes[path] = status.st_size
    # A file with a size of its own has no copy, and need not be read.
    alike = Counter(sizes.values())
    hashes = {}
    for path in (path for path, size in sizes.items() if alike[size] > 1):
        try:
            hashes[path] = content_hash(path)
        except (OSError, InputError) as error:
            errors.append(f"{path}: cannot be read: {getattr(error, 'strerror', error)}")
    return hashes, errors


def _one_speaker_languages(utterances: list[Utterance]) -> Iterator[str]:
    speakers = defaultdict(set)
    for utterance in utterances:
        speakers[utterance.language].add(utterance.speaker)
    for language, names in speakers.items():
        if len(names) == 1 and None not in names:
            yield (
                f"{language!r} has only one speaker, so the language cannot be told apart from "
                "that voice. Add speakers."
            )


def _name(utterance: Utterance) -> str:
    parts = [] if utterance.key is None else [utterance.key]
    if utterance.start or utterance.end is not None:
        end = "the end" if utterance.end is None else f"{utterance.end:g} s"
        parts.append(f"{utterance.start:g} s to {end}")
    if utterance.channel is not None:
        parts.append(f"channel {utterance.channel}")
    return f"{utterance.path} ({', '.join(parts)})" if parts else str(utterance.path)
