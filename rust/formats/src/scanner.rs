//! A cursor over text: blanks, comments, words and numbers.
//!
//! Every delimiter is ASCII, so the text is only ever cut between characters.

use crate::error::{Error, Result, shown};
use crate::network::{MAX_ENTRIES, too_many};

/// What starts a comment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comments {
    /// `// line` and `/* block */`.
    Slashes,
    /// `% line`.
    Percent,
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    pub text: &'a str,
    pub at: usize,
    comments: Comments,
}

pub(crate) fn is_blank(byte: u8) -> bool {
    byte <= b' '
}

pub(crate) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The parts of a version such as `0.17.3`. One that is no number counts as the latest.
pub(crate) fn version_numbers(version: &str) -> impl Iterator<Item = u32> {
    version.trim().split('.').map(|number| number.parse().unwrap_or(u32::MAX))
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, comments: Comments) -> Self {
        Self { text, at: 0, comments }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    pub fn take_while(&mut self, mut keep: impl FnMut(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| keep(byte)).count();
        &self.text[start..self.at]
    }

    /// Moves past a comment, if one starts here.
    pub fn skip_comment(&mut self) -> Result<bool> {
        match (self.comments, self.rest()) {
            (Comments::Percent, [b'%', ..]) | (Comments::Slashes, [b'/', b'/', ..]) => {
                self.take_while(|byte| !is_line_end(byte));
            }
            (Comments::Slashes, [b'/', b'*', ..]) => match self.text[self.at + 2..].find("*/") {
                Some(length) => self.at += length + 4,
                None => return Err(Error::at(self.at, "this comment is never closed")),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Moves past blanks and comments, and returns the byte there without taking it.
    #[inline]
    pub fn look(&mut self) -> Result<Option<u8>> {
        loop {
            match self.peek() {
                Some(byte) if is_blank(byte) => self.at += 1,
                Some(b'/' | b'%') if self.skip_comment()? => {}
                other => return Ok(other),
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> Result<bool> {
        let found = self.look()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        match self.eat(byte)? {
            true => Ok(()),
            false => Err(self.expected(&format!("\"{}\"", char::from(byte)))),
        }
    }

    /// Takes a keyword, in any letter case, if it is the next word.
    #[inline]
    pub fn keyword(&mut self, keyword: &str) -> Result<bool> {
        self.look()?;
        let found = self.rest().split_at_checked(keyword.len()).is_some_and(|(word, after)| {
            word.eq_ignore_ascii_case(keyword.as_bytes())
                && after.first().is_none_or(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')
        });
        self.at += if found { keyword.len() } else { 0 };
        Ok(found)
    }

    #[cold]
    pub fn expected(mut self, what: &str) -> Error {
        let at = self.at;
        let found = match self.take_while(|byte| !is_blank(byte)) {
            "" if self.peek().is_none() => "the end of the file".to_owned(),
            "" => "a blank".to_owned(),
            word => shown(word),
        };
        Error::at(at, format!("expected {what}, but found {found}"))
    }

    /// Takes the number that starts here. `table` refuses one that is no probability.
    #[inline(always)]
    pub fn push_number(&mut self, numbers: &mut Vec<f64>) -> Result<()> {
        if numbers.len() == MAX_ENTRIES {
            return Err(too_many(self.at, MAX_ENTRIES, "numbers in a list"));
        }
        let (value, length) = match short_decimal(self.rest()) {
            Some(found) => found,
            None => self.any_number()?,
        };
        self.at += length;
        numbers.push(value);
        Ok(())
    }

    /// The number that starts here, and its length.
    #[inline(never)]
    fn any_number(self) -> Result<(f64, usize)> {
        let rest = self.rest();
        let (value, length) = match fast_float2::parse_partial::<f64, _>(rest) {
            // Without a delimiter, 0.5.5 would be two numbers.
            Ok((value, length))
                if rest.get(length).is_none_or(|&byte| {
                    is_blank(byte) || matches!(byte, b',' | b';' | b'(' | b')' | b'/' | b'%')
                }) =>
            {
                (value, length)
            }
            _ => return Err(self.expected("a probability")),
        };
        // The shortest number that underflows is 1e-324.
        if length >= 6 && value == 0.0 && !is_zero(&rest[..length]) {
            return Err(self.expected("0 or a number that a float can hold (5e-324 or more)"));
        }
        // Adding 0 turns -0 into 0.
        Ok((value + 0.0, length))
    }
}

fn is_zero(number: &[u8]) -> bool {
    let mut mantissa = number.iter().take_while(|byte| !matches!(byte, b'e' | b'E'));
    !mantissa.any(|byte| matches!(byte, b'1'..=b'9'))
}

/// A number such as `0.125,` and its length. Up to 15 digits are an exact float, as is the
/// power of ten, so the quotient is rounded once, and rightly.
#[inline(always)]
fn short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    const POWERS: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let [first @ b'0'..=b'9', b'.', decimals @ ..] = text.first_chunk::<17>()? else { return None };
    let mut digits = i64::from(first - b'0');
    for (places, (&byte, power)) in decimals.iter().zip(POWERS).enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b',' | b';' | b' ' => return Some((digits as f64 / power, places + 2)),
            _ => break,
        }
    }
    None
}
