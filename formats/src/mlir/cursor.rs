//! A position in MLIR text, and the tokens that can be read there.
//!
//! MLIR has no context-free tokens (`1x4xf32`), so the parser asks for what it expects.

use std::borrow::Cow;
use std::rc::Rc;

use bytes::Bytes;
use opsplit_graph::TensorType;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::attribute::Parsed;
use crate::error::{Error, Result};
use crate::limits::{Budget, MAX_NESTING};

pub(super) struct Cursor<'a> {
    pub file: &'a Bytes,
    /// The file up to the end of the current chunk.
    pub text: &'a str,
    pub at: usize,
    depth: usize,
    budget: Rc<Budget>,
    /// By their text: every type met so far, and the type aliases.
    pub types: FxHashMap<&'a str, TensorType>,
    pub attribute_aliases: FxHashMap<&'a str, Parsed>,
}

const IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        byte += 1;
    }
    table
};

pub(super) fn is_word_byte(byte: u8) -> bool {
    IS_WORD[usize::from(byte)]
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a Bytes, text: &'a str, at: usize, budget: Rc<Budget>) -> Self {
        Self {
            file,
            text,
            at,
            depth: 0,
            budget,
            types: Default::default(),
            attribute_aliases: Default::default(),
        }
    }

    #[inline]
    pub fn charge(&self, bytes: usize) -> Result<()> {
        self.budget.charge(bytes).map_err(|error| error.at_offset(self.at))
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// The byte at the cursor, or 0 at the end.
    #[inline]
    pub fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// Moves to the next token and returns its first byte.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                b'/' if self.rest().starts_with(b"//") => self.skip_line(),
                byte => return byte,
            }
        }
    }

    pub fn skip_line(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    /// Where the next token starts.
    pub fn mark(&mut self) -> usize {
        self.peek();
        self.at
    }

    /// Like [`Self::peek`], but stays where it is, so that the text read so far ends at a token.
    pub fn next_is(&mut self, byte: u8) -> bool {
        let at = self.at;
        let found = self.peek() == byte;
        self.at = at;
        found
    }

    /// Reads `byte` if it comes next, and otherwise stays where it is.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let at = self.at;
        let found = self.peek() == byte;
        self.at = if found { self.at + 1 } else { at };
        found
    }

    /// [`Self::eat`] for a keyword or an arrow.
    #[inline]
    pub fn eat_token(&mut self, token: &str) -> bool {
        let at = self.at;
        self.peek();
        let (rest, token) = (self.rest(), token.as_bytes());
        let runs_on =
            || is_word_byte(token[0]) && rest.get(token.len()).is_some_and(|&byte| is_word_byte(byte));
        let found = rest.starts_with(token) && !runs_on();
        self.at = if found { self.at + token.len() } else { at };
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(byte)))) }
    }

    pub fn expect_token(&mut self, token: &str) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    #[cold]
    pub fn expected(&mut self, what: &str) -> Error {
        let at = self.mark();
        let word = self.rest().iter().take(40).take_while(|&&byte| is_word_byte(byte)).count();
        let found = match self.text[at..].chars().next() {
            None => "the end of the text".into(),
            Some(first) if first.is_control() => first.escape_unicode().to_string(),
            Some(first) if word == 0 => format!("`{first}`"),
            Some(_) => format!("`{}`", &self.text[at..at + word]),
        };
        Error::at(at, format_args!("expected {what}, but found {found}"))
    }

    #[inline]
    pub fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().position(|&byte| !accept(byte)).unwrap_or(self.rest().len());
        self.since(start)
    }

    /// An identifier or keyword; empty if none comes next.
    #[inline]
    pub fn word(&mut self) -> &'a str {
        self.peek();
        self.take_while(is_word_byte)
    }

    /// A name with its sigil, such as `%arg0`, `#loc3`, `!quant.uniform` or `^bb0`.
    #[inline]
    pub fn prefixed(&mut self, sigil: u8) -> Result<&'a str> {
        self.expect(sigil)?;
        let start = self.at - 1;
        if self.take_while(|byte| is_word_byte(byte) || byte == b'-').is_empty() {
            return Err(self.expected("a name"));
        }
        Ok(self.since(start))
    }

    pub fn integer(&mut self) -> Result<i64> {
        let start = self.mark();
        self.at += usize::from(self.byte() == b'-');
        if self.take_while(|byte| byte.is_ascii_digit()).is_empty() {
            return Err(self.expected("an integer"));
        }
        self.since(start).parse().map_err(|_| Error::at(start, "the integer does not fit in 64 bits"))
    }

    /// The text of an integer or float literal, decimal or hexadecimal.
    pub fn number(&mut self) -> Result<&'a str> {
        let start = self.mark();
        self.at += usize::from(self.byte() == b'-');
        if !self.byte().is_ascii_digit() {
            return Err(self.expected("a number"));
        }
        if self.take_while(is_word_byte).ends_with(['e', 'E']) && matches!(self.byte(), b'+' | b'-') {
            self.at += 1;
            self.take_while(is_word_byte);
        }
        Ok(self.since(start))
    }

    /// A string's text between its quotes, with its escapes as they stand.
    pub fn raw_string(&mut self) -> Result<&'a str> {
        self.expect(b'"')?;
        let start = self.at;
        let mut at = start;
        let bytes = self.text.as_bytes();
        while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
            at += found;
            match bytes[at] {
                b'"' => {
                    self.at = at + 1;
                    return Ok(&self.text[start..at]);
                }
                b'\\' => at += 2,
                _ => break,
            }
        }
        Err(Error::at(start - 1, "this string is not closed"))
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let start = self.mark();
        let raw = self.raw_string()?.as_bytes();
        if !raw.contains(&b'\\') {
            return Ok(raw.into());
        }
        unescape(raw).map(Cow::Owned).ok_or_else(|| Error::at(start, "this string has an unknown escape"))
    }

    /// A bare identifier, or any text in quotes.
    pub fn name(&mut self) -> Result<SmolStr> {
        if self.peek() == b'"' {
            return Ok(String::from_utf8_lossy(&self.string()?).into());
        }
        match self.word() {
            "" => Err(self.expected("a name")),
            word => Ok(SmolStr::new(word)),
        }
    }

    pub fn symbol(&mut self) -> Result<SmolStr> {
        self.expect(b'@')?;
        self.name()
    }

    /// Steps over the bracket that comes next, and all up to its partner.
    pub fn skip_group(&mut self) -> Result<()> {
        let (open, start) = (self.peek(), self.at);
        let close = match open {
            b'(' => b')',
            b'<' | b'[' | b'{' => open + 2,
            _ => return Err(self.expected("a bracket")),
        };
        let bytes = self.text.as_bytes();
        let mut depth = 1usize;
        self.at += 1;
        while let Some(found) = memchr::memchr3(open, close, b'"', self.rest()) {
            self.at += found;
            match bytes[self.at] {
                b'"' => {
                    self.raw_string()?;
                    continue;
                }
                // Comparisons in affine sets, and arrows.
                b'<' | b'>' if bytes.get(self.at + 1) == Some(&b'=') => {}
                b'>' if bytes[self.at - 1] == b'-' => {}
                byte if byte == open => depth += 1,
                _ => depth -= 1,
            }
            self.at += 1;
            if depth == 0 {
                return Ok(());
            }
        }
        Err(Error::at(start, format_args!("this `{}` is not closed", char::from(open))))
    }

    /// Reads `open item, item, ... close`.
    #[inline]
    pub fn list(&mut self, brackets: &[u8; 2], mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut more = self.open_list(brackets)?;
        while more {
            item(self)?;
            more = self.continue_list(brackets)?;
        }
        Ok(())
    }

    /// Reads the opening bracket, and says whether an item follows.
    #[inline]
    pub fn open_list(&mut self, &[open, close]: &[u8; 2]) -> Result<bool> {
        self.expect(open)?;
        Ok(!self.eat(close))
    }

    /// Reads what follows an item, and says whether another does.
    #[inline]
    pub fn continue_list(&mut self, &[_, close]: &[u8; 2]) -> Result<bool> {
        match self.peek() {
            byte if byte == b',' || byte == close => {
                self.at += 1;
                Ok(byte == b',')
            }
            _ => Err(self.expected(&format!("`,` or `{}`", char::from(close)))),
        }
    }

    /// Runs a parser that may call itself.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(Error::at(self.at, format_args!("brackets nest more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }
}

fn unescape(raw: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::with_capacity(raw.len());
    let mut bytes = raw.iter().copied();
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(escaped @ (b'"' | b'\\')) => escaped,
            Some(high) => hex_byte(high, bytes.next()?)?,
        });
    }
    Some(plain)
}

pub(super) fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}
