import pytest

from ulimi.corpus.reading import read_corpus
from ulimi.errors import CorpusError

RELEASE = "cv-corpus-17.0-2024-03-15"


@pytest.fixture
def common_voice(write, tmp_path):
    for locale in ("sv-SE", "zh-HK"):
        for part in ("train", "dev", "test", "validated", "invalidated", "other"):
            rows = [
                "client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\tlocale\tsegment",
                f'ab12\t{part}1.mp3\t"An open quote\t2\t0\t\tfemale\t{locale}\t',
                f'cd34\t{part}2.mp3\tand its end"\t2\t0\t\t\t{locale}\t',
            ]
            write(f"{RELEASE}/{locale}/{part}.tsv", "\n".join(rows) + "\n")
            write(f"{RELEASE}/{locale}/clips/{part}1.mp3")
    return tmp_path / RELEASE


@pytest.fixture
def fleurs(write, tmp_path):
    for locale in ("af_za", "cmn_hans_cn", "fil_ph"):
        for part in ("train", "dev", "test"):
            row = f'12\t{part}.wav\t"Ja, sê hy.\tja sê hy\tj a | s ê | h y |\t40000\tMALE\n'
            write(f"data/{locale}/{part}.tsv", row)
            write(f"data/{locale}/audio/{part}/{part}.wav")
    return tmp_path


@pytest.mark.parametrize("split", ["train", "test"])
def test_common_voice_gives_one_split_of_every_language(common_voice, split):
    utterances = read_corpus(common_voice, split=split)
    assert [u.language for u in utterances] == ["sv", "sv", "yue", "yue"]
    assert {u.path.name for u in utterances} == {f"{split}1.mp3", f"{split}2.mp3"}
    assert read_corpus(common_voice.parent, split=split) == utterances
    assert read_corpus(common_voice / "sv-SE", split=split) == utterances[:2]


def test_a_common_voice_table_is_read_whatever_the_split(common_voice):
    first, second = read_corpus(common_voice / "sv-SE/validated.tsv", split="test")
    assert first.path == common_voice / "sv-SE/clips/validated1.mp3"
    assert (first.speaker, first.text, second.text) == ("ab12", '"An open quote', 'and its end"')
    assert (first.columns["gender"], first.columns["locale"]) == ("female", "sv-SE")


def test_dev_stands_in_for_test_but_nothing_stands_in_for_train(common_voice):
    folder = common_voice / "sv-SE"
    (folder / "test.tsv").unlink()
    (folder / "train.tsv").unlink()
    assert read_corpus(folder, split="test")[0].path.name == "dev1.mp3"
    with pytest.raises(CorpusError, match=r"no table for train.*validated\.tsv"):
        read_corpus(common_voice, split="train")


def test_an_early_common_voice_has_neither_locale_nor_suffix(write):
    table = write("cy/train.tsv", "client_id\tpath\tsentence\tup_votes\nab\tf00d\tBore da\t2\n")
    (utterance,) = read_corpus(table)
    assert (utterance.language, utterance.path.name) == ("cy", "f00d.mp3")


@pytest.mark.parametrize("split", ["train", "test"])
def test_fleurs_names_become_language_codes(fleurs, split):
    utterances = read_corpus(fleurs, split=split)
    assert [u.language for u in utterances] == ["af", "zh", "tl"]
    first = utterances[0]
    assert first.path == fleurs / f"data/af_za/audio/{split}/{split}.wav"
    assert (first.text, first.speaker, first.columns["duration"]) == ("ja sê hy", None, "2.5")
    assert read_corpus(fleurs / f"data/af_za/{split}.tsv") == [first]


def test_packed_fleurs_audio_says_how_to_unpack_it(write):
    write("zu_za/audio/dev.tar.gz")
    table = write("zu_za/dev.tsv", "1\t1.wav\tYebo.\tyebo\ty e b o |\t16000\tFEMALE\n")
    with pytest.raises(CorpusError, match="unpack it first"):
        read_corpus(table)
