//! Builds a [`Document`] from RFC 8259 text, and refuses what two readers could take differently: duplicate keys,
//! invalid UTF-8 and lone surrogates.

use std::borrow::Cow;

use super::json::{Document, Kind, Token};

pub const MAX_DEPTH: usize = 128;
/// Keys count as values. This bounds a document's index to 8 MiB.
pub const MAX_VALUES: usize = 1 << 19;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not valid JSON at byte {0}")]
    Malformed(usize),
    #[error("a key occurs twice in the object that ends at byte {0}")]
    DuplicateKey(usize),
    #[error("nested more than {MAX_DEPTH} deep, or more than {MAX_VALUES} values")]
    TooComplex,
}

/// Parses one value, and returns the offset after it and any white space.
pub(super) fn parse(bytes: &[u8], max_values: usize) -> Result<(Document<'_>, usize), Error> {
    let text = std::str::from_utf8(bytes).map_err(|error| Error::Malformed(error.valid_up_to()))?;
    u32::try_from(text.len()).map_err(|_| Error::TooComplex)?;
    let tokens = Vec::with_capacity((text.len() / 8).min(1 << 12));
    let mut parser = Parser { text, max_values, at: 0, tokens, keys: Vec::with_capacity(32) };
    parser.value(0)?;
    parser.peek();
    Ok((Document { text, tokens: parser.tokens }, parser.at))
}

struct Parser<'a> {
    text: &'a str,
    max_values: usize,
    at: usize,
    tokens: Vec<Token>,
    /// The keys of the objects that are open.
    keys: Vec<Cow<'a, str>>,
}

impl Parser<'_> {
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while matches!(self.byte(), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            self.at += 1;
        }
        self.byte()
    }

    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.byte().is_some_and(|byte| any_of.contains(&byte));
        self.at += usize::from(found);
        found
    }

    fn punctuation(&mut self, wanted: u8) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn require(&self, condition: bool) -> Result<(), Error> {
        if condition { Ok(()) } else { Err(Error::Malformed(self.at)) }
    }

    fn value(&mut self, depth: usize) -> Result<Token, Error> {
        let (first, index) = (self.peek(), self.tokens.len());
        if depth > MAX_DEPTH || index >= self.max_values {
            return Err(Error::TooComplex);
        }
        let mut token = Token { start: self.at as u32, end: 0, next: 0, kind: Kind::Null, escaped: false };
        self.tokens.push(token);
        token.kind = match first {
            Some(b'"') => {
                token.escaped = self.string()?;
                Kind::String
            }
            Some(b'{') => self.object(depth)?,
            Some(b'[') => self.sequence(b']', |parser| parser.value(depth + 1).map(drop)).map(|()| Kind::Array)?,
            Some(b't') => self.word("true", Kind::Bool)?,
            Some(b'f') => self.word("false", Kind::Bool)?,
            Some(b'n') => self.word("null", Kind::Null)?,
            _ => self.number()?,
        };
        (token.end, token.next) = (self.at as u32, self.tokens.len() as u32);
        self.require(!token.escaped || token.content(self.text).is_some())?;
        self.tokens[index] = token;
        Ok(token)
    }

    fn sequence(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.at += 1;
        if self.punctuation(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.punctuation(b',') {
                let closed = self.punctuation(close);
                return self.require(closed);
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<Kind, Error> {
        let first = self.keys.len();
        self.sequence(b'}', |parser| {
            let quoted = parser.peek() == Some(b'"');
            parser.require(quoted)?;
            let key = parser.value(depth)?;
            parser.keys.extend(key.content(parser.text));
            let colon = parser.punctuation(b':');
            parser.require(colon)?;
            parser.value(depth + 1).map(drop)
        })?;
        let keys = &mut self.keys[first..];
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::DuplicateKey(self.at));
        }
        self.keys.truncate(first);
        Ok(Kind::Object)
    }

    /// Finds the end of a string, and says whether it has escapes. Those are checked by decoding them.
    fn string(&mut self) -> Result<bool, Error> {
        let mut escaped = false;
        self.at += 1;
        loop {
            let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
            self.at += rest.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ').unwrap_or(rest.len());
            if self.take(b"\"") {
                return Ok(escaped);
            }
            self.require(self.byte() == Some(b'\\'))?;
            (escaped, self.at) = (true, self.at + 2);
        }
    }

    fn word(&mut self, word: &str, kind: Kind) -> Result<Kind, Error> {
        self.require(self.text.as_bytes()[self.at..].starts_with(word.as_bytes()))?;
        self.at += word.len();
        Ok(kind)
    }

    fn number(&mut self) -> Result<Kind, Error> {
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits()?;
        }
        Ok(Kind::Number)
    }

    fn digits(&mut self) -> Result<(), Error> {
        let start = self.at;
        while self.byte().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        self.require(self.at > start)
    }
}
