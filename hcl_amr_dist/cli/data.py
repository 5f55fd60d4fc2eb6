"""`hcl-amr data`"""

import json
from dataclasses import asdict, replace
from typing import Annotated

from typer import Argument, Option, Typer

from hcl_amr_dist.cli.options import JsonOption
from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.files import get_corpora_directory

data_app = Typer(help="List and download the public corpora, into $AMR_CORPORA.", no_args_is_help=True)


@data_app.command("list")
def list_corpora(as_json: JsonOption = False) -> None:
    """List the corpora with their licences. Those marked restricted need --accept-terms."""
    from hcl_amr_dist.data.catalog import load_catalog

    directory = get_corpora_directory()
    corpora = load_catalog().values()
    is_present = {
        corpus.name: all((directory / path).exists() for path in corpus.outputs) for corpus in corpora
    }
    if as_json:
        print(
            json.dumps(
                [asdict(corpus) | {"is_present": is_present[corpus.name]} for corpus in corpora], indent=2
            )
        )
        return
    rows = [
        [
            corpus.name,
            corpus.description,
            corpus.licence,
            "yes" if corpus.is_restricted else "",
            "yes" if is_present[corpus.name] else "",
        ]
        for corpus in corpora
    ]
    header = ["name", "content", "licence", "restricted", "downloaded"]
    print_table(f"Corpora in {directory}", header, rows, text_column_count=len(header))


@data_app.command("download")
def download_corpora(
    names: Annotated[list[str], Argument(metavar="NAME...", help="Names from `data list`, or `all`.")],
    base_url: Annotated[
        str, Option("--base-url", help="A mirror that serves OWNER/REPOSITORY/COMMIT/PATH.")
    ] = "https://raw.githubusercontent.com",
    accepts_terms: Annotated[
        bool, Option("--accept-terms", help="Allow non-commercial and unlicensed corpora.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Download, verify, convert and split corpora."""
    from hcl_amr_dist.data.catalog import load_catalog
    from hcl_amr_dist.data.download import download_corpus

    catalog = load_catalog()
    directory = get_corpora_directory()
    unknown_names = [name for name in names if name not in (*catalog, "all")]
    if unknown_names:
        raise UserError(f"there is no corpus `{unknown_names[0]}`; the names are {', '.join(catalog)}")
    corpora = [corpus for name, corpus in catalog.items() if name in names or "all" in names]
    restricted = [corpus for corpus in corpora if corpus.is_restricted]
    if restricted and not accepts_terms:
        heading = "these corpora are non-commercial or unlicensed; if that suits your use, add --accept-terms"
        raise UserError("\n  ".join([heading, *(f"{corpus.name}: {corpus.notice}" for corpus in restricted)]))
    for corpus in corpora:
        print(f"{corpus.name}: {corpus.notice}", flush=True)
        outputs = {
            path: sources
            for path, sources in corpus.outputs.items()
            if overwrite or not (directory / path).exists()
        }
        graph_counts = (
            download_corpus(replace(corpus, outputs=outputs), directory, base_url) if outputs else {}
        )
        for path in corpus.outputs:
            print(
                f"  {directory / path}: "
                + (f"{graph_counts[path]:,} graphs" if path in outputs else "exists already")
            )
