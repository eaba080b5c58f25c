"""The forms in which particular programs write networks."""

import json
import pickle
from fractions import Fraction

import exactscm as xs
import numpy as np
import pytest

NODES = """node A { states = (a b); } node B { states = (a b c); }
node C { states = (a b); } potential (A) { data = (1 6); } potential (B) { }"""


@pytest.fixture
def load(tmp_path):
    def load(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return xs.load(tmp_path / name)

    return load


def test_hugin_rows_are_weights(load, tmp_path):
    data = "1 0 2 2 1 3 -6e-8 1 0.5 0.5 0 9"
    table = f"potential (C | A B) {{ data = ({data}); }}"
    m = load("a.oobn", f'net {{ a = "two\nlines"; }} {NODES} {table}')
    assert m.prob("A == 'a' and B == 'c'", exact=True) == Fraction(1, 21)
    assert m.prob("C(A='b', B='a') == 'a'") == 0
    for name in ("b.bif", "b.toml"):
        m.save(tmp_path / name)
        assert xs.load(tmp_path / name).prob("C == 'a'") == pytest.approx(19 / 84)


@pytest.mark.parametrize(("version", "chance"), [("0.17.3", 2 / 3), ("0.18.0", 4 / 5)])
def test_an_old_agrum_runs_the_first_parent_fastest(load, version, chance):
    table = "potential (C | A B) { data = (1 1 2 1 3 1 4 1 5 1 6 1); }"
    m = load("a.net", f'net {{ software = "aGrUM {version}"; }} {NODES} {table}')
    assert m.prob("C(A='b', B='a') == 'a'") == pytest.approx(chance)


def test_xml_keeps_its_encoding_under_any_name_and_may_have_bad_comments(load):
    text = """<?xml version="1.0" encoding="koi8-r"?><BIF><NETWORK><!- да ->
    <VARIABLE><NAME>A</NAME><OUTCOME>да</OUTCOME><!- x -><OUTCOME>нет</OUTCOME>
    </VARIABLE><DEFINITION><FOR>A</FOR><TABLE>1 0</TABLE></DEFINITION>
    </NETWORK></BIF>"""
    assert load("a.bif", text, "koi8-r").states("A") == ["да", "нет"]


@pytest.mark.parametrize("parents", [3, 14, 100])
def test_a_noisy_max_node_of_any_width(load, tmp_path, parents):
    rng = np.random.default_rng(parents)
    priors = rng.dirichlet([1, 1, 30], parents)
    draws = rng.dirichlet([1, 1, 3], (parents, 3))
    draws[:, 2] = [0, 0, 1]
    leak = np.array([0.01, 0.02, 0.97])

    def spaced(numbers):
        return " ".join(map(str, np.ravel(numbers)))

    states = """<state id="z"/><state id="it's"/><state id="a"/>"""
    names = [f"P-{i}" for i in range(parents)]
    nodes = "".join(
        f'<cpt id="{name}">{states}<probabilities>{spaced(p)}</probabilities></cpt>'
        for name, p in zip(names, priors, strict=True)
    )
    m = load(
        "a.xdsl",
        f"""<smile><nodes>{nodes}<noisymax id="Y">{states}
        <parents>{spaced(names)}</parents><strengths>{"1 0 2 " * parents}</strengths>
        <parameters>{spaced(draws[:, [1, 0, 2]])} {spaced(leak)}</parameters>
        </noisymax></nodes></smile>""",
    )
    each = np.vstack([np.einsum("ps,psk->pk", priors, draws), leak])
    no_earlier = each[:, ::-1].cumsum(axis=1).prod(axis=0)
    expected = dict(
        zip(["a", "it's", "z"], np.diff(no_earlier, prepend=0), strict=True)
    )
    m.save(tmp_path / "a.toml")
    for model in (m, pickle.loads(pickle.dumps(m)), xs.load(tmp_path / "a.toml")):
        assert model.marginals()["Y"] == pytest.approx(expected)
        assert sorted(model.parents("Y")) == sorted(names)


@pytest.mark.parametrize("parents", [3, 15, 16, 40])  # 15 is the widest table.
def test_a_noisy_max_node_of_any_width_fixes_no_mechanism(load, tmp_path, parents):
    states = '<state id="on"/><state id="off"/>'
    names = [f"P{i}" for i in range(parents)]
    nodes = "".join(
        f'<cpt id="{name}">{states}<probabilities>.1 .9</probabilities></cpt>'
        for name in names
    )
    m = load(
        "a.xdsl",
        f"""<smile><nodes>{nodes}<noisymax id="Y">{states}
        <parents>{" ".join(names)}</parents><strengths>{"0 1 " * parents}</strengths>
        <parameters>{".2 .8 0 1 " * parents} .5 .5</parameters>
        </noisymax></nodes></smile>""",
    )
    models = [m]
    if parents != 15:
        m.save(tmp_path / "a.toml")
        models += [xs.load(tmp_path / "a.toml"), m.with_predictor("D", "1")]
    on, off = "Y(P0='on') == 'on'", "Y(P0='off') == 'on'"
    effect = pytest.approx(0.2 * 0.5 * 0.98 ** (parents - 1))
    for model in models:
        assert model.mean(f"({on}) - ({off})") == effect
        report = xs.explain(model, x="P0", x0="off", x1="on", y="Y == 'on'")
        assert report["TE"] == effect
        assert model.prob(on, given="P0 == 'on' and Y == 'on'") == 1
        with pytest.raises(xs.NotIdentified):
            model.prob(f"{on} and {off}")
        with pytest.raises(xs.NotIdentified):
            model.prob(off, given="P0 == 'on' and Y == 'on'")
        with pytest.raises(xs.NotIdentified):
            model.sample(5, seed=0, columns=["Y(P0='off')"])
    if parents > 15:
        with pytest.raises(xs.NotIdentified, match="any_mechanism"):
            m.prob(f"{on} and {off}", coupling="monotone")
        with pytest.raises(xs.NotIdentified, match="any_mechanism"):
            m.bounds(f"{on} and {off}")
        drawn = m.replace(Y=m.endogenous["Y"].removeprefix("any_mechanism"))
        assert drawn.prob(f"{on} and not {off}") == effect


def test_a_parent_of_many_states_is_saved(load, tmp_path):
    size = 160_000
    states = ", ".join(f"s{i}" for i in range(size))
    text = f"""variable A {{ type discrete [{size}] {{ {states} }}; }}
    variable B {{ type discrete [2] {{ a, b }}; }}
    probability (A) {{ table {"0 " * (size - 1)} 1; }}
    probability (B | A) {{ default 1 0; (s{size - 1}) 0.25 0.75; }}"""
    load("a.bif", text).save(tmp_path / "b.bif")
    assert f"(s{size - 1}) 0.25, 0.75;" in (tmp_path / "b.bif").read_text()


def test_shared_dialects(shared):
    folder = shared / "cases" / "formats"
    cases = json.loads((folder / "refused.json").read_text(encoding="utf-8"))
    assert cases
    for name, expected in cases.items():
        found = xs.load(folder / name).marginals()
        for variable, chances in expected.items():
            for state, p in chances.items():
                assert found[variable].get(state, 0) == pytest.approx(p, abs=1e-7), name
