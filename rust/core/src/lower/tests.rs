//! Snapshots of the graphs that queries become.

use super::{FACTUAL, Lowering, Site};
use crate::model::{Definition, Model};
use crate::runtime::Monitor;

fn model(equations: &[(&str, &str)]) -> Model {
    let define = |&(name, text): &(&str, &str)| (name.into(), Definition::Text(text.into()));
    Model::new(vec![], vec![], equations.iter().map(define).collect(), &Monitor::silent()).unwrap()
}

/// The nodes that a query reads, one a line.
fn graph_of(model: &Model, query: &str) -> String {
    let monitor = Monitor::silent();
    let formula = model.parse_query(query, &[]).unwrap();
    let mut lowering = Lowering::new(model, Vec::new(), &monitor);
    let term = lowering.term(&mut Site::query(&formula, FACTUAL), formula.root).unwrap();
    let root = lowering.settle(&term).unwrap().node();
    lowering.graph.show(&lowering.graph.ancestors([root]), &|var| model.name(var)).to_string()
}

fn mediation() -> Model {
    model(&[
        ("Z", "bernoulli(0.4)"),
        ("X", "bernoulli(0.3 + 0.4*Z)"),
        ("W", "bernoulli(0.2 + 0.5*X + 0.1*Z)"),
        ("Y", "bernoulli(0.1 + 0.3*X + 0.4*W)"),
    ])
}

#[test]
fn a_nested_counterfactual_becomes_the_nodes_that_the_manual_shows() {
    let graph = graph_of(&mediation(), "Y(X=1, W=W(X=0))");
    assert_eq!(
        graph,
        "n1 = draw Z() [0.4 0.6]\n\
         n2 = draw W(n1) [0.3 0.7] [0.2 0.8]\n\
         n3 = draw Y(n2) [0.8 0.2] [0.4 0.6]\n"
    );
    assert!(include_str!("../../../../docs/architecture.md").contains(&graph));
}

#[test]
fn worlds_share_what_they_do_not_change() {
    assert_eq!(
        graph_of(&mediation(), "W(X=1) > W(X=0)"),
        "n1 = draw Z() [0.4 0.6]\n\
         n2 = draw W(n1) [0.8 0.2] [0.7 0.3]\n\
         n3 = draw W(n1) [0.3 0.7] [0.2 0.8]\n\
         n4 = map(n2, n3) 0 1 0 0\n"
    );
}

#[test]
fn setting_a_variable_to_itself_changes_nothing() {
    let model = mediation();
    assert_eq!(graph_of(&model, "Y(X=X, W=W(X=X))"), graph_of(&model, "Y"));
    assert_eq!(graph_of(&model, "Y(W=W) - Y"), "n0 = map() 0\n");
}

#[test]
fn an_input_that_changes_nothing_is_dropped() {
    let model = model(&[("A", "bernoulli(0.5)"), ("B", "bernoulli(0.25)"), ("Y", "A*0 + B")]);
    assert_eq!(graph_of(&model, "Y"), "n2 = draw B() [0.25 0.75]\n");
}

#[test]
fn a_threshold_on_a_long_sum_is_one_node_however_it_is_written() {
    let names = ["A", "B", "C"];
    let model = model(&[
        (names[0], "uniform(range(7))"),
        (names[1], "uniform(range(7))"),
        (names[2], "uniform(range(7))"),
        ("P", "A + 2*B + C > 9"),
        ("Q", "2*(C/2 + B) > 9 - A"),
    ]);
    let graph = graph_of(&model, "P");
    assert_eq!(
        graph.lines().last(),
        Some("n4 = sum(n1, n2, n3) [0 1 2 3 4 5 6] [0 2 4 6 8 10 12] [0 1 2 3 4 5 6] cut at 10")
    );
    assert_eq!(graph_of(&model, "Q"), graph);
}

#[test]
fn a_fault_is_a_value_until_an_engine_finds_it_possible() {
    let (model, monitor) = (model(&[("X", "bernoulli(0.5)")]), Monitor::silent());
    let mut lowering = Lowering::new(&model, Vec::new(), &monitor);
    for (text, has_fault) in [("1 / X", true), ("1 / X if X else 0", false)] {
        let formula = model.parse_query(text, &[]).unwrap();
        let term = lowering.term(&mut Site::query(&formula, FACTUAL), formula.root).unwrap();
        assert_eq!(term.has_fault(), has_fault, "{text}");
    }
}
