import csv
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.corpus import textfiles
from ulimi.corpus.reading import read_corpus
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError

CLEAN = """\
path,language,speaker,text,start,end,share
a/1.wav,zu,Thandi,"Sawubona, baba",0.5,1234.25,0.25
2.wav,Français,,oui,,,0.5
"""
SEMICOLONS = """\
path;language;speaker;text;start;end;share
a/1.wav;zu;Thandi;Sawubona, baba;0,5;1.234,25;0,25
2.wav;Français;;oui;;;0,5
"""
RECORDS = [
    {"path": "a/1.wav", "language": "zu", "speaker": "Thandi", "text": "Sawubona, baba"}
    | {"start": 0.5, "end": 1234.25, "share": 0.25},
    {"Path": "2.wav", "language": "Français", "speaker": None, "text": "oui", "share": 0.5},
]
HEADER = CLEAN.split("\n")[0]
SAME_TABLE = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "semicolons": SEMICOLONS,
    "excel's separator line": "sep=;\n" + SEMICOLONS,
    "tabs with decimal commas": SEMICOLONS.replace(";", "\t"),
    "title": "Our corpus, with path and language,,\n\n" + CLEAN,
    "blank rows and comments": CLEAN.replace("\n", "\n,,,,,,\n\n# checked\n"),
    "empty margins": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",zu,", " , zu ,").replace('"S', ' "S').replace('a",', 'a" ,'),
    "synonyms": CLEAN.replace(HEADER, "File Name,LANG,speaker_id,Transcript,Start (s),end,Share"),
    "repeated header": CLEAN.replace("2.wav", HEADER + "\n2.wav"),
    "clock times": CLEAN.replace("1234.25", "0:20:34.25"),
    "backslashes": CLEAN.replace("a/1", "a\\1"),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "json list": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_way_of_saving_a_table_reads_the_same(write, tmp_path, form):
    first, second = read_corpus(write("corpus.csv", SAME_TABLE[form]))
    assert first == Utterance(
        tmp_path / "a/1.wav", "zu", "Thandi", "Sawubona, baba", 0.5, 1234.25, id=first.id
    )
    assert first.id == "a/1.wav@0.5-1234.25"
    assert second == Utterance(tmp_path / "2.wav", "Français", text="oui", id="2.wav")
    assert [first.columns, second.columns] == [{"share": "0.25"}, {"share": "0.5"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file is empty"),
        ("path,language\n", "no utterances"),
        ("path,tongue\na.wav,en\n", "'language' column. It begins 'path,tongue'"),
        ("path,language\na.wav,en\n\nTotal,\n", "line 4: the row 'Total' has no language"),
        ("path,language\n,en\n", "line 2: the path is empty"),
        ("path,language\na.wav,en,oops\n", "line 2: 3 cells under 2 headers"),
        ("path,language,Language\na.wav,en,zu\n", "2 columns are named 'language'"),
        ('path,language,text\na.wav,en,"so\nb.wav,zu,x\n', "line 2: a quotation mark"),
        ("path,language,end\na.wav,en,soon\n", "line 2: 'soon' is not a number"),
        ("path,language,end\na.wav,en,inf\n", "line 2: 'inf' is not a time"),
        ("path\tlanguage\tend\na.wav\ten\t1,250\n", "line 2: '1,250' may have a decimal mark"),
        ("path;language;start;end\na.wav;en;0,5;1.250\n", "line 2: '1.250' may have a decimal"),
        ("path,language,start_ms\na.wav,en,500\n", "'start_ms' in seconds"),
        ("path,language,channel\na.wav,en,-1\n", "line 2: '-1' is not a channel"),
        ("path,language\na.wav,isiZulu\nb.wav,isi zulu\n", "'isiZulu' and 'isi zulu' differ only"),
        ("path,language\na.wav,Français\n".encode("cp1252"), "line 2: not UTF-8"),
        ('{"path": "a.wav", "language": "en"}\n{"path": }\n', "line 2: not valid JSON"),
        ('{"path": ' + "[" * 100_000, "line 1: not valid JSON"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_faulty_table_is_refused_with_its_file_line_and_cause(write, content, message):
    path = write("corpus.csv", content)
    with pytest.raises(CorpusError, match=message) as caught:
        read_corpus(path)
    assert str(caught.value).startswith(str(path))


def test_unbalanced_quotes_in_a_tsv_swallow_no_rows(write):
    table = 'path\tlanguage\ttext\na.wav\ten\t"He said\nb.wav\ten\tso"\nc.wav\ten\tx\n'
    assert [u.text for u in read_corpus(write("c.tsv", table))] == ['"He said', 'so"', "x"]


def test_labels_that_look_like_missing_values_or_numbers_are_kept(write):
    labels = ["nan", "NA", "no", "007", "tl", "zh-Hant_TW"]
    table = "path,language\n" + "".join(f"{i}.wav,{label}\n" for i, label in enumerate(labels))
    assert [u.language for u in read_corpus(write("c.csv", table))] == labels


def test_composed_and_decomposed_accents_are_one_language(write):
    table = "path,language\na.wav,Fran\u00e7ais\nb.wav,Franc\u0327ais\n"
    assert {u.language for u in read_corpus(write("c.csv", table))} == {"Fran\u00e7ais"}


def test_a_duration_cuts_the_file_only_beside_a_start(write):
    table = "audio_filepath,label,offset,duration,channel\na.wav,en,1.1,2.2,B\nb.wav,en,,2.2,0\n"
    spans = [(u.start, u.end, u.channel) for u in read_corpus(write("c.csv", table))]
    assert spans == [(1.1, 3.3, 1), (0, None, 0)]


def test_a_key_picks_an_entry_of_a_lattice_archive_and_of_nothing_else(write):
    table = "path,lattice,key,language\n,all.ark.gz,u1,en\na.wav,,u2,zu\n"
    lattice, audio = read_corpus(write("c.csv", table))
    assert (lattice.path.name, lattice.key, lattice.id) == ("all.ark.gz", "u1", "u1")
    assert (audio.key, audio.columns["key"]) == (None, "u2")


def test_repeated_ids_are_made_distinct(write):
    table = "id,path,language\n7,a.wav,en\n7,b.wav,zu\n"
    assert [u.id for u in read_corpus(write("c.csv", table))] == ["7", "7#2"]


@pytest.mark.parametrize("name", ["c.csv", "c.csv.gz"])
def test_a_manifest_over_the_limit_is_refused(write, monkeypatch, name):
    content = (CLEAN + "\n" * 5000).encode()
    path = write(name, gzip.compress(content) if name.endswith(".gz") else content)
    assert len(read_corpus(path)) == 2
    monkeypatch.setattr(textfiles, "MAX_BYTES", 1000)
    with pytest.raises(CorpusError, match="over the limit of 1,000 bytes"):
        read_corpus(path)


@given(
    texts=st.lists(st.text("ab,;\"' é粵\n\u2028").map(str.strip), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_text_survives_csv_quoting(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("table") / "c.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [[f"{i}.wav", text, "en"] for i, text in enumerate(texts)]
        csv.writer(file, delimiter=delimiter).writerows([["path", "text", "language"], *rows])
    assert [u.text or "" for u in read_corpus(path)] == texts


@given(st.text('ab,;\t"\n{}[]:1. \\\0', max_size=40), st.sampled_from(["", HEADER + "\n"]))
def test_rubbish_is_read_or_refused_but_never_crashes(tmp_path_factory, body, header):
    path = tmp_path_factory.mktemp("table") / "c.csv"
    path.write_text(header + body, encoding="utf-8")
    try:
        utterances = read_corpus(path)
    except CorpusError:
        return
    assert all(u.language and u.id for u in utterances)


def test_real_tables_keep_every_row_and_column(speech):
    utterances = read_corpus(speech / "commonvoice", split="test")
    assert len(utterances) == 968
    assert len({u.language for u in utterances}) == 47
    assert len({u.speaker for u in utterances}) == 370
    assert "foreign_share" in read_corpus(speech / "kichwa/dev.tsv")[0].columns
