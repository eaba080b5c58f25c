import pytest
from exactscm.errors import ModelError
from exactscm.graphs.graph import Graph


def test_edges_chains_and_lone_nodes():
    graph = Graph("Y <- X; Z -> X -> Y <-> X\r\n\r\n  Lone;; X <-> Y # hidden")
    assert graph.parents == {"Y": ("X",), "X": ("Z",), "Z": (), "Lone": ()}
    assert graph.confounded == (("Y", "X"),)
    assert [name for name in graph.order if name != "Lone"] == ["Z", "X", "Y"]


def test_backticks_hold_any_name():
    graph = Graph("`hours per week`->`a -> b; #c`<->größe")
    assert graph.parents["a -> b; #c"] == ("hours per week",)
    assert graph.confounded == (("a -> b; #c", "größe"),)


def test_walks_and_c_components():
    graph = Graph("W -> Z -> X -> Y; W -> Y; W <-> X; W <-> Y; Lone")
    assert graph.ancestors("X") == {"W", "Z"}
    assert graph.ancestors("X", "Z") == {"W", "Z"}
    assert graph.ancestors("Y", held=["X"]) == {"W", "X"}
    assert graph.descendants("Z") == {"X", "Y"}
    assert graph.descendants("Lone") == set()
    assert graph.c_components() == [{"W", "X", "Y"}, {"Z"}, {"Lone"}]
    assert graph.c_components("XYZ") == [{"Z"}, {"X"}, {"Y"}]
    assert sorted(map(sorted, graph.hidden_causes("WXY"))) == [["W", "X"], ["W", "Y"]]


def test_a_printed_report_does_not_load_networkx(capped):
    model = """xs.SCM({"U": "bernoulli(0.5)"}, {"X": "bernoulli(0.5)", "Y": "X * U"})"""
    report = f"str(xs.explain({model}, x='X', x0=0, x1=1, y='Y'))"
    assert capped(f"{report} and 'networkx' in sys.modules") == "False"


def test_a_long_chain_needs_no_recursion():
    names = [f"V{i}" for i in range(20_000)]
    assert Graph(" -> ".join(names)).order == tuple(names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A -> B -> C; C -> A", "cycle: A -> B -> C -> A"),
        ("A <-> A", "from A to itself"),
        ("A -> B\nB ->", "line 2 of the graph: a name is missing after 'B ->'"),
        ("-> B", "cannot read '->' at the start"),
        ("A -> B, B -> C", "cannot read ','"),
        ("hours per week -> B", "cannot read 'per'.*backticks"),
        ("`A -> B", "cannot read '`'"),
        (" ; ", "empty"),
        ([("A", "B")], "must be text, not list"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ModelError, match=message):
        Graph(text)
