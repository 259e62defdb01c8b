"""What the manual points to exists: files, headings and the tools' flags."""

import re
import shlex
import sys
from importlib.metadata import distribution
from urllib.parse import unquote, urlsplit

import pytest
import typer
from manual import CHECKOUT, PAGES, Page

SCRIPTS = {script.name: script for script in distribution("rlscope").entry_points}
# From a tool's name to the end of its command. It only looks ahead, since one tool may wrap another.
CALL = re.compile(r"""(?<![\w-])(?=(rls-[a-z-]+ (?:[^\n"'|&;#)]|"[^"]*"|'[^']*')*))""")


def broken_links(page):
    for link in map(urlsplit, page.links):
        target = page.path.parent / unquote(link.path or page.path.name)
        if not link.scheme and not (target.exists() and link.fragment in {"", *anchors_of(target)}):
            yield link.geturl()


def anchors_of(path):
    return Page(path).anchors if path.suffix == ".md" else ()


def refused_calls(page):
    for block in page.code_blocks:
        for call in CALL.findall(block.replace("\\\n", " ")):
            if not is_understood(shlex.split(call)):
                yield call


def is_understood(words):
    """The tool chooses its command as it always does, and then only parses the options."""

    def parse(app, args=None, **_):
        command, rest = typer.main.get_command(app), list(sys.argv[1:] if args is None else args)
        while command:
            context = typer.Context(command, **command.context_settings)
            rest = command.make_parser(context).parse_args(rest)[1]
            command = getattr(command, "commands", {}).get(rest.pop(0)) if rest else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.Typer, "__call__", parse)
        # --help keeps a tool from any shortcut that would do the work without Typer.
        patch.setattr(sys, "argv", [words[0], "--help", *words[1:]])
        try:
            if words[0] in SCRIPTS:
                SCRIPTS[words[0]].load()()
        except (typer.TyperException, SystemExit):
            return False
    return words[0] in SCRIPTS


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_resolve_and_flags_exist(page):
    assert [*broken_links(page), *refused_calls(page)] == []


def test_the_readme_leads_to_every_page():
    linked = {CHECKOUT / urlsplit(link).path for link in PAGES[0].links}
    assert [page.path.name for page in PAGES[1:] if page.path not in linked] == []


def test_the_checks_tell_right_from_wrong(tmp_path):
    right = [
        "rls-prof --replace python train.py --the-scripts-own --rlscope-directory D  # --a-comment",
        "rls-run --task TexMetricsTask --directory D | sort --unique",
    ]
    wrong = [
        "rls-plot --title 'two\nlines' --colour",
        "rls-prof python train.py --rlscope-folder D",
        "rls-run --directory D",
        "rls-absent --help",
    ]
    page = Page(tmp_path / "page.md")
    page.path.write_text(
        "# `rls-prof`, in brief\n[a](#rls-prof-in-brief) [b](#absent) ![c](absent.png) [d](page.md)\n```\n"
        + "\n".join([*right, *wrong, "rls-run-expr --sh Q --append \\\n  rls-prof --absent python\n```\n"])
    )
    assert list(broken_links(page)) == ["#absent", "absent.png"]
    assert list(refused_calls(page)) == [*wrong, "rls-prof --absent python"]
