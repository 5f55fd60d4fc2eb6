"""Tables and corpora as people save them: the right rows, or an error that names the cause."""

import csv
import gzip
import json
from collections import Counter

import pandas as pd
import penman
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.batch.formats import InputFormat
from hcl_amr_dist.batch.inputs import InputFiles
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage import delimited
from hcl_amr_dist.storage.reading import ReaderOptions

WORDS = st.sampled_from(
    ["I came", "text", "sentence", "1", " ", '"', "'", ",", ";", "|", ".", "\\", "é", "#"]
)
SENTENCES = st.lists(WORDS, max_size=6).map("".join)
QUOTING_MODES = [getattr(csv, name) for name in csv.__all__ if name.startswith("QUOTE_")]


def read_items(path, **options):
    return list(InputFiles([str(path)], **options))


def assert_same_or_refused(path, sentences, cause="may be text or TSV quoting"):
    try:
        items = read_items(path)
    except UserError as error:
        assert cause in str(error)
    else:
        assert [(item.sentence, item.status) for item in items] == [(sentence, "") for sentence in sentences]


def build_columns(sentences, has_ids):
    return ({"id": [f"r{index}" for index in range(len(sentences))]} if has_ids else {}) | {
        "sentence": sentences
    }


def write_as_spreadsheet(path, rows, delimiter):
    """Excel and LibreOffice quote a cell with a quote, a line break or a delimiter, and some also a comma."""
    quoted_characters = {*'"\n\r,', delimiter}
    lines = (
        delimiter.join(
            '"' + cell.replace('"', '""') + '"' if quoted_characters & set(cell) else cell for cell in row
        )
        for row in rows
    )
    path.write_text("".join(f"{line}\r\n" for line in lines), encoding="utf-16", newline="")


@settings(max_examples=1000)
@given(
    sentences=st.lists(
        st.lists(WORDS | st.sampled_from(["\t", "a\nb", "It rains.\n", "a\r\nb"]), max_size=6).map("".join),
        min_size=1,
        max_size=6,
    ),
    suffix_and_delimiter=st.sampled_from([(".csv", ","), (".csv", ";"), (".tsv", "\t")]),
    has_ids=st.booleans(),
    quoting=st.sampled_from(QUOTING_MODES),
    writer=st.sampled_from(["csv", "pandas", "spreadsheet"]),
)
def test_written_table_reads_back(
    tmp_path_factory, sentences, suffix_and_delimiter, has_ids, quoting, writer
):
    suffix, delimiter = suffix_and_delimiter
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    columns = build_columns(sentences, has_ids)
    rows = [columns, *zip(*columns.values(), strict=True)]
    try:
        if writer == "pandas":
            pd.DataFrame(columns).to_csv(path, sep=delimiter, quoting=quoting, index=False)
        elif writer == "csv":
            with path.open("w", newline="") as file:
                csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
        else:
            write_as_spreadsheet(path, rows, delimiter)
    except csv.Error:  # QUOTE_NONE cannot write this table.
        reject()
    assert_same_or_refused(path, sentences)
    if suffix == ".tsv":
        assert [item.sentence for item in read_items(path, format=InputFormat.QUOTED_TSV)] == sentences


