//! Strict JSON that remembers its text.
//!
//! `serde_json::Value` hides duplicate keys and turns huge integers into floats, so a write rebuilt
//! from one could differ from what was sent. A [`Document`] is an index over the original bytes
//! instead: any value can be copied out as it was written, and equal subtrees are skipped with one
//! comparison.

mod parser;
#[cfg(test)]
mod tests;
mod writer;

use std::borrow::Cow;

use smallvec::SmallVec;

pub use parser::{JsonError, MAX_DEPTH, MAX_VALUES};
pub use writer::{array, object, quote, replaced, with_member};

/// A parsed text.
#[derive(Debug)]
pub struct Document<'a> {
    text: &'a str,
    tokens: Vec<Token>,
}

/// One key or value. A container's children follow it, and `next` is the first token after them.
#[derive(Debug, Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    next: u32,
    kind: Kind,
    escapes: Escapes,
}

/// The escapes in a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Escapes {
    None,
    /// Only for characters that must be escaped, so that equal strings have equal texts.
    Needed,
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// One value in a [`Document`].
#[derive(Debug, Clone, Copy)]
pub struct Json<'a> {
    document: &'a Document<'a>,
    index: u32,
}

impl<'a> Document<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, JsonError> {
        match parser::parse(bytes, MAX_VALUES)? {
            (document, end) if end == bytes.len() => Ok(document),
            (_, end) => Err(JsonError::Malformed(end)),
        }
    }

    /// Parses the first of several values, however large, and says where the next one starts.
    pub fn parse_first(bytes: &'a [u8]) -> Result<(Self, usize), JsonError> {
        parser::parse(bytes, usize::MAX)
    }

    pub fn root(&self) -> Json<'_> {
        Json {
            document: self,
            index: 0,
        }
    }
}

impl Token {
    /// A string token's content.
    #[inline]
    fn content(self, text: &str) -> Option<Cow<'_, str>> {
        let quoted = &text[self.start as usize..self.end as usize];
        if self.escapes != Escapes::None {
            unquote(quoted).map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(&quoted[1..quoted.len() - 1]))
        }
    }
}

#[cold]
fn unquote(quoted: &str) -> Option<String> {
    serde_json::from_str(quoted).ok()
}

impl<'a> Json<'a> {
    fn token(self) -> Token {
        self.document.tokens[self.index as usize]
    }

    pub fn kind(self) -> Kind {
        self.token().kind
    }

    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        &self.document.text[self.span()]
    }

    /// Where the value stands in the document's text.
    pub fn span(self) -> std::ops::Range<usize> {
        self.token().start as usize..self.token().end as usize
    }

    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    pub fn is_integer(self) -> bool {
        self.kind() == Kind::Number && !self.raw().contains(['.', 'e', 'E'])
    }

    /// Whether this is `null`, `""`, `[]` or `{}`.
    pub fn is_blank(self) -> bool {
        match self.kind() {
            Kind::Array | Kind::Object => self.token().next == self.index + 1,
            _ => matches!(self.raw(), "null" | "\"\""),
        }
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        (self.kind() == Kind::String).then(|| self.token().content(self.document.text))?
    }

    /// A string's content, or the text of any other value.
    pub fn text(self) -> Cow<'a, str> {
        self.str().unwrap_or(Cow::Borrowed(self.raw()))
    }

    fn children(self, of: Kind) -> impl Iterator<Item = Json<'a>> {
        let end = if self.kind() == of {
            self.token().next
        } else {
            0
        };
        let mut index = self.index + 1;
        std::iter::from_fn(move || {
            if index >= end {
                return None;
            }
            let child = Json { index, ..self };
            index = child.token().next;
            Some(child)
        })
    }

    /// An array's elements. Any other value has none.
    pub fn elements(self) -> impl Iterator<Item = Json<'a>> {
        self.children(Kind::Array)
    }

    /// An object's keys and values, in their order. Any other value has none.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?.str()?, children.next()?)))
    }

    pub fn get(self, key: &str) -> Option<Json<'a>> {
        let mut names = self.children(Kind::Object).step_by(2);
        let name = names.find(|name| name.is_string(key))?;
        Some(Json {
            index: name.index + 1,
            ..self
        })
    }

    /// Whether this string has this content. Most others differ in length, and are not read.
    fn is_string(self, content: &str) -> bool {
        let may_be_it =
            self.token().escapes != Escapes::None || self.span().len() == content.len() + 2;
        may_be_it && self.text() == content
    }

    fn sorted_members(self) -> SmallVec<[(Cow<'a, str>, Json<'a>); 8]> {
        let mut members: SmallVec<_> = self.members().collect();
        members.sort_unstable_by(|a: &(Cow<'a, str>, _), b| a.0.cmp(&b.0));
        members
    }

    /// The string at `key`, with `""` for an absent or null one, as Go decodes it.
    pub fn text_at(self, key: &str) -> Cow<'a, str> {
        self.get(key)
            .filter(|value| !value.is_null())
            .map(Json::text)
            .unwrap_or_default()
    }

    /// Follows a JSON pointer (RFC 6901).
    pub fn pointer(self, pointer: &str) -> Option<Json<'a>> {
        pointer
            .split('/')
            .skip(1)
            .try_fold(self, |value, step| match value.kind() {
                Kind::Array => value.elements().nth(step.parse().ok()?),
                _ => value.get(&unescape(step)),
            })
    }

    /// The members of two objects side by side, in key order.
    pub fn join(
        self,
        other: Json<'a>,
    ) -> impl Iterator<Item = (Cow<'a, str>, Option<Json<'a>>, Option<Json<'a>>)> {
        let mut left = self.sorted_members().into_iter().peekable();
        let mut right = other.sorted_members().into_iter().peekable();
        std::iter::from_fn(move || {
            let behind = right.peek().map(|(key, _)| key);
            match left.next_if(|(key, _)| behind.is_none_or(|behind| key <= behind)) {
                Some((key, a)) => {
                    let b = right.next_if(|(other, _)| *other == key).map(|(_, b)| b);
                    Some((key, Some(a), b))
                }
                None => right.next().map(|(key, b)| (key, None, Some(b))),
            }
        })
    }

    /// Equality that overlooks key order, white space and string escapes, but not the spelling of a
    /// number.
    pub fn same(self, other: Json<'a>) -> bool {
        self.raw() == other.raw()
            || match (self.kind(), other.kind()) {
                (Kind::String, Kind::String) => self.str() == other.str(),
                (Kind::Array, Kind::Array) => {
                    self.elements().count() == other.elements().count()
                        && self
                            .elements()
                            .zip(other.elements())
                            .all(|(a, b)| a.same(b))
                }
                (Kind::Object, Kind::Object) => self
                    .join(other)
                    .all(|(_, a, b)| a.zip(b).is_some_and(|(a, b)| a.same(b))),
                _ => false,
            }
    }
}

/// Adds one step to a JSON pointer.
pub fn push_step(pointer: &mut String, key: &str) {
    pointer.push('/');
    if key.contains(['~', '/']) {
        pointer.push_str(&key.replace('~', "~0").replace('/', "~1"))
    } else {
        pointer.push_str(key)
    }
}

/// The key that one step of a JSON pointer names.
pub fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// The keys and indexes that a JSON pointer names.
pub fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(unescape)
}
