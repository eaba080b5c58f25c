import pytest
from exactscm.errors import ModelError
from exactscm.graphs.text import parse_graph


def test_edges_chains_and_lone_nodes():
    graph = parse_graph("Y <- X; Z -> X -> Y <-> X\r\n\r\n  Lone;; X <-> Y # hidden")
    assert graph.parents == {"Y": ("X",), "X": ("Z",), "Z": (), "Lone": ()}
    assert graph.confounded == (("Y", "X"),)
    assert [name for name in graph.order if name != "Lone"] == ["Z", "X", "Y"]


def test_backticks_hold_any_name():
    graph = parse_graph("`hours per week`->`a -> b; #c`<->größe")
    assert graph.parents["a -> b; #c"] == ("hours per week",)
    assert graph.confounded == (("a -> b; #c", "größe"),)


def test_a_long_chain_needs_no_recursion():
    names = [f"V{i}" for i in range(20_000)]
    assert parse_graph(" -> ".join(names)).order == tuple(names)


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
        parse_graph(text)