@settings(max_examples=500)
@given(
    st.lists(
        st.lists(WORDS | st.sampled_from([", ", "```", "Call", ": "]), max_size=8).map("".join),
        min_size=1,
        max_size=6,
    )
)
def test_lines_of_prose_read_back(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "prose.txt"
    path.write_text("".join(f"{line}\n" for line in lines))
    assert_same_or_refused(path, lines, "it looks like a table")


@settings(max_examples=300)
@given(
    # A sentence with two adjacent quotes can be, byte for byte, what the csv module writes for another.
    sentences=st.lists(SENTENCES.filter(lambda sentence: '""' not in sentence), min_size=1, max_size=6),
    has_ids=st.booleans(),
)
def test_tab_joined_table_reads_back(tmp_path_factory, sentences, has_ids):
    path = tmp_path_factory.getbasetemp() / "joined.tsv"
    columns = build_columns(sentences, has_ids)
    path.write_text("".join("\t".join(row) + "\n" for row in [columns, *zip(*columns.values(), strict=True)]))
    assert_same_or_refused(path, sentences)


@pytest.mark.parametrize("has_ids", [False, True])
def test_little_prince_keeps_its_quotes(corpora_directory, tmp_path, has_ids):
    sentences = [entry.sentence for entry in read_corpus(corpora_directory / "little-prince/train.txt")]
    columns = build_columns(sentences, has_ids)
    path = tmp_path / "a.tsv"
    path.write_text("\n".join(map("\t".join, [columns, *zip(*columns.values(), strict=True)])))
    assert [item.sentence for item in read_items(path)] == sentences


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "silent-errors/spreadsheet.tsv",
            {},
            ["If it rains, we stay.", "Dear Sir.\nI write to you.", 'She said "no".'],
        ),
        (
            "silent-errors/quoted-text.tsv",
            {},
            ["The boy wants to go.", 'He said "no".', "Line one.\nLine two."],
        ),
        ("defaults/quotes.tsv", {"format": InputFormat.QUOTED_TSV}, ["I came.\nI saw.\nI won.", "It rains."]),
        (
            "defaults/quotes.tsv",
            {"format": InputFormat.PLAIN_TSV},
            ['"I came.', "I saw.", 'I won."', "It rains."],
        ),
        ("defaults/ragged.tsv", {}, ['"I came.', "I saw.", 'I won."', "It rains."]),
        ("defaults/tab-separated.txt", {}, ["The boy wants to go.", "It rains."]),
        ("defaults/numbered.csv", {"column": "text"}, ["The boy wants to go.", "It rains."]),
        ("defaults/windows-1252.csv", {"options": ReaderOptions("cp1252")}, ["It rains.", "It’s late."]),
        ("reports/umr/document.umr", {}, ["The goat slept ."]),
        (
            "reports/sentence-key/corpus.txt",
            {"options": ReaderOptions(sentence_key="tok-pt")},
            ["O gato bebeu leite .", "A ponte caiu ."],
        ),
    ],
)
def test_sentences_are_read(cases_directory, name, options, expected):
    assert [item.sentence for item in read_items(cases_directory / name, **options)] == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("defaults/quotes.tsv", "line 2: the quotes may be text or TSV quoting.*plain-tsv or quoted-tsv"),
        ("defaults/chat.csv", "line 1: .*--column: id, message, type"),
        ("defaults/numbered.csv", "several columns qualify.*--column: sentence, text"),
        ("defaults/windows-1252.csv", "line 2: not UTF-8.*--encoding"),
        ("reports/sentence-key/corpus.txt", "AMR corpus.*no `::snt`.*::tok-pt.*--sentence-key"),
        ("reports/numbered-sentences/corpus.txt", "numbered sentences"),
    ],
)
def test_ambiguous_input_is_rejected(cases_directory, name, message):
    with pytest.raises(UserError, match=message):
        read_items(cases_directory / name)


@pytest.mark.parametrize("name", ["prose.txt", "wrapped-prose.txt"])
def test_prose_with_commas_is_text(cases_directory, name):
    path = cases_directory / "silent-errors" / name
    assert [item.sentence for item in read_items(path)] == path.read_text().splitlines()


@pytest.mark.parametrize(
    ("name", "expected"), [("extra-value.csv", ["malformed", ""]), ("invalid-quoting.csv", ["malformed"] * 2)]
)
def test_row_that_no_writer_produces_is_malformed(cases_directory, name, expected):
    assert [item.status for item in read_items(cases_directory / "silent-errors" / name)] == expected


def test_compressed_data_is_not_text(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(b"It rains.\n"))
    with pytest.raises(UserError, match="compressed or binary"):
        read_items(tmp_path / "a")


def test_generated_ids_differ_from_given_ones(cases_directory):
    assert [item.id for item in read_items(cases_directory / "defaults/blank-row.csv")] == ["1", "row-2", "2"]


def test_unbalanced_quotes_take_linear_time(monkeypatch):
    line_counts = Counter()
    create_reader = csv.reader

    def count_lines(lines, **dialect):
        return create_reader((line_counts.update(["line"]) or line for line in lines), **dialect)

    monkeypatch.setattr(delimited.csv, "reader", count_lines)
    rows = list(delimited.read_delimited_rows(["id,text", *['a","b'] * 1000], "a.csv", ["text"], "--column"))
    assert len(rows) == 1000 and line_counts["line"] < 5000


