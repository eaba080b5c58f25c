//! The two XML formats.

mod element;
mod noisy_max;
mod xdsl;
mod xmlbif;

use crate::Variable;
use crate::error::{Result, shown};
use element::Element;

pub(crate) fn read(text: &str) -> Result<Vec<Variable>> {
    let mended;
    let root = match Element::parse(text) {
        Err(_) if text.contains("<!- ") => {
            mended = mend_comments(text);
            Element::parse(&mended)?
        }
        root => root?,
    };
    if root.is("BIF") {
        xmlbif::read(&root)
    } else if root.is("smile") {
        xdsl::read(&root)
    } else {
        let name = shown(root.name());
        Err(root.fault(format!("the root element is {name}, not BIF (XMLBIF) or smile (XDSL)")))
    }
}

/// pyAgrum 2.1.0 to 2.2.1 write comments as `<!- ... ->`. Blanks take their place, so that
/// the line of a later fault is still right.
fn mend_comments(mut text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once("<!- ") {
        let Some((comment, after)) = rest.split_once("->") else { break };
        mended += before;
        let blanks = text[before.len()..][..comment.len() + "<!- ->".len()].bytes();
        mended.extend(blanks.map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        text = after;
    }
    mended + text
}
