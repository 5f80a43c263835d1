import gzip
import math
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.errors import CorpusError, UsageError
from ulimi.hmm.ngram import NgramModel, read_arpa, train_ngram

ARPA = """made by hand
\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-99\t<s>\t-0.5
-1\t</s>
-0.5\ta\t-0.25
-2\tA
-3\t<unk>

\\2-grams:
-0.1\t<s> a
-0.2\ta </s>
-0.3\ta <unk>

\\end\\
"""


def written(folder, text, encoding="utf-8"):
    path = folder / "a.arpa"
    path.write_bytes(text.encode(encoding))
    return path


def by_the_definition(text, sentence):
    """log10 P, straight from the file's lines."""
    table, order = {}, 0
    for fields in map(str.split, text.splitlines()):
        if fields and fields[0].endswith("-grams:"):
            order = int(fields[0][1])
        elif order and len(fields) > order:
            table[*fields[1 : order + 1]] = float(fields[0]), float([*fields, 0][order + 1])

    def chance(gram):
        return (
            table[gram][0] if gram in table else table.get(gram[:-1], (0, 0))[1] + chance(gram[1:])
        )

    padded = ("<s>", *sentence, "</s>")
    return sum(chance(padded[max(0, n - order) : n]) for n in range(2, len(padded) + 1))


@pytest.mark.parametrize("name", ["104.lm.gz", "missing_backoffs.arpa", "turtle.lm"])
def test_other_tools_files_give_the_chances_that_they_define(formats, name):
    path = formats / "arpa" / name
    text = (gzip.decompress if name.endswith("gz") else bytes)(path.read_bytes()).decode()
    model = NgramModel.from_arrays(read_arpa(path).to_arrays())
    listed = [[w for w in line.split() if w in model.words] for line in text.splitlines()]
    for before, sentence in product([[], [model.words[0]], [model.words[-1]]], listed):
        expected = math.log(10) * by_the_definition(text, before + sentence)
        assert model.log_probability(before + sentence) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_renaming_keeps_the_likelier_of_two_spellings(tmp_path, encoding):
    model = read_arpa(written(tmp_path, ARPA.replace("\n", " \r\n"), encoding), str.lower)
    assert model.words == ("a",)
    assert model.log_probability("aa") == pytest.approx(math.log(10) * -(0.1 + 0.75 + 0.2))


def test_a_model_with_no_usable_word_is_refused(tmp_path):
    with pytest.raises(CorpusError, match="no word that can be pronounced"):
        read_arpa(written(tmp_path, ARPA), lambda word: None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", ": not an ARPA"),
        ("\\end\\", "", ", line 16: the file ends"),
        ("2=3", "2=4", ", line 18: 3 2-grams end here, of 4"),
        ("2=3", "2=2", ", line 16: more 2-grams"),
        ("2=3", "2=999999999", ", line 4: over the limit"),
        ("-0.1", "-0,1", ", line 14: expected a log probability"),
        ("-0.1", "nan", ", line 14: expected a log probability"),
        ("-0.1", "0.1", ", line 14: expected a log probability"),
        ("<s> a", "<s> b", ", line 14: 'b' is not among"),
        ("\\2-", "\\3-", r", line 13: expected \\2-grams"),
    ],
)
def test_a_fault_names_its_line(tmp_path, old, new, message):
    with pytest.raises(CorpusError, match=f"a.arpa{message}"):
        read_arpa(written(tmp_path, ARPA.replace(old, new)))


@given(st.integers(0, len(ARPA)), st.integers(0, 9), st.text("\\\n\t -.e019ainf<>/s=\xa0"))
def test_damage_raises_only_corpus_errors(tmp_path_factory, at, cut, added):
    path = written(tmp_path_factory.getbasetemp(), ARPA[:at] + added + ARPA[at + cut :])
    with suppress(CorpusError):
        model = read_arpa(path)
        assert math.isfinite(model.log_probability(model.words))


@given(st.lists(st.text("abc", max_size=6), min_size=1, max_size=6), st.integers(1, 4))
def test_every_state_of_a_trained_model_sums_to_one(sentences, order):
    model = train_ngram(sentences, order, "ad")
    assert {"a", "d"} <= set(model.words)
    for state, final in enumerate(model.finals):
        chances = [model.step(state, label)[0] for label in range(len(model.words))]
        assert np.exp([*chances, final]).sum() == pytest.approx(1, abs=1e-5)


def test_witten_bell_by_hand():
    # Unigrams: a twice, b once and </s> twice, so three kinds in five, and a third each to share.
    a, b, end = 3 / 8, 2 / 8, 3 / 8
    expected = (2 + a) / 3 * (1 + 2 * b) / 4 * (1 + end) / 2
    assert train_ngram(["ab", "a"], 2).log_probability("ab") == pytest.approx(math.log(expected))


def test_order_0_is_a_free_loop_and_others_are_bounded():
    model = train_ngram(["ab"], 0, "c")
    assert (len(model.finals), model.log_probability("cab")) == (1, 0)
    with pytest.raises(UsageError, match="0 to 9"):
        train_ngram(["ab"], -1)


@pytest.mark.parametrize("name", ["start", "first", "labels", "targets", "backoffs"])
@pytest.mark.parametrize("value", [-1, 99])
def test_a_stored_model_that_points_outside_itself_is_refused(name, value):
    arrays = train_ngram(["ab", "ba"], 3).to_arrays()
    arrays[name][-1] = value
    with pytest.raises(ValueError, match="not valid"):
        NgramModel.from_arrays(arrays)


def test_a_stored_model_that_backs_off_for_ever_is_refused():
    arrays = train_ngram(["ab"], 2).to_arrays()
    arrays["backoffs"][1] = 1
    with pytest.raises(ValueError, match="not valid"):
        NgramModel.from_arrays(arrays)
