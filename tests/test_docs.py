"""The manual's links resolve, and its commands and imports match the package."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from hcl_amr_dist.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def find_in_code_blocks(language, pattern):
    blocks = [
        block for page in PAGES for block in re.findall(f"(?s)```{language}\n(.*?)```", page.read_text())
    ]
    return sorted(set(re.findall(pattern, "".join(blocks).replace("\\\n", ""))))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / path if path else page).read_text())
        anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
        assert not anchor or anchor in anchors, f"{path}#{anchor}"


def test_documented_imports_exist():
    statements = find_in_code_blocks("python", r"(?m)^from hcl_amr_dist.*")
    assert statements
    exec("\n".join(statements), {})


@pytest.mark.parametrize("line", find_in_code_blocks("sh", r"(?m)(?:^|\| )hcl-amr ((?!--)[^|#\n]*)"))
def test_documented_command_parses(line):
    command = get_command(app)
    arguments = shlex.split(line)
    while hasattr(command, "commands"):
        context = command.make_context("hcl-amr", arguments)
        name, *arguments = [*context._protected_args, *context.args]
        command = command.commands[name]
    command.make_context(name, arguments)
