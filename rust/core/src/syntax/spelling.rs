//! Writing names back out.

use super::lexer::{is_keyword, is_name_part, is_name_start};

/// A name as the language writes it: in backticks, where it needs them.
pub fn quote_name(name: &str) -> String {
    if name.starts_with(is_name_start) && name.chars().all(is_name_part) && !is_keyword(name) {
        name.into()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}
