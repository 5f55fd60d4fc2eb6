import gzip
import re

import pytest

from hcl_amr_dist.amr.notation import MAX_VARIABLES
from hcl_amr_dist.amr.reader import read_corpus, scan_corpus
from hcl_amr_dist.data.prepare import compute_corpus_statistics
from hcl_amr_dist.data.selection import CorpusSelection
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.files import read_lines


def read_contents(path):
    return [(entry.id, entry.sentence, entry.graph) for entry in read_corpus(path)]


@pytest.fixture
def clean_path(cases_directory):
    return cases_directory / "files" / "clean.amr"


def test_clean_file_has_three_entries(clean_path):
    assert [(name, len(graph.nodes)) for name, _, graph in read_contents(clean_path)] == [
        ("harbour.1", 3),
        ("harbour.2", 4),
        ("harbour.3", 2),
    ]


@pytest.mark.parametrize(
    "name", ["bom", "crlf", "no-blank-line", "release-header", "no-final-newline", "one-line-graphs"]
)
def test_formatting_does_not_change_the_entries(clean_path, name):
    assert read_contents(clean_path.with_stem(name)) == read_contents(clean_path)


FILE_VARIANTS = {
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "cr-only": lambda text: text.replace("\n", "\r").encode(),
    "cr-only-and-a-line-feed": lambda text: text.replace("\n", "\r").encode() + b"\n",
    "double-spaced-with-tok": lambda text: (
        re.sub("(::snt .*)", r"\1\n# ::tok x", text).replace("\n", "\n\n").encode()
    ),
    "cr-cr-lf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "double-spaced": lambda text: text.replace("\n", "\n\n").encode(),
    "tabs": lambda text: text.replace("      ", "\t").replace("::snt ", "::snt\t").encode(),
    "no-break-spaces": lambda text: text.replace("      ", "\xa0" * 6).encode(),
    "trailing-spaces": lambda text: text.replace("\n", "  \n").encode(),
    "indented": lambda text: text.replace("\n", "\n  ").encode(),
    "joined-with-cat": lambda text: text.replace("# ::id", "\ufeff# ::id").encode(),
    "node-under-its-role": lambda text: text.replace(":ARG0 (", ":ARG0\n(").encode(),
    "comment-in-graph": lambda text: text.replace("      :ARG1", "  # why (not)?\n      :ARG1").encode(),
    "id-and-snt-on-one-line": lambda text: text.replace("\n# ::snt", " ::snt").encode(),
    "tok-for-snt": lambda text: text.replace("::snt", "::tok").encode(),
}


@pytest.mark.parametrize("form", FILE_VARIANTS)
def test_file_variants_give_the_same_entries_and_hash(clean_path, tmp_path, form):
    variant_path = tmp_path / "saved.amr"
    variant_path.write_bytes(FILE_VARIANTS[form](clean_path.read_text()))
    assert read_contents(variant_path) == read_contents(clean_path)
    assert (
        compute_corpus_statistics(CorpusSelection(str(variant_path))).sha256
        == compute_corpus_statistics(CorpusSelection(str(clean_path))).sha256
    )


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("extra-paren", 13, "nothing to close"),
        ("missing-paren", 9, "never closed"),
        ("unclosed-quote", 11, "quoted string is never closed"),
        ("variable-defined-twice", 12, "`n` is defined as `sail-01` but was `name` on line 11"),
        ("missing-snt", 7, "harbour.2 has no `::snt`"),
        ("empty", None, "no graphs"),
        ("html-page", 1, "looks like HTML"),
    ],
)
def test_errors_name_file_line_and_cause(clean_path, name, line, cause):
    with pytest.raises(InputFileError, match=cause) as error_info:
        compute_corpus_statistics(CorpusSelection(str(clean_path.with_stem(name))))
    assert (error_info.value.path, error_info.value.line) == (str(clean_path.with_stem(name)), line)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"(a / b\n:ARG0)", "role `:ARG0` has no value"),
        (b"(a / b\n:ARG0 (c))", r"expected `\(variable / concept`"),
        (b"(a / b\n  (c / d))", "no role before it"),
        (b"(a / b :x (c / d))\n:y 1)", "outside any graph"),
        (b"(a / b\n:quant 1/2)", "needs quotes"),
        ("(a / b\n:op1 “Nessa”)".encode(), "curly quotes"),
        (b"# ::id 1\n# ::snt caf\xe9\n(c / cafe)", "not UTF-8"),
        (b"(a / b)\nThe end.", "not AMR"),
        (
            b"(a / b\n" + b"".join(b" :x (v%d / c)" % number for number in range(MAX_VARIABLES)) + b")",
            "more than",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_graph_is_rejected(tmp_path, text, cause):
    (tmp_path / "bad.amr").write_bytes(text)
    with pytest.raises(InputFileError, match=cause) as error_info:
        read_contents(tmp_path / "bad.amr")
    assert error_info.value.line == 2


def test_scanning_continues_after_each_error(clean_path, tmp_path):
    names = ["extra-paren", "missing-paren", "unclosed-quote", "variable-defined-twice"]
    (tmp_path / "all.amr").write_text("".join(clean_path.with_stem(name).read_text() for name in names))
    is_error = [bool(entry.error) for entry in scan_corpus(tmp_path / "all.amr")]
    assert is_error == [False, True, False] * 4


def test_sentence_extends_to_the_end_of_its_line(cases_directory):
    sentences = [entry.sentence for entry in read_corpus(cases_directory / "graphs.amr")]
    assert sentences[-2] == "Call Kiln::fire (see #12) :: then wait ::id 5 :)"


def test_sentence_without_a_graph_keeps_its_position(tmp_path):
    (tmp_path / "c.amr").write_text(
        "# ::snt one\n\n# ::snt two\n# ::status too-long\n(a / amr-empty)\n\n"
        "# ::snt three\n(t / three)\n# ::snt four\n"
    )
    entries = [(sentence, graph is not None) for _, sentence, graph in read_contents(tmp_path / "c.amr")]
    assert entries == [("one", False), ("two", False), ("three", True), ("four", False)]


@pytest.mark.parametrize(("first", "second"), [("tok", "tok"), ("snt", "tok"), ("snt", "id 2\n# ::snt")])
def test_sentence_without_a_graph_is_not_merged_with_the_next(tmp_path, first, second):
    (tmp_path / "c.amr").write_text(f"# ::{first} A\n\n# ::{second} B\n(b / b)")
    [graphless, complete] = read_contents(tmp_path / "c.amr")
    assert (graphless, complete[1]) == ((None, "A", None), "B")


def test_directories_globs_uris_and_gzip_are_read(clean_path, tmp_path):
    (tmp_path / "b.txt").write_text("# ::id last\n(z / zero)")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(clean_path.read_bytes()))
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    for source in (tmp_path, f"{tmp_path}/*.txt*", tmp_path.as_uri(), f"{tmp_path.as_uri()}/**/*.txt*"):
        assert [name for name, _, _ in read_contents(source)] == [
            "harbour.1",
            "harbour.2",
            "harbour.3",
            "last",
        ]
    with pytest.raises(InputFileError, match="no such file"):
        read_contents(tmp_path / "*.amr")


def test_unicode_separators_do_not_end_a_line(cases_directory):
    assert len(list(read_lines(str(cases_directory / "sentences.txt")))) == 29
