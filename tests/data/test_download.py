import hashlib
from dataclasses import replace
from pathlib import Path

import pytest

from hcl_amr_dist import UserError
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.config import load_config
from hcl_amr_dist.data.catalog import find_corpus_licences, load_catalog
from hcl_amr_dist.data.download import download_corpus
from tests.file_server import serve_files

JOBS_DIRECTORY = Path(__file__).parents[2] / "jobs"


@pytest.fixture(autouse=True)
def isolate_directories(monkeypatch, tmp_path):
    monkeypatch.delenv("AMR_CORPORA", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_corpus_is_verified_split_and_found_by_its_job(invoke_cli, monkeypatch):
    content = "".join(
        f"# ::id lpp.{number}\n# ::snt Go .\n(g / go-02)\n\n" for number in range(1, 301)
    ).encode()
    corpus = load_catalog()["little-prince"]
    job = JOBS_DIRECTORY / "little-prince.yaml"
    [source] = corpus.sha256
    with pytest.raises(UserError, match=r"hcl-amr data download little-prince$"):
        invoke_cli("train", job)
    with serve_files({f"/{corpus.repository}/{corpus.commit}/{source}": content}) as (url, _):
        with pytest.raises(UserError, match="its SHA-256 is"):
            invoke_cli("data", "download", corpus.name, "--base-url", url)
        monkeypatch.setitem(
            load_catalog(), corpus.name, replace(corpus, sha256={source: hashlib.sha256(content).hexdigest()})
        )
        assert corpus.licence in invoke_cli("data", "download", corpus.name, "--base-url", url).out
    data = load_config(job).data
    first_ids = [next(read_corpus(path)).id for path in (*data.held_out_sources, *data.train)]
    assert first_ids == ["lpp.1", "lpp.146", "lpp.289"]
    assert find_corpus_licences(list(data.train)) == {corpus.name: corpus.notice}


def test_restricted_corpus_needs_consent(invoke_cli):
    with serve_files({}) as (url, _), pytest.raises(UserError, match=r"--accept-terms\n.*CC BY-NC"):
        invoke_cli("data", "download", "massive", "--base-url", url)


def download_texts(name, text_by_source, directory):
    """Download the catalog's corpus `name` with only the sources in `text_by_source`."""
    corpus = load_catalog()[name]
    outputs = {output: sources[:1] for output, sources in corpus.outputs.items()}
    contents = {source: text.encode() for source, text in text_by_source.items()}
    hashes = {source: hashlib.sha256(content).hexdigest() for source, content in contents.items()}
    prefix = f"/{corpus.repository}/{corpus.commit}/"
    with serve_files({prefix + source: content for source, content in contents.items()}) as (url, _):
        download_corpus(replace(corpus, outputs=outputs, sha256=hashes), directory, url)
    return [list(read_corpus(directory / output)) for output in corpus.outputs]


def test_open_sts_corpus_excludes_the_non_commercial_genres(tmp_path):
    genres = ["MSRpar", "headlines", "MSRvid", "deft-news", "answers-forums", "images"]
    texts = {
        "sts/orig.train.txt": "".join(f"main\t{genre}\n" for genre in genres),
        "sts/main/src.train.amr": "".join(f"# ::snt {genre}\n(t / thing)\n\n" for genre in genres),
    }
    outputs = download_texts("bamboo-sts-open", texts, tmp_path)
    assert [[entry.sentence for entry in output] for output in outputs] == [
        ["headlines"],
        ["answers-forums"],
        ["images"],
    ]


def test_ewt_titles_get_underscores(tmp_path):
    text = '# ::snt New York\n(c / city :wiki "New York City" :mod "New York")\n'
    [[entry]] = download_texts("ewt", {"parse_results/amrbart_ewt/post_sc.txt": text}, tmp_path)
    assert entry.graph.nodes["c"].branches == [(":wiki", '"New_York_City"'), (":mod", '"New York"')]
