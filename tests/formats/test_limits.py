"""Small files that stand for huge ones are refused under a cap on memory and time."""

import gzip
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's rlimits")

LOAD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
import exactscm as xs
try:
    xs.load(sys.argv[1])
except xs.Error as refusal:
    print(type(refusal).__name__, refusal)
"""


def repeated(head, piece, mebibytes):
    """A gzip stream: the head, then the piece over and over."""
    member = gzip.compress(piece * (2**20 // len(piece)))
    return gzip.compress(head) + member * mebibytes


def default_rows(parents, children):
    roots = [f"P{i}" for i in range(parents)]
    headers = {name: name for name in roots}
    headers |= {f"C{i}": f"C{i} | {', '.join(roots)}" for i in range(children)}
    return "".join(
        f"variable {name} {{ type discrete [2] {{ a, b }}; }}"
        f"probability ( {header} ) {{ default 0.5, 0.5; }}"
        for name, header in headers.items()
    ).encode()


def noisy_max(parents):
    roots, states = [f"P{i}" for i in range(parents)], '<state id="a"/><state id="b"/>'
    table = "<probabilities>0.5 0.5</probabilities>"
    nodes = "".join(f'<cpt id="{name}">{states}{table}</cpt>' for name in roots)
    return f"""<smile><nodes>{nodes}<noisymax id="Y">{states}
        <parents>{" ".join(roots)}</parents><strengths>{"0 1 " * parents}</strengths>
        <parameters>{"0.5 0.5 0 1 " * parents} 0 1</parameters>
        </noisymax></nodes></smile>""".encode()


def entities(body):
    levels = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    return f'<!DOCTYPE BIF [<!ENTITY e0 "ha">{levels}]>{body}'.encode()


def attributes(count):
    return f"<smile {' '.join(f'a{i}={chr(34) * 2}' for i in range(count))}/>".encode()


ROOT = b"variable A { type discrete [2] { a, b }; } probability (A) { table "
FILES = {
    "blanks.bif.gz": (lambda: repeated(b"", b" ", 4000), "TooLarge", "256 MiB"),
    "numbers.bif.gz": (lambda: repeated(ROOT, b"0 ", 80), "TooLarge", "numbers in a"),
    "states.net.gz": (
        lambda: repeated(b"node A { states = (", b"a ", 10),
        "TooLarge",
        "states",
    ),
    "names.bif.gz": (lambda: repeated(b"variable ", b"a,", 10), "TooLarge", "names"),
    "default.bif": (lambda: default_rows(40, 1), "TooLarge", '"C0" has 2.199e12'),
    "defaults.bif": (lambda: default_rows(20, 1000), "TooLarge", '"C15"'),
    "parents.bif": (lambda: default_rows(2000, 1), "TooLarge", "64 parents"),
    "noisy.xdsl": (lambda: noisy_max(1001), "TooLarge", "1000 parents"),
    "deep.xml": (lambda: b"<a>" * 10**6, "TooLarge", "100 levels"),
    "wide.xml.gz": (lambda: repeated(b"<BIF>", b"<a/>", 10), "TooLarge", "elements"),
    "attributes.xdsl": (lambda: attributes(300_000), "ModelError", "no <nodes>"),
    "text.xml": (lambda: entities("<BIF>&e12;</BIF>"), "ModelError", "&e12;"),
    "value.xml": (lambda: entities('<BIF a="&e12;"/>'), "ModelError", "e12"),
    "deep.net": (
        lambda: b"node A { states = (a); } potential (A) { data = " + b"(" * 10**6,
        "ModelError",
        "end of the file",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_refused_quickly(name, tmp_path):
    content, refusal, cause = FILES[name]
    (tmp_path / name).write_bytes(content())
    command = [sys.executable, "-c", LOAD, tmp_path / name]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert run.stdout.startswith(refusal), run.stdout + run.stderr
    assert cause in run.stdout
    assert len(run.stdout) < 1000
