import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hcl_amr_dist.batch.formats import InputFormat
from hcl_amr_dist.batch.inputs import InputFiles
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.reading import ReaderOptions

ROWS = [
    {"id": "007", "sentence": 'She said "no, thanks"; he left.', "room": "a,b"},
    {"id": "b", "sentence": "Zoë wrote\ntwo lines.", "room": ""},
    {"id": "c", "sentence": "", "room": "7"},
    {"id": "d", "sentence": "The bell rang\u2028and they left.", "room": "x"},
]


@pytest.fixture
def read_items(tmp_path):
    def read_items(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(InputFiles([str(path)], **options))

    return read_items


def convert_to_rows(items):
    assert not any(item.status for item in items)
    return [{"id": item.id, "sentence": item.sentence, **item.passthrough_columns} for item in items]


def format_csv(**dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, ROWS[0], **dialect)
    writer.writeheader()
    writer.writerows(ROWS)
    return text.getvalue()


def format_parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), file)
    return file.getvalue()


JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FILE_VARIANTS = {
    "plain.csv": format_csv(lineterminator="\n"),
    "excel.CSV": format_csv().encode("utf-8-sig"),
    "semicolons.csv": "sep=;\r\n" + format_csv(delimiter=";") + ";;\r\n;;\r\n",
    "title.csv": "Visitors' book,,\r\n,,\r\n" + format_csv(quoting=csv.QUOTE_ALL),
    "unicode.tsv": format_csv(delimiter="\t").encode("utf-16"),
    "header.csv": format_csv().replace("id,sentence,", "ID, Sentence ,"),
    "spare-columns.csv": format_csv().replace("\r\n", ",,\r\n"),
    "carriage-returns.csv": format_csv(lineterminator="\r"),
    "packed.csv.gz": gzip.compress(format_csv().encode()),
    "titled-text.csv": "Text,,\n" + format_csv(),
    "short-rows.csv": format_csv().replace('lines.",\r', 'lines."\r'),
    "LOUD.CSV.GZ": gzip.compress(format_csv().encode()),
    "doubled-line-ends.csv": format_csv(lineterminator="\r\r\n"),
    "plain.jsonl": JSONL,
    "windows.jsonl": (JSONL + "\n").replace("\n", "\r\n").encode("utf-16"),
    "unnamed.txt": JSONL,
    "plain.parquet": format_parquet(),
    "packed.parquet.gz": gzip.compress(format_parquet()),
}


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_every_file_variant_gives_the_same_rows(read_items, name):
    assert convert_to_rows(read_items(name, FILE_VARIANTS[name])) == ROWS


def test_malformed_row_keeps_its_position_and_names_its_line(read_items):
    items = read_items("a.jsonl", '{"text": "One."}\n{"text": "Tw\n\n[1]\n{"other": 1}\n{"text": 6}\n')
    assert [(item.id, item.status) for item in items] == [
        *zip("123456", ["", "malformed", "", "malformed", "malformed", ""], strict=True)
    ]
    assert "a.jsonl, line 2: not valid JSON" in str(items[1].error)
    items = read_items(
        "a.csv",
        b'id,text\n1,"Never closed\n2,Too,many\n3,"Hi" he said\ncaf\xe9,Four.\n5,"Five."\n',
        options=ReaderOptions(on_error="skip"),
    )
    assert [(item.sentence, item.status) for item in items] == [
        ('1,"Never closed', "malformed"),
        ("2,Too,many", "malformed"),
        ('3,"Hi" he said', "malformed"),
        ("Four.", "undecodable"),
        ("Five.", ""),
    ]
    assert "line 3: it has 3 values" in str(items[1].error)


def test_irregular_files_shift_no_row(read_items):
    text = 'id\ttext\n1\t"I am cold.\n2\tIt is late.\n3\tLet us go."\n'
    with pytest.raises(UserError, match="line 2: the quotes may be text or TSV quoting"):
        read_items("a.tsv", text)
    items = read_items("a.tsv", text, format=InputFormat.PLAIN_TSV)
    assert [item.sentence for item in items] == ['"I am cold.', "It is late.", 'Let us go."']
    assert convert_to_rows(read_items("a.csv", 'text,"Guest\nname"\nHi.,Ann\n')) == [
        {"id": "1", "sentence": "Hi.", "Guest name": "Ann"}
    ]
    assert [item.status for item in read_items("a.jsonl", '{"id": 1}\n{"text": "Hi."}')] == ["malformed", ""]
    assert [item.status for item in read_items("a.jsonl", '{"text": "\\ud83d"}')] == ["undecodable"]
    truncated = "One \ud83d\nTwo\n".encode("utf-16", "surrogatepass")
    with pytest.raises(UserError, match="cannot decode it"):
        read_items("a.txt", truncated)
    assert [item.sentence for item in read_items("a.amr", "One.\nTwo.")] == ["One.", "Two."]
    assert [item.id for item in read_items("a.txt", "# ::id a ::snt One.\n(o / one)")] == ["a"]


def test_one_column_needs_no_quotes(read_items):
    items = read_items("a.csv", 'Line\nYes, please; now.\n\n"A ""b"", c"\n', column="line")
    assert [item.sentence for item in items] == ["Yes, please; now.", "", 'A "b", c']


def test_corpus_is_detected_from_its_first_lines(read_items):
    text = "# AMR release\n\n# ::id a ::annotator x\n# ::snt One.\n(o / one\n\n"
    text += "# ::id b\n# ::tok Two .\n(t / two)\n"
    assert convert_to_rows(read_items("dev.txt", text)) == [
        {"id": "a", "sentence": "One."},
        {"id": "b", "sentence": "Two ."},
    ]
    assert len(read_items("dev.txt", text, format=InputFormat.TEXT)) == 9
    assert len(read_items("notes.txt", "# of guests doubled\n{braces}\n")) == 2


def test_splitting_keeps_offsets(read_items):
    items = read_items("a.txt", "It rained. We\nleft.\n\n\nDone.\n", format=InputFormat.PARAGRAPHS)
    assert [(item.id, item.sentence, *item.origin.values()) for item in items] == [
        ("1.1", "It rained.", "1", 0, 0, 10),
        ("1.2", "We\nleft.", "1", 1, 11, 19),
        ("2.1", "Done.", "2", 0, 0, 5),
    ]
    assert [item.id for item in read_items("a.txt", "It rained. We left.\n\nDone.", split=True)] == [
        *("1.1", "1.2", "2.1", "3.1")
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,x\n", "line 1: no column is named `sentence`.*--column: id, body"),
        ("a.jsonl", '\n{"body": "x"}\n', "line 2: no column .* --column: body"),
        ("a.json", '[\n{"text": "x"}]', "one whole object on each line"),
        ("a.jsonl", '[\n{"text": "x"}]', "one whole object on each line"),
        ("a.parquet", "text", "cannot read it as Parquet"),
        ("a.amr", "(o / one)", "AMR corpus, and the graph has no `::snt`"),
        ("a.csv", "```csv\nid,text\n1,x\n```\n", "line 1: the table is in a Markdown code fence"),
        ("a.csv", ",message\n0,text\n", "no column is named `sentence`"),
        ("a.csv", "\n" * 30 + "text\nGo.\n", "within the first 20 lines"),
        ("a.txt", "id,text\n1,Go.\n", "line 1: it looks like a table.*--column"),
        ("a.xlsx", "PK", "save it as text, CSV"),
    ],
)
def test_unreadable_input_is_rejected(read_items, name, content, message):
    with pytest.raises(UserError, match=message):
        read_items(name, content)
