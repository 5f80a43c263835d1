import pytest

from ulimi.corpus.reading import read_corpus
from ulimi.errors import CorpusError


def test_each_folder_is_a_language_and_side_files_are_skipped(write, tmp_path):
    clips = ["Cape Afrikaans/deep/er/b.MP3", "zu/a.wav", "zu/c.lat.gz"]
    others = ["zu/a.txt", "zu/a.ctm", "zu/._a.wav", "zu/notes.txt.gz", ".git/x.wav", "README.md"]
    for name in [*clips, *others, "__MACOSX/zu/a.wav"]:
        write(name)
    utterances = read_corpus(tmp_path)
    assert [u.id for u in utterances] == clips
    assert [u.language for u in utterances] == ["Cape Afrikaans", "zu", "zu"]


@pytest.mark.parametrize(
    ("inner", "speaker"),
    [
        ("speaker1", "zu/speaker1"),
        ("Speaker A/day2", "zu/Speaker A"),
        ("spk_thandi", "zu/spk_thandi"),
        ("speakers/thandi", "zu/thandi"),
        ("id10001", "zu/id10001"),
        ("speakers", None),
        ("voicemail", None),
        ("batch1", None),
        ("2024-03-01", None),
    ],
)
def test_a_sub_folder_is_a_speaker_only_where_its_name_says_so(write, tmp_path, inner, speaker):
    write(f"zu/{inner}/a.wav")
    (utterance,) = read_corpus(tmp_path)
    assert (utterance.speaker, utterance.columns) == (speaker, {"folder": inner})


@pytest.mark.parametrize("layout", ["{split}/{language}", "{language}/{split}"])
def test_training_and_test_folders_are_never_mixed(write, tmp_path, layout):
    for split in ("train", "dev", "test"):
        for language in ("en", "zu"):
            write(f"{layout.format(split=split, language=language)}/{split}.wav")
    for split in ("train", "test"):
        found = [(u.language, u.path.stem) for u in read_corpus(tmp_path, split=split)]
        assert found == [("en", split), ("zu", split)]


@pytest.mark.parametrize(
    ("files", "target", "message"),
    [
        (["a.wav", "zu/b.wav"], "", "no language for 1 of its clips, such as a.wav"),
        (["audio/a.wav", "list.csv"], "", "'audio' is not a language"),
        (["test/zu/a.wav"], "", "no train folder"),
        (["zu/notes.txt"], "", "no utterances"),
        (["a.wav"], "a.wav", "not one recording"),
        (["list.xlsx"], "list.xlsx", "save this table as CSV"),
        ([], "absent", "No such file"),
    ],
)
def test_what_is_not_a_corpus_is_explained(write, tmp_path, files, target, message):
    for name in files:
        write(name)
    with pytest.raises(CorpusError, match=message):
        read_corpus(tmp_path / target)
