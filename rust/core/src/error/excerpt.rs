//! Showing the place of a fault in an expression.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// Characters shown on each side of a marked place.
const MARGIN: usize = 36;

/// It displays as the line of `text` that holds `span`, with carets under that.
#[derive(Clone, Debug, PartialEq)]
pub struct Excerpt {
    pub text: Arc<str>,
    pub span: Range<usize>,
}

/// Up to `most` characters of a line, and an ellipsis if there are more.
fn clip(chars: impl Iterator<Item = char>, most: usize) -> Vec<char> {
    let shown = |c: char| if c.is_control() { ' ' } else { c };
    let mut kept: Vec<_> = chars.take_while(|&c| c != '\n').take(most + 1).map(shown).collect();
    if kept.len() > most {
        kept[most] = '…';
    }
    kept
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { text, span } = self;
        let before = clip(text[..span.start].chars().rev(), MARGIN);
        let width = text[span.clone()].chars().take(2 * MARGIN).take_while(|&c| c != '\n').count();
        let after = clip(text[span.start..].chars(), width + MARGIN);
        let line: String = before.iter().rev().chain(&after).collect();
        write!(f, "    {line}\n    {}{}", " ".repeat(before.len()), "^".repeat(width.max(1)))
    }
}
