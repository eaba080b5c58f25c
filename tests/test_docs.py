"""Every Python block and every command in the manual runs."""

import re
import shlex
import shutil
from pathlib import Path

import exactscm as xs
import pytest
from click.testing import CliRunner
from exactscm.cli import COMMANDS, main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    """Each fenced block, padded so that its lines keep their numbers in a traceback."""
    text = page.read_text(encoding="utf-8")
    for found in re.finditer(rf"^```{language}\n(.*?)^```", text, re.M | re.S):
        yield "\n" * text.count("\n", 0, found.start(1)) + found[1]


def pages_with(language):
    pages = [page for page in PAGES if any(blocks(page, language))]
    ids = [page.relative_to(ROOT).as_posix() for page in pages]
    return pytest.mark.parametrize("page", pages, ids=ids)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pages_with("python")
def test_python_blocks(page):
    import matplotlib.pyplot as plt

    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)
    plt.close("all")


def test_the_readme_shows_what_its_example_prints(capsys):
    (example,), (output,) = (blocks(PAGES[0], kind) for kind in ("python", "text"))
    exec(example, {})
    assert capsys.readouterr().out.strip() == output.strip()


@pytest.mark.parametrize("name", ["language.md"])
def test_model_files(name):
    for block in blocks(ROOT / "docs" / name, "toml"):
        Path("model.toml").write_text(block)
        assert xs.load("model.toml").prob("X == 1") > 0


def test_commands():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = re.findall(r"^\$ exactscm (.* examples/.*)", text, re.M)
    assert commands
    for command in commands:
        result = CliRunner().invoke(main, shlex.split(command))
        assert result.exit_code == 0, result.output


def test_every_call_and_command_is_listed():
    text = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    # The architecture's page has the calls that are meant for the package's own layers.
    text += (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = [*xs.__all__, *xs._LEARNERS, *dir(xs.SCM)]
    listed = set(re.findall(r"`(?:xs\.|m\.)?(\w+)", text))
    assert {name for name in names if not name.startswith("_")} <= listed
    text = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| \[`(\w+)`\]", text, re.M) == COMMANDS


def test_links():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|png|svg|toml|py))[#)]", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
