"""The fields of a text file as arrays of offsets, so that no reader loops over arcs in Python."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ulimi.errors import LatticeError
from ulimi.lattice.compiled import compiled, inlined
from ulimi.lattice.formats.source import MAX_LATTICE_BYTES, Source
from ulimi.units import Bools, Floats, Ints

_NEWLINE, _SPACE, _HASH, _EQUALS, _BACKSLASH, _QUOTE, _APOSTROPHE = b"\n #=\\\"'"
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _LOWER_E, _UPPER_E = b"+-.09eE"
_POWERS_OF_TEN = 10.0 ** np.arange(23)


@dataclass(frozen=True, eq=False)
class Fields:
    """Spans of a source's bytes."""

    source: Source
    starts: Ints
    ends: Ints

    @classmethod
    def scan(cls, source: Source, *, quoted: bool = False) -> tuple[Self, Ints]:
        """The fields between white space, and the index of the first on each line.

        Blank lines and those that begin with # are passed over. The indexes end with the number
        of fields. `quoted` allows for HTK's quotes and escapes in a value.
        """
        source.check_size(MAX_LATTICE_BYTES)
        starts, ends, lines = _scan(source.array, quoted)
        return cls(source, starts, ends), lines

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: Ints | Bools | slice) -> Self:
        return type(self)(self.source, self.starts[which], self.ends[which])

    def error(self, index: int, cause: str) -> LatticeError:
        return self.source.error_at(int(self.starts[index]), cause)

    def text(self, index: int) -> str:
        try:
            return self.source.data[self.starts[index] : self.ends[index]].decode()
        except UnicodeDecodeError:
            raise self.error(index, "not UTF-8 text") from None

    def require(self, good: Bools, complaint: str) -> None:
        """Raise for the first field that is not good. Its text takes the place of `{}`."""
        if not good.all():
            index = int(np.argmin(good))
            raise self.error(index, complaint.format(repr(self.text(index)[:40])))

    def partition(self, separator: str) -> tuple[Self, Self]:
        """What comes before and after the first separator. Without one, nothing comes after."""
        at = _find(self.source.array, self.starts, self.ends, ord(separator))
        kind, after = type(self), np.minimum(at + 1, self.ends)
        return kind(self.source, self.starts, at), kind(self.source, after, self.ends)

    def count(self, character: str) -> Ints:
        found = np.flatnonzero(self.source.array == ord(character))
        return np.searchsorted(found, self.ends) - np.searchsorted(found, self.starts)

    def numbers(self) -> Floats:
        values = _parse_numbers(self.source.array, self.starts, self.ends)
        if not np.isnan(values.sum()):
            return values
        # Infinities, long exponents and mistakes are rare, so Python can have them.
        for index in np.flatnonzero(np.isnan(values)).tolist():
            try:
                values[index] = float(self.text(index))
            except ValueError:
                break
        self.require(~np.isnan(values), "{} is not a number")
        return values

    def integers(self) -> Ints:
        values = _parse_integers(self.source.array, self.starts, self.ends)
        self.require(values >= 0, "{} is not a whole number from 0 to 2147483647")
        return values

    def distinct(self) -> tuple[Ints, Self]:
        """For each field the number of its text, and the first field with each text."""
        numbers, firsts = _intern(self.source.array, self.starts, self.ends)
        return numbers, self[firsts]

    def texts(self) -> list[str]:
        data, spans = self.source.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        try:
            return [data[start:end].decode() for start, end in spans]
        except UnicodeDecodeError:
            return [self.text(index) for index in range(len(self))]


@compiled
def _scan(data: Ints, quoted: bool) -> tuple[Ints, Ints, Ints]:
    # Room for the most fields there could be; pages that are not written cost nothing.
    most = len(data) // 2 + 2
    starts, ends, lines = (
        np.empty(most, np.int32),
        np.empty(most, np.int32),
        np.empty(most, np.int32),
    )
    at = fields = line = 0
    begins_line = True
    while at < len(data):
        if data[at] <= _SPACE:
            begins_line |= data[at] == _NEWLINE
            at += 1
        elif begins_line and data[at] == _HASH:
            while at < len(data) and data[at] != _NEWLINE:
                at += 1
        else:
            if begins_line:
                lines[line] = fields
                line += 1
                begins_line = False
            starts[fields] = at
            while at < len(data) and data[at] > _SPACE:
                byte = data[at]
                if quoted and (byte == _BACKSLASH or byte <= _APOSTROPHE):
                    at = _end_of_quote(data, at)
                at += 1
            ends[fields] = at
            fields += 1
    lines[line] = fields
    return starts[:fields], ends[:fields], lines[: line + 1]


