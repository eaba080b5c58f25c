//! What the readers make of good files, and what they say of bad ones.

mod common;

use common::{GARDENS, read_as, sample};
use exactscm_formats::{Error, Variable, write_bif};

fn variable(name: &str, states: &[&str], parents: &[usize], table: &[f64]) -> Variable {
    let states = states.iter().map(|&state| state.into()).collect();
    Variable {
        name: name.into(),
        states,
        parents: parents.into(),
        table: table.into(),
        noisy_max: None,
    }
}

fn garden() -> Vec<Variable> {
    let crop = [0.1, 0.9, 0.2, 0.8, 0.3, 0.7, 0.4, 0.6, 0.55, 0.45, 0.65, 0.35];
    vec![
        variable("Rain", &["dry", "wet"], &[], &[0.7, 0.3]),
        variable("Soil", &["clay", "light loam", "tørv"], &[0], &[0.5, 0.3, 0.2, 0.1, 0.25, 0.65]),
        variable("Crop", &["good", "poor"], &[1, 0], &crop),
    ]
}

fn edited(name: &str, old: &str, new: &str) -> Result<Vec<Variable>, Error> {
    let text = sample(name);
    assert!(text.contains(old), "{name} lacks {old}");
    read_as(name, &text.replace(old, new))
}

#[test]
fn every_format_gives_the_same_network_with_any_line_ends() {
    for name in GARDENS {
        for end in ["\n", "\r\n", "\r"] {
            assert_eq!(edited(name, "\n", end), Ok(garden()), "{name}");
        }
        assert_eq!(read_as(name, &format!("\u{feff}{}", sample(name))), Ok(garden()), "{name}");
    }
    assert_eq!(read_as("xml.bif", &sample("garden.xmlbif")), Ok(garden()));
}

#[test]
fn a_hugin_class_is_read() {
    let text = sample("garden.net").replace("net {", "class garden {").replace("text\"; }", "\";");
    assert_eq!(read_as(".net", &(text + "} % class")), Ok(garden()));
}

