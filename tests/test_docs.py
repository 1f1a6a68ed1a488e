"""Every example in the manual gives the output that it shows, and the references leave nothing out."""

import contextlib
import doctest
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import bucketwise as bw
from bucketwise.cli.entry import COMMANDS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
DASK_PORT = "8786"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    chosen = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=[page.stem for page in chosen])


@pages_with("pycon")
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = doctest.DocTestParser().get_doctest("\n\n".join(blocks(page, "pycon")), {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=FLAGS, verbose=False).run(session)
    assert result.attempted
    assert not result.failed


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def stop(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are written for a POSIX shell")
@pages_with("console")
def test_shell_examples(page, tmp_path):
    """A line that ends in & runs until the page is done."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = {"shell": True, "cwd": tmp_path, "env": os.environ | {"PATH": path}, "stderr": subprocess.STDOUT}
    text = "".join(blocks(page, "console")).replace(DASK_PORT, free_port()).replace("\\\n", "")
    with contextlib.ExitStack() as servers:
        for line, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            command = line.rpartition("uv run ")[2]
            if command.endswith("&"):
                server = subprocess.Popen(command[:-1], stdout=subprocess.DEVNULL, start_new_session=True, **shell)
                servers.callback(stop, server)
                continue
            output = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", timeout=120, **shell).stdout
            assert doctest.OutputChecker().check_output(expected, output, FLAGS), f"$ {line}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=[page.stem for page in PAGES])
def test_links_lead_somewhere_and_no_example_escapes(page):
    text = page.read_text(encoding="utf-8")
    assert "```python" not in text
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_api_reference_has_every_name():
    text = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    assert [name for name in bw.__all__ if not re.search(rf"`{name}[`(]", text)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_line_reference_has_every_option(cli, command):
    text = (ROOT / "docs" / "reference" / "command-line.md").read_text(encoding="utf-8")
    usage = cli.run(command, "--help")[1].partition("\n\n")[0]
    options = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", usage)) - {"-h"}
    assert [word for word in [command, *options] if not re.search(rf"[` ]{word}[` ]", text)] == []
