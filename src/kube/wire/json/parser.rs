//! Builds a [`Document`] from RFC 8259 text, and refuses what two readers could take differently:
//! duplicate keys, invalid UTF-8 and lone surrogates.

use super::{Document, Escapes, Kind, Token};

pub const MAX_DEPTH: usize = 128;
/// Keys count as values. This bounds a document's index to 8 MiB. Large objects are compared one at a time.
pub const MAX_VALUES: usize = 1 << 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("not valid JSON at byte {0}")]
    Malformed(usize),
    #[error("a key occurs twice in the object that ends at byte {0}")]
    DuplicateKey(usize),
    #[error("nested more than {MAX_DEPTH} deep, or more than {MAX_VALUES} values")]
    TooComplex,
}

/// Parses one value, and returns the offset after it and any white space.
pub(super) fn parse(bytes: &[u8], max_values: usize) -> Result<(Document<'_>, usize), JsonError> {
    let text =
        std::str::from_utf8(bytes).map_err(|error| JsonError::Malformed(error.valid_up_to()))?;
    u32::try_from(text.len()).map_err(|_| JsonError::TooComplex)?;
    let tokens = Vec::with_capacity((text.len() / 6).min(1 << 12));
    let mut parser = Parser {
        text,
        max_values,
        at: 0,
        tokens,
        keys: Vec::with_capacity(32),
    };
    parser.value(0)?;
    parser.peek();
    Ok((
        Document {
            text,
            tokens: parser.tokens,
        },
        parser.at,
    ))
}

struct Parser<'a> {
    text: &'a str,
    max_values: usize,
    at: usize,
    tokens: Vec<Token>,
    /// The keys of the objects that are open.
    keys: Vec<Token>,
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

    fn require(&self, condition: bool) -> Result<(), JsonError> {
        if condition {
            Ok(())
        } else {
            Err(JsonError::Malformed(self.at))
        }
    }

    fn value(&mut self, depth: usize) -> Result<(), JsonError> {
        let first = self.peek();
        let index = self.tokens.len();
        if depth > MAX_DEPTH || index >= self.max_values {
            return Err(JsonError::TooComplex);
        }
        if first == Some(b'"') {
            return self.string().map(drop);
        }
        self.tokens.push(Token {
            start: self.at as u32,
            end: 0,
            next: 0,
            kind: Kind::Null,
            escapes: Escapes::None,
        });
        let kind = match first {
            Some(b'{') => self.object(depth)?,
            Some(b'[') => self
                .sequence(b']', |parser| parser.value(depth + 1))
                .map(|()| Kind::Array)?,
            Some(b't') => self.word("true", Kind::Bool)?,
            Some(b'f') => self.word("false", Kind::Bool)?,
            Some(b'n') => self.word("null", Kind::Null)?,
            _ => self.number()?,
        };
        let end = self.at as u32;
        let next = self.tokens.len() as u32;
        self.tokens[index] = Token {
            kind,
            end,
            next,
            ..self.tokens[index]
        };
        Ok(())
    }

    fn sequence(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), JsonError>,
    ) -> Result<(), JsonError> {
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

    fn object(&mut self, depth: usize) -> Result<Kind, JsonError> {
        let first = self.keys.len();
        self.sequence(b'}', |parser| {
            let quoted = parser.peek() == Some(b'"');
            parser.require(quoted)?;
            let key = parser.string()?;
            parser.keys.push(key);
            let colon = parser.punctuation(b':');
            parser.require(colon)?;
            parser.value(depth + 1)
        })?;
        if has_duplicate(&self.keys[first..], self.text) {
            return Err(JsonError::DuplicateKey(self.at));
        }
        self.keys.truncate(first);
        Ok(Kind::Object)
    }

    #[inline]
    fn string(&mut self) -> Result<Token, JsonError> {
        let bytes = self.text.as_bytes();
        let start = self.at;
        let mut at = start + 1;
        let mut escapes = Escapes::None;
        loop {
            at = next_special(bytes, at);
            escapes = match (bytes.get(at), bytes.get(at + 1)) {
                (Some(b'"'), _) => break,
                (Some(b'\\'), Some(b'"' | b'\\' | b'b' | b'f' | b'n' | b'r' | b't')) => {
                    escapes.max(Escapes::Needed)
                }
                (Some(b'\\'), Some(b'/' | b'u')) => Escapes::Any,
                _ => return Err(JsonError::Malformed(at)),
            };
            at += 2;
        }
        self.at = at + 1;
        let next = self.tokens.len() as u32 + 1;
        let token = Token {
            start: start as u32,
            end: self.at as u32,
            next,
            kind: Kind::String,
            escapes,
        };
        // Decoding checks the digits of each \u, and that its surrogates come in pairs.
        self.require(escapes != Escapes::Any || token.content(self.text).is_some())?;
        self.tokens.push(token);
        Ok(token)
    }

    fn word(&mut self, word: &str, kind: Kind) -> Result<Kind, JsonError> {
        self.require(self.text.as_bytes()[self.at..].starts_with(word.as_bytes()))?;
        self.at += word.len();
        Ok(kind)
    }

    fn number(&mut self) -> Result<Kind, JsonError> {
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

    fn digits(&mut self) -> Result<(), JsonError> {
        let start = self.at;
        while self.byte().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        self.require(self.at > start)
    }
}

/// The offset of the next quote, backslash or control character, found eight bytes at a time.
#[inline]
fn next_special(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    /// The lowest top bit that this sets is that of the first byte below `limit`.
    fn below(word: u64, limit: u64) -> u64 {
        word.wrapping_sub(ONES * limit) & !word & (ONES << 7)
    }
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let found =
            below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1) | below(word, 0x20);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    (at..bytes.len())
        .find(|at| matches!(bytes[*at], b'"' | b'\\' | ..b' '))
        .unwrap_or(bytes.len())
}

fn has_duplicate(keys: &[Token], text: &str) -> bool {
    fn repeats<T: Ord>(items: impl Iterator<Item = T>) -> bool {
        let mut items: Vec<_> = items.collect();
        items.sort_unstable();
        items.windows(2).any(|pair| pair[0] == pair[1])
    }
    fn raw<'a>(key: &Token, text: &'a str) -> &'a [u8] {
        &text.as_bytes()[key.start as usize..key.end as usize]
    }
    match keys.len() {
        _ if keys.iter().any(|key| key.escapes == Escapes::Any) => {
            repeats(keys.iter().map(|key| key.content(text)))
        }
        ..12 => keys.iter().enumerate().any(|(at, key)| {
            keys[..at]
                .iter()
                .any(|earlier| raw(earlier, text) == raw(key, text))
        }),
        _ => repeats(keys.iter().map(|key| raw(key, text))),
    }
}