#[test]
fn hugin_states_without_labels_take_their_values() {
    for (attributes, states) in [
        (r#"states = ("" ""); subtype = boolean;"#, ["false", "true"]),
        (r#"states = ("" ""); subtype = number; state_values = (2 4.5);"#, ["2", "4.5"]),
        (r#"state_values = (0 1 infinity); states = ("" "");"#, ["0 - 1", "1 - infinity"]),
        (r#"states = ("a" "b\"c"); state_values = (2 4);"#, ["a", "b\"c"]),
        ("states = ((0;5) 12%é );", ["(0;5)", "12%é"]),
    ] {
        let read = edited("garden.net", "states = (good poor );", attributes).unwrap();
        assert_eq!(read[2].states, states);
    }
}

#[test]
fn bare_bif_names_may_hold_spaces_and_parentheses() {
    let text = r#"
        variable pay (k) { type discrete [ 4 ] { a, a) b, >20% (wet), 5" disk }; }
        variable Y { type discrete [ 2 ] { 0, 1 }; }
        probability ( pay (k) ) { table 0.1, 0.2, 0.3, 0.4; }
        probability ( Y | pay (k) ) {
            (a) b) 0.2, 0.8; (a) 0.1, 0.9; (>20% (wet)) 0.3, 0.7; // (a)
            ( 5" disk ) 0.4, 0.6;
        }"#;
    let states = ["a", "a) b", ">20% (wet)", "5\" disk"];
    let expected = vec![
        variable("pay (k)", &states, &[], &[0.1, 0.2, 0.3, 0.4]),
        variable("Y", &["0", "1"], &[0], &[0.1, 0.9, 0.2, 0.8, 0.3, 0.7, 0.4, 0.6]),
    ];
    assert_eq!(read_as(".bif", text), Ok(expected));
}

#[test]
fn labels_that_begin_alike_are_told_apart_in_any_order() {
    let states: Vec<String> = (0..120).map(|i| i.to_string()).collect();
    let row = |i: usize| [i as f64 / 128.0, 1.0 - i as f64 / 128.0];
    for step in [1, 7, 119] {
        let rows = (0..120).map(|i| i * step % 120);
        let rows: String = rows.map(|i| format!("({i}) {}, {};", row(i)[0], row(i)[1])).collect();
        let text = format!(
            "variable A {{ type discrete [120] {{ {} }}; }} probability (A) {{ table 1 {}; }}
             variable B {{ type discrete [2] {{ x, y }}; }} probability (B | A) {{ {rows} }}",
            states.join(", "),
            "0 ".repeat(119)
        );
        let expected: Vec<f64> = (0..120).flat_map(row).collect();
        assert_eq!(read_as(".bif", &text).unwrap()[1].table, expected);
    }
}

#[test]
fn rows_may_miss_one_by_a_thousandth_and_no_more() {
    let read = |row| edited("garden.bif", "0.5, 0.3, 0.2", row);
    for row in ["0.333, 0.333, 0.333", "0.334, 0.334, 0.333", "1.001, 0, -0", "0.999, 0e-999, 0"] {
        assert!(read(row).is_ok(), "{row}");
    }
    for row in ["0.333, 0.333, 0.332999999999", "0.334, 0.334, 0.333000000001"] {
        assert!(read(row).unwrap_err().to_string().contains("sums to"), "{row}");
    }
}

#[test]
fn decimals_of_any_length_give_the_nearest_float() {
    let text = sample("garden.bif");
    for places in 1..=20 {
        for step in 1..200 {
            let p = (f64::from(step) * 0.618_033_988_749_895).fract();
            let (p, q) = (format!("{p:.places$}"), format!("{:.places$}", 1.0 - p));
            let read = read_as(".bif", &text.replace("0.7, 0.3", &format!("{p}, {q}"))).unwrap();
            assert_eq!(read[0].table, [p.parse::<f64>().unwrap(), q.parse().unwrap()]);
        }
    }
}

#[test]
fn noisy_max_is_the_earliest_of_independent_draws() {
    let slugs = [[0.1, 0.2, 0.7], [0.0, 0.0, 1.0], [0.3, 0.5, 0.2]];
    let (frost, leak) = ([[0.0, 0.0, 1.0], [0.6, 0.3, 0.1]], [0.02, 0.08, 0.9]);
    let read = read_as(".xdsl", &sample("gates.xdsl")).unwrap();
    assert_eq!(read[2].table.len(), 18);
    for (i, row) in read[2].table.chunks(3).enumerate() {
        let mut expected = [0.0; 3];
        for (a, b, c) in (0..27).map(|k| (k / 9, k / 3 % 3, k % 3)) {
            expected[a.min(b).min(c)] += slugs[i / 2][a] * frost[i % 2][b] * leak[c];
        }
        assert!(row.iter().zip(expected).all(|(p, q)| (p - q).abs() < 1e-15), "{row:?}");
    }
    let chosen = read[3].table.chunks(3).map(|row| row.iter().position(|&p| p == 1.0).unwrap());
    assert_eq!(chosen.collect::<Vec<_>>(), [0, 0, 2, 1, 1, 2]);
}

#[test]
fn noisy_max_keeps_tiny_probabilities() {
    let read = edited("gates.xdsl", "0.02 0.08 0.9", "1e-30 2e-30 1").unwrap();
    assert_eq!(read[2].table[6..9], [1e-30, 2e-30, 1.0]);
}

#[test]
fn agrum_runs_the_first_xdsl_parent_fastest() {
    let read = edited("garden.xdsl", "\"GeNIe\"", "\"aGrUM 1.17.2\"").unwrap();
    let good: Vec<f64> = read[2].table.iter().copied().step_by(2).collect();
    assert_eq!(good, [0.1, 0.4, 0.2, 0.55, 0.3, 0.65]);
}

#[test]
fn odd_names_and_floats_survive_writing() {
    let odd = ["", " a ", "a, b", "(0, 5]", "{x}", "a|b", "//", "/* c", "a;", "table", "é\t\\"];
    let mut table = vec![0.0, 5e-324, 1e-300, 1e-7, 0.1 + 0.2, 1.0 / 3.0, 0.0, 0.0, 0.0, 0.0];
    table.push(1.0 - table.iter().sum::<f64>());
    for name in &odd[1..] {
        let network = vec![
            variable("one", &["only one"], &[1], &[1.0; 11]),
            variable(name, &odd, &[], &table),
            variable("Y", &odd, &[0, 1], &table.repeat(11)),
        ];
        assert_eq!(read_as(".bif", &write_bif(&network).unwrap()), Ok(network));
    }
    for state in ["5\"", "a\nb"] {
        let error = write_bif(&[variable("A", &[state], &[], &[1.0])]).unwrap_err();
        assert!(error.to_string().starts_with("variable \"A\": BIF cannot hold"));
    }
}

/// A sample, an edit, and a part of the message.
#[rustfmt::skip]
const FAULTS: &[(&str, &str, &str, &str)] = &[
    ("garden.bif", "0.2, 0.8", "2, 8", r#"line 25: in the table of "Crop", the row for "Soil" = "clay", "Rain" = "wet" is (2.0, 8.0): it sums to 10.0"#),
    ("garden.bif", "0.2, 0.8", "-0.2, 1.2", "-0.2 is not a probability"),
    ("garden.bif", "0.2, 0.8", "nan, 1", "NaN is not a probability"),
    ("garden.bif", "0.2, 0.8", "1e999, 1", "inf is not a probability"),
    ("garden.bif", "0.2, 0.8", "1e-999, 1", "a number that a float can hold"),
    ("garden.bif", "0.2, 0.8", "0.2.8", r#"expected a probability, but found "0.2.8;""#),
    ("garden.bif", "0.2, 0.8", "0,2, 0,8", "has 2 states, and each needs one number"),
    ("garden.bif", "0.2, 0.8;", "0.2, 0.8", "line 26: expected a probability"),
    ("garden.bif", "(clay, wet) 0.2, 0.8;", "", r#""Soil" = "clay", "Rain" = "wet" is missing"#),
    ("garden.bif", "(clay, wet)", "(clay, dry)", r#""Rain" = "dry" is given twice"#),
    ("garden.bif", "(clay, wet)", "(wet, clay)", r#""wet" is not a state of "Soil", whose states are "clay", "#),
    ("garden.bif", "(clay, wet)", "(clay)", "must name one state for each of the parents"),
    ("garden.bif", "(clay, wet)", "property a\n(clay, wet)", "property does not end"),
    ("garden.bif", "Soil, Rain", "Soil, Sun", r#"line 20: the table names "Sun", which is not declared"#),
    ("garden.bif", "Soil, Rain", "Soil, Soil", r#"lists the parent "Soil" twice"#),
    ("garden.bif", "Soil, Rain", "Soil, Crop", "it is its own parent"),
    ("garden.bif", "Crop | Soil, Rain", "Soil", r#"the table of "Soil" is given twice"#),
    ("garden.bif", "Crop | Soil, Rain", "", "the table names no variable"),
    ("garden.bif", "variable Crop", "variable Rain", r#"line 10: variable "Rain" is declared twice"#),
    ("garden.bif", "good, poor", "good, good", r#"lists the state "good" twice"#),
    ("garden.bif", "good, poor", "good, fair, poor", "declares 2 states, but lists 3"),
    ("garden.bif", "good, poor", "good, \"poor", "a quote is not closed"),
    ("garden.bif", "[ 3 ]", "[ 99999999999999999999 ]", "expected the number of states"),
    ("garden.bif", "[ 3 ]", "[ 9999999999999 ]", "but lists 3"),
    ("garden.bif", "discrete [ 3 ]", "continuous", r#""Soil" is a node of kind "continuous""#),
    ("garden.bif", "network garden {", "variable V { type discrete [1] {a};", r#""V" has no table"#),
    ("garden.bif", "network garden {", "variable V {", r#""V" has no states"#),
    ("garden.bif", "// Rows", "/* Rows", "line 1: this comment is never closed"),
    ("garden.bif", "// Rows", "Rows", "line 1: expected network, variable or probability"),
    ("garden_tables.bif", "0.45 0.35", "0.45", "needs 12 numbers, but has 11"),
    ("garden_tables.bif", "// for dry", "default 1 0 0;", "the default row is given twice"),
    ("garden.net", "node Crop", "decision Crop", r#"line 5: "Crop" is a node of kind "decision""#),
    ("garden.net", "node Crop", "utility Crop", r#""Crop" is a node of kind "utility""#),
    ("garden.net", "node Crop", "continuous node Crop", r#""Crop" is a node of kind "continuous""#),
    ("garden.net", "model_data = ( )", "model_data = (Rain)", "comes from Hugin expressions"),
    ("garden.net", "( 0.7 0.3 );", "();", "needs 2 numbers, but has 0"),
    ("garden.net", "( 0.7 0.3 );", "(0 0);", "it sums to 0.0"),
    ("garden.net", "( 0.7 0.3 );", "(1.01 -0.01);", "-0.01 is not a probability"),
    ("garden.net", "( 0.7 0.3 );", "(1 0); data = (0 1);", "data is given twice"),
    ("garden.net", "0.1 0.9 ) ( 0.2", "0.1 ) ( 0.9 0.2", r#"each row of "Crop" needs 2 numbers"#),
    ("garden.net", "(Rain |)", "(Sun |)", "belongs to no declared variable"),
    ("garden.xmlbif", "\"nature\"", "\"decision\"", r#"line 4: "Rain" is a node of kind "decision""#),
    ("garden.xmlbif", "<GIVEN>Soil", "<GIVEN>Sun", r#"has the parent "Sun", which is not declared"#),
    ("garden.xmlbif", "0.7 0.3<", "0.7 x<", "line 14: expected a probability"),
    ("garden.xmlbif", "<FOR>Rain</FOR>", "", "<DEFINITION> has no <FOR>"),
    ("garden.xmlbif", "</NETWORK>", "</NETWORK><NETWORK/>", "<NETWORK> is given twice"),
    ("garden.xmlbif", "</BIF>", "", r#""BIF" is never closed"#),
    ("garden.xmlbif", "</BIF>", "</BIF><BIF/>", "a second root"),
    ("garden.xmlbif", "&#101;", "&e;", r#""&e;" is none of XML's own entities"#),
    ("garden.xdsl", "</cpt>", "</table>", "line 7: the XML is not well formed: expected `</cpt>`"),
    ("garden.xdsl", "smile", "html", r#"the root element is "html""#),
    ("garden.xdsl", "id=\"good\"", "id=\"a\" id=\"b\"", "not well formed"),
    ("garden.xdsl", "id=\"good\"", "", r#""state" has no id"#),
    ("garden.xdsl", "</nodes>", "<utility id=\"U\"/></nodes>", r#""U" is a node of kind "utility""#),
    ("garden.xdsl", "</nodes>", "</nodes><dynamic/>", "a dynamic network"),
    ("garden.xdsl", "\"GeNIe\"", "\"aGrUM 3.4.0\"", "xs.from_pyagrum"),
    ("gates.xdsl", "2 0 1 1 0", "2 0 0 1 0", r#"must list 0 to 2 for "Slugs""#),
    ("gates.xdsl", "2 0 1 1 0", "2 0 1 1", "needs 5 strengths"),
    ("gates.xdsl", "0.02 0.08 0.9", "0.02 0.08 0.8", "row 6 of the parameters"),
    ("gates.xdsl", "wait wait", "wait", "needs 6 resulting states"),
    ("gates.xdsl", "wait wait", "wait run", r#""run" is not a state of "Action""#),
];

#[test]
fn each_fault_is_named() {
    for (name, old, new, message) in FAULTS {
        let error = edited(name, old, new).expect_err(new);
        assert!(error.to_string().contains(message), "{name}, {new}: {error}");
        assert!(!error.is_too_large());
    }
}