def test_partitioned_dataset_gives_its_partition_columns(invoke_cli, model_directory, tmp_path):
    pq.write_to_dataset(pa.table({"text": ["Go.", "Stop."], "region": ["a b", "c"]}), tmp_path, ["region"])
    (tmp_path / "_SUCCESS").write_text("{}")
    records = map(
        json.loads, invoke_cli("parse", model_directory, tmp_path, "--format", "jsonl").out.splitlines()
    )
    assert [(record["sentence"], record["region"]) for record in records] == [("Go.", "a b"), ("Stop.", "c")]


def test_metadata_reads_back_through_penman(invoke_cli, model_directory, cases_directory, tmp_path):
    invoke_cli(
        "parse", model_directory, cases_directory / "defaults/metadata.csv", "-o", tmp_path / "out.amr"
    )
    [graph] = penman.load(tmp_path / "out.amr")
    [entry] = read_corpus(tmp_path / "out.amr")
    assert (
        graph.metadata["snt"] == "use std: :vector : :status empty"
        and graph.metadata.get("status") != "empty"
    )
    assert (graph.metadata["first_name_"], graph.metadata["first_name"]) == ("A", "B")
    assert entry.sentence == "use std::vector ::status empty"


def test_split_results_locate_their_rows(invoke_cli, model_directory, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("ticket,text\nT7,It rained. We left. They stayed.\n")
    assert "1 input has several sentences" in invoke_cli("parse", model_directory, path).err
    invoke_cli(
        "parse",
        model_directory,
        path,
        "--split",
        "--id-column",
        "ticket",
        "--triples",
        "-o",
        tmp_path / "out.parquet",
    )
    rows = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert [[row[key] for key in ("id", "ticket", "sentence_index", "start", "end")] for row in rows] == [
        ["T7.1", "T7", 0, 0, 10], ["T7.2", "T7", 1, 11, 19], ["T7.3", "T7", 2, 20, 32]
    ]  # fmt: skip
    assert all(len(row["triples"]) == len(penman.decode(row["penman"]).triples) for row in rows)


def test_parquet_output_keeps_large_integers_and_nanoseconds(invoke_cli, model_directory, tmp_path):
    values = [2**53 + 1] * 8192 + [0.5]
    (tmp_path / "a.jsonl").write_text(
        "".join(json.dumps({"text": "", "n": value}) + "\n" for value in values)
    )
    times = pa.array([1_000_000_001, None], pa.time64("ns"))
    pq.write_table(pa.table({"text": ["", ""], "n": times}), tmp_path / "a.parquet")
    for name, expected in (("a.jsonl", pa.array(map(str, values))), ("a.parquet", times)):
        invoke_cli("parse", model_directory, tmp_path / name, "-o", tmp_path / "out.parquet")
        assert pq.read_table(tmp_path / "out.parquet")["n"].combine_chunks() == expected


def test_parquet_output_keeps_booleans_and_distant_dates(invoke_cli, model_directory, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "", "n": 1.5}\n{"text": "", "n": true}\n')
    timestamps = pa.array([300_000_000_000_000, None], pa.timestamp("ms"))
    pq.write_table(pa.table({"text": ["", ""], "n": timestamps}), tmp_path / "a.parquet")
    for name, expected in (("a.jsonl", pa.array(["1.5", "true"])), ("a.parquet", timestamps)):
        invoke_cli("parse", model_directory, tmp_path / name, "-o", tmp_path / "out.parquet")
        assert pq.read_table(tmp_path / "out.parquet")["n"].combine_chunks() == expected
    assert (
        '"n": "11476-'
        in invoke_cli("parse", model_directory, tmp_path / "a.parquet", "--format", "jsonl").out
    )


def test_parquet_columns_of_one_name_are_rejected(tmp_path):
    pq.write_table(pa.table([["Go."], [1], [2]], names=["text", "n", "n"]), tmp_path / "a.parquet")
    with pytest.raises(UserError, match="2 columns are named `n`"):
        read_items(tmp_path / "a.parquet")