@compiled
def _end_of_quote(data: Ints, at: int) -> int:
    """The last byte of the escape or quoted value that begins here, if one does."""
    mark = data[at]
    if mark == _BACKSLASH:
        return at + 1 if at + 1 < len(data) and data[at + 1] >= _SPACE else at
    if mark in (_QUOTE, _APOSTROPHE) and at > 0 and data[at - 1] == _EQUALS:
        end = at + 1
        while end < len(data) and data[end] != _NEWLINE:
            if data[end] == mark:
                return end
            end += 2 if data[end] == _BACKSLASH else 1
    # Sphinx writes 'em with no escape, so a quote that is never closed is a letter.
    return at


@compiled
def _find(data: Ints, starts: Ints, ends: Ints, byte: int) -> Ints:
    found = np.empty(len(starts), np.int32)
    for index in range(len(starts)):
        at = starts[index]
        while at < ends[index] and data[at] != byte:
            at += 1
        found[index] = at
    return found


@inlined
def _digits(data: Ints, at: int, end: int, value: float) -> tuple[int, float]:
    while at < end and _ZERO <= data[at] <= _NINE:
        value = value * 10.0 + (data[at] - _ZERO)
        at += 1
    return at, value


@inlined
def _sign(data: Ints, at: int, end: int) -> tuple[int, float]:
    if at < end and (data[at] == _MINUS or data[at] == _PLUS):
        return at + 1, -1.0 if data[at] == _MINUS else 1.0
    return at, 1.0


@compiled
def _parse_integers(data: Ints, starts: Ints, ends: Ints) -> Ints:
    """Anything but digits that fit 31 bits is −1."""
    values = np.empty(len(starts), np.int32)
    for index in range(len(starts)):
        at, value = _digits(data, int(starts[index]), ends[index], 0.0)
        values[index] = int(value) if starts[index] < at == ends[index] and value < 2**31 else -1
    return values


@compiled
def _parse_numbers(data: Ints, starts: Ints, ends: Ints) -> Floats:
    """Plain decimals, correctly rounded up to 15 digits. Anything else is NaN."""
    values = np.full(len(starts), np.nan)
    for index in range(len(starts)):
        end = int(ends[index])
        first, sign = _sign(data, int(starts[index]), end)
        at, mantissa = _digits(data, first, end, 0.0)
        digits, exponent = at - first, 0.0
        if at < end and data[at] == _POINT:
            point = at + 1
            at, mantissa = _digits(data, point, end, mantissa)
            digits, exponent = digits + at - point, point - at
        if at < end and (data[at] == _LOWER_E or data[at] == _UPPER_E):
            first, direction = _sign(data, at + 1, end)
            at, power = _digits(data, first, end, 0.0)
            exponent += direction * power if at > first else np.inf
        if at == end and digits > 0 and abs(exponent) < len(_POWERS_OF_TEN):
            scale = _POWERS_OF_TEN[int(abs(exponent))]
            values[index] = sign * (mantissa * scale if exponent > 0 else mantissa / scale)
    return values


@compiled
def _intern(data: Ints, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    size = 2
    while size < 2 * len(starts):
        size *= 2
    table = np.zeros(size, np.int32)
    numbers, firsts = np.empty(len(starts), np.int32), np.empty(len(starts), np.int32)
    found = 0
    for index in range(len(starts)):
        start, length = starts[index], ends[index] - starts[index]
        digest = 0
        for at in range(start, start + length):
            digest = (digest + data[at]) * 0x2545F4914F6CDD1D
        slot = (digest >> 32) & (size - 1)
        while table[slot]:
            other = firsts[table[slot] - 1]
            if ends[other] - starts[other] == length:
                same = 0
                while same < length and data[starts[other] + same] == data[start + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            firsts[found] = index
            found += 1
            table[slot] = found
        numbers[index] = table[slot] - 1
    return numbers, firsts[:found]
