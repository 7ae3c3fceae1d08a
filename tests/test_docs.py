"""The manual's examples run, its commands exist and its links lead somewhere."""

import re
import shlex
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt

from napari_woperator.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, language):
    """Return the fenced blocks marked with exactly this, so that ``python notest`` is passed over."""
    return [token for token in tokens(page) if token.type == "fence" and token.info.strip() == language]


def command_lines(page):
    """Return the arguments of each ``woperator`` line in the page's shell blocks."""
    text = "".join(block.content for block in blocks(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"^[ \t]*(?:\w+=\S+ +)*woperator (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    return [token.attrs[key] for token in inline for key in ("href", "src") if key in token.attrs]


def anchors(page):
    """Return the names that GitHub gives to a page's headings."""
    titles = [title for opening, title in pairwise(tokens(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.content.lower()).replace(" ", "-") for title in titles}


def pages_with(find):
    found = [pytest.param(page, id=page.relative_to(ROOT).as_posix()) for page in PAGES if find(page)]
    assert found
    return pytest.mark.parametrize("page", found)


@pages_with(lambda page: blocks(page, "python"))
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        # The blank lines make a traceback point at the page's own line.
        exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)


@pages_with(command_lines)
def test_commands_and_their_options_exist(page):
    for name, *arguments in command_lines(page):
        if name not in COMMANDS or "--help" in arguments:
            assert main([name, *arguments]) == 0
        else:
            app = typer.Typer()
            import_module(f"napari_woperator.cli.{name}").register(app)
            # This parses without running, and raises on an unknown option or a missing argument.
            typer.main.get_command(app).make_context(name, arguments)


@pages_with(links)
def test_relative_links_resolve(page):
    def resolves(link):
        target = page.parent / unquote(link.path) if link.path else page
        return target.exists() and (not link.fragment or unquote(link.fragment) in anchors(target))

    assert [link.geturl() for link in map(urlsplit, links(page)) if not (link.scheme or resolves(link))] == []
