//! Damaged files give a refusal or a sound network, never a panic.
//!
//! `ROUNDS=1000000 cargo test --release --test mutations` searches for longer.

mod common;

use common::{GARDENS, read_as, sample};
use exactscm_formats::write_bif;

const PIECES: &str =
    "( ) { } [ ] | , ; \" % // /* */ = < > & \\ é € \n \r \0 - 0 1 1e9 table default";

fn check(name: &str, text: &str) {
    let Ok(network) = read_as(name, text) else { return };
    for variable in &network {
        let rows: usize = variable.parents.iter().map(|&i| network[i].states.len()).product();
        assert_eq!(variable.table.len(), rows * variable.states.len(), "{text}");
        for row in variable.table.chunks(variable.states.len()) {
            let is_weights = name.ends_with(".net") && row.iter().sum::<f64>().is_normal();
            assert!(is_weights || (row.iter().sum::<f64>() - 1.0).abs() < 0.0011, "{text}");
            assert!(row.iter().all(|p| p.is_sign_positive()), "{text}");
        }
    }
    if let Ok(written) = write_bif(&network) {
        let again = read_as(".bif", &written).expect(text);
        // Weights come back divided by their sum.
        assert!(again == network || (name.ends_with(".net") && write_bif(&again) == Ok(written)));
    }
}

#[test]
fn mutated_files_are_refused_or_sound() {
    let rounds = std::env::var("ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap());
    let pieces: Vec<&str> = PIECES.split(' ').chain([" "]).collect();
    let mut state = 1_u64;
    let mut below = |end: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % end
    };
    for name in GARDENS.into_iter().chain(["gates.xdsl"]) {
        let original = sample(name).into_bytes();
        for _ in 0..rounds {
            let mut bytes = original.clone();
            for _ in 0..=below(3) {
                let (at, from) = (below(bytes.len()), below(original.len()));
                let end = (at + below(2) * below(12)).min(bytes.len());
                let piece = match below(4) {
                    0 => &[],
                    1 => &original[from..(from + below(40)).min(original.len())],
                    _ => pieces[below(pieces.len())].as_bytes(),
                };
                bytes.splice(at..end, piece.iter().copied());
            }
            let text = String::from_utf8_lossy(&bytes);
            assert!(std::panic::catch_unwind(|| check(name, &text)).is_ok(), "{text}");
        }
    }
}

#[test]
fn a_file_cut_short_is_refused() {
    for name in GARDENS {
        let text = sample(name);
        for (end, _) in text.trim_end().char_indices() {
            assert!(read_as(name, &text[..end]).is_err(), "{}", &text[..end]);
        }
    }
}
