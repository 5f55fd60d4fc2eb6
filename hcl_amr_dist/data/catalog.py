"""The public corpora that `hcl-amr data` can download, and their licences."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.files import find_files


@dataclass(frozen=True)
class PublicCorpus:
    """A restricted corpus is non-commercial or unlicensed. `sha256` has each repository file's hash."""

    name: str
    description: str
    credit: str
    licence: str
    is_restricted: bool
    repository: str
    commit: str
    converter: str
    outputs: dict[str, list[str]]
    sha256: dict[str, str]

    @property
    def notice(self) -> str:
        return f"{self.credit}, github.com/{self.repository}. Licence: {self.licence}"


@cache
def load_catalog() -> dict[str, PublicCorpus]:
    records = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return {name: PublicCorpus(name, **record) for name, record in records.items()}


def find_public_corpora(paths: Iterable[str]) -> list[PublicCorpus]:
    """Return the corpora of which `paths` has a file, by its last two components."""
    names = {"/".join(path.split("/")[-2:]) for path in paths}
    return [corpus for corpus in load_catalog().values() if not names.isdisjoint(corpus.outputs)]


def find_corpus_licences(sources: list[str]) -> dict[str, str]:
    return {corpus.name: corpus.notice for corpus in find_public_corpora(find_files(sources))}


def require_corpora(sources: list[str]) -> None:
    """Raise if a source has no files. For public corpora, the error names the command that downloads them."""
    errors = []
    for source in sources:
        try:
            find_files(source)
        except InputFileError as error:
            errors.append(error)
    corpora = find_public_corpora(error.path for error in errors)
    if corpora:
        flags = ["--accept-terms"] if any(corpus.is_restricted for corpus in corpora) else []
        command = " ".join(["hcl-amr data download", *(corpus.name for corpus in corpora), *flags])
        raise InputFileError(
            errors[0].path, None, f"{errors[0].cause}. Get the public corpora with: {command}"
        )
    if errors:
        raise errors[0]
