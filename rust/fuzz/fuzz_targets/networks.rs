//! Any network file is refused, or gives a model whose BIF text reads back as itself.

#![no_main]

use exactscm_core::{Format, Model, Monitor};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for format in [Format::Bif, Format::Xml, Format::Net] {
        if let Ok(written) = Model::read_network(text, format).and_then(|model| model.write_bif(&Monitor::silent())) {
            let again = Model::read_network(&written, Format::Bif).unwrap();
            assert_eq!(again.write_bif(&Monitor::silent()), Ok(written));
        }
    }
});
