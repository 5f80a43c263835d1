import gzip
from contextlib import suppress

import numpy as np
import pytest
from fuzzing import damaged, fuzz, strictly
from hypothesis import given
from hypothesis import strategies as st

from ulimi.errors import LatticeError
from ulimi.frontends.lattice_files import speech_seconds
from ulimi.lattice.counts import expected_counts
from ulimi.lattice.formats.file import LatticeFile
from ulimi.lattice.paths import prune
from ulimi.lattice.scales import Scales

pytestmark = strictly


def _binary(kind, body):
    head = b"u \xd6\xfd\xb2\x7e\x06\0\0\0vector" + len(kind).to_bytes(4, "little") + kind
    return head + np.array([2, 0, 0, 0, 0, 0, 2, 0, 0, 0, *body], "<i4").tobytes()


_NEVER = 0x7F800000
SAMPLES = {
    "a.slf": b"VERSION=1.0 base=10 tscale=1\nstart=0 end=2\nN=3 L=3\nI=0 t=0\nI=1 t=1 W=a\n"
    b"I=2 t=2\nJ=0 S=0 E=1 a=-1 l=-2\n"
    b'J=1 S=1 E=2 W="b c" a=-3 r=-1\nJ=2 S=0 E=2 W=\\303\\251 a=-9\n',
    "a.lat": b"# -logbase 1.0003\nFrames 9\nNodes 3 (ID)\n0 </s> 8 8 8\n1 go(2) 3 7 7\n"
    b"2 <s> 0 2 2\n"
    b"Initial 2\nFinal 0\nEdges (FROM TO)\n2 1 -50\n1 0 -70\n2 0 -99\nEnd\n",
    "a.ark": b"u\n0 1 1 1,2,3_4\n0 1 2 2,1,5_6\n1 0,0,\n\nv\n0 1 4 1 1,2\n1 2 0 0\n2\n\n",
    "plain.ark": _binary(b"lattice4", [_NEVER, _NEVER, 1, 0, 4, 1, 0, 0, 1, 0, 0, 0, 0]),
    "compact.ark": _binary(
        b"compactlattice44", [_NEVER, _NEVER, 0, 1, 0, 1, 1, 0, 0, 2, 7, 7, 1, 0, 0, 0, 0, 0]
    ),
    "a.ctm": b";; a\nu A 0 1 a 0.9\nu A * * <ALT_BEGIN>\nu A 1 1 b\nu A * * <ALT>\nu A 1 0 @\n"
    b"u A * * <ALT_END>\nu B 0.5 0.2 c\n",
    "a.trn": b"a b (u)\nb (v)\n",
    "a.text": b"u a b\nv\n",
    "a.tok.gz": gzip.compress(b"a b\nb c\n", mtime=0),
    "words.txt": b"<eps> 0\na 1\nb 2\n",
}


def _use(folder, name, content):
    (folder / "words.txt").write_bytes(SAMPLES["words.txt"])
    (folder / "a.ark").write_bytes(SAMPLES["a.ark"])
    (folder / name).write_bytes(content)
    for lattice in LatticeFile(folder / name.replace("words.txt", "a.ark")).values():
        assert expected_counts(lattice, 2, Scales()).named()["</s>"] == pytest.approx(1, abs=1e-3)
        assert 0 < speech_seconds(lattice) < np.inf
        assert prune(lattice, Scales(), 1).arcs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_are_valid(folder, name):
    _use(folder, name, SAMPLES[name])


@pytest.mark.parametrize("field", [b"tscale=1", b"t=2", b"a=-1"])
def test_an_overflow_is_an_error_and_no_warning(folder, field):
    content = SAMPLES["a.slf"].replace(field, field.partition(b"=")[0] + b"=1e308")
    with pytest.raises(LatticeError, match="line"):
        _use(folder, "a.slf", content)


@pytest.mark.parametrize("name", SAMPLES)
@fuzz(60)
@given(st.data())
def test_damage_gives_a_usable_lattice_or_a_lattice_error(folder, name, data):
    with suppress(LatticeError):
        _use(folder, name, data.draw(damaged(SAMPLES[name])))
