//! Respells the quantities in JSON that arrives in pieces. It holds back only a quantity that a piece
//! has cut in two, so a list of any length takes no memory.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{HolderId, Quantities};
use crate::kube::scalar::quantity;

/// No field's name is longer, and no quantity that a person has written.
const MAX_TOKEN: usize = 256;

/// What each of a stream's values is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyShape {
    Object,
    List,
    WatchEvent,
}

/// A value that may hold quantities.
#[derive(Clone, Copy)]
enum Expected {
    /// A list or an event as a whole.
    Wrapper,
    /// A list's `items`.
    Items,
    InObject(HolderId),
}

/// The token that is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lexeme {
    None,
    Key,
    /// A string that is passed on unread.
    Text,
    QuotedQuantity,
    BareQuantity,
}

/// One stream's place in its JSON.
pub struct Respeller {
    quantities: Arc<Quantities>,
    payload: BodyShape,
    /// The open containers that may hold quantities, each with whether it is a list.
    open: Vec<(Expected, bool)>,
    /// How many containers without any are open inside those.
    skipped: usize,
    /// The value that comes next, if it may hold any.
    next: Option<Expected>,
    is_key_next: bool,
    token: Lexeme,
    /// What has been read of a key, or held back of a quantity.
    text: SmallVec<[u8; 32]>,
    /// Whether the last piece ended on a backslash.
    is_escaped: bool,
}

/// One piece, and what is made of it.
struct Respelled<'a> {
    piece: &'a [u8],
    /// `None` for as long as nothing has changed.
    changed: Option<Vec<u8>>,
    /// The bytes of the piece up to here are accounted for in `changed`.
    done: usize,
}

impl Respelled<'_> {
    /// Puts `text` in place of a range of the piece.
    fn replace(&mut self, range: std::ops::Range<usize>, text: &[u8]) {
        let changed = self
            .changed
            .get_or_insert_with(|| Vec::with_capacity(self.piece.len() + 64));
        changed.extend_from_slice(&self.piece[self.done..range.start]);
        changed.extend_from_slice(text);
        self.done = range.end;
    }
}

impl Respeller {
    pub fn new(quantities: Arc<Quantities>, payload: BodyShape) -> Self {
        let mut respeller = Self {
            quantities,
            payload,
            open: Vec::new(),
            skipped: 0,
            next: None,
            is_key_next: false,
            token: Lexeme::None,
            text: SmallVec::new(),
            is_escaped: false,
        };
        respeller.expect_next();
        respeller
    }

    pub fn quantities(&self) -> &Arc<Quantities> {
        &self.quantities
    }

    /// Takes in the next piece, and gives what stands for it. `None` if that is the piece itself.
    pub fn respell(&mut self, piece: &[u8]) -> Option<Vec<u8>> {
        let mut output = Respelled {
            piece,
            changed: None,
            done: 0,
        };
        let mut at = 0;
        while at < piece.len() {
            at = match self.token {
                Lexeme::None => self.read_structure(piece, at),
                Lexeme::Key => self.read_key(piece, at),
                Lexeme::Text => self.end_of_string(piece, at).unwrap_or(piece.len()),
                Lexeme::QuotedQuantity | Lexeme::BareQuantity => {
                    self.read_quantity(&mut output, at)
                }
            };
        }
        let mut changed = output.changed?;
        changed.extend_from_slice(&piece[output.done..]);
        Some(changed)
    }

    /// Reads up to the start of the next token, and returns where to go on.
    fn read_structure(&mut self, piece: &[u8], from: usize) -> usize {
        for (at, byte) in piece.iter().enumerate().skip(from) {
            match byte {
                b'"' | b'-' | b'0'..=b'9' if self.is_quantity_next() => {
                    self.token = if *byte == b'"' {
                        Lexeme::QuotedQuantity
                    } else {
                        Lexeme::BareQuantity
                    };
                    self.next = None;
                    return at;
                }
                b'"' => {
                    let is_key = std::mem::take(&mut self.is_key_next);
                    self.token = if is_key { Lexeme::Key } else { Lexeme::Text };
                    return at + 1;
                }
                b'{' | b'[' => self.enter(*byte == b'['),
                b'}' | b']' => self.leave(),
                b',' if self.skipped == 0 => self.expect_next(),
                _ => {}
            }
        }
        piece.len()
    }

    fn is_quantity_next(&self) -> bool {
        matches!(self.next, Some(Expected::InObject(holder)) if self.quantities.is_quantity(holder))
    }

    fn enter(&mut self, is_list: bool) {
        match self.next.take() {
            Some(value) => {
                self.open.push((value, is_list));
                self.expect_next();
            }
            None => self.skipped += 1,
        }
    }

    fn leave(&mut self) {
        if self.skipped > 0 {
            self.skipped -= 1;
            return;
        }
        self.open.pop();
        self.next = None;
        self.is_key_next = false;
        if self.open.is_empty() {
            self.expect_next();
        }
    }

    /// Gets ready for the next member or element, or for the stream's next value.
    fn expect_next(&mut self) {
        self.is_key_next = matches!(self.open.last(), Some((_, false)));
        self.next = match self.open.last() {
            Some((_, false)) => None,
            Some((list, true)) => self.inside(*list, b""),
            None if self.payload == BodyShape::Object => self.object(),
            None => Some(Expected::Wrapper),
        };
    }

    fn object(&self) -> Option<Expected> {
        self.quantities.root().map(Expected::InObject)
    }

    fn inside(&self, container: Expected, key: &[u8]) -> Option<Expected> {
        match (container, self.payload, key) {
            (Expected::InObject(holder), _, _) => {
                self.quantities.inside(holder, key).map(Expected::InObject)
            }
            (Expected::Wrapper, BodyShape::List, b"items") => Some(Expected::Items),
            (Expected::Wrapper, BodyShape::WatchEvent, b"object") | (Expected::Items, _, _) => {
                self.object()
            }
            (Expected::Wrapper, _, _) => None,
        }
    }

    /// Reads on in a string. Gives the offset after its closing quote, if this piece has that.
    fn end_of_string(&mut self, piece: &[u8], mut at: usize) -> Option<usize> {
        at += usize::from(std::mem::take(&mut self.is_escaped));
        while let Some(found) = memchr::memchr2(b'"', b'\\', piece.get(at..)?) {
            at += found + 1;
            if piece[at - 1] == b'"' {
                self.token = Lexeme::None;
                return Some(at);
            }
            self.is_escaped = at == piece.len();
            at += 1;
        }
        None
    }

    fn read_key(&mut self, piece: &[u8], from: usize) -> usize {
        let end = self.end_of_string(piece, from);
        let part = &piece[from..end.map_or(piece.len(), |end| end - 1)];
        self.text
            .extend_from_slice(&part[..part.len().min(MAX_TOKEN - self.text.len())]);
        if end.is_some() {
            self.next = self
                .open
                .last()
                .and_then(|(object, _)| self.inside(*object, &self.text));
            self.text.clear();
        }
        end.unwrap_or(piece.len())
    }

    /// Reads on in a quantity, from its first byte or from the start of a piece.
    fn read_quantity(&mut self, output: &mut Respelled<'_>, from: usize) -> usize {
        let piece = output.piece;
        let is_quoted = self.token == Lexeme::QuotedQuantity;
        let end = if is_quoted {
            self.end_of_string(piece, from + usize::from(self.text.is_empty()))
        } else {
            let length = piece[from..]
                .iter()
                .position(|byte| !b"0123456789+-.eE".contains(byte));
            length.map(|length| from + length)
        };
        let was_cut = !self.text.is_empty();
        let range = from..end.unwrap_or(piece.len());
        if self.text.len() + range.len() > MAX_TOKEN {
            output.replace(from..from, &std::mem::take(&mut self.text));
            self.token = if is_quoted && end.is_none() {
                Lexeme::Text
            } else {
                Lexeme::None
            };
            return range.end;
        }
        self.text.extend_from_slice(&piece[range.clone()]);
        if end.is_none() {
            output.replace(range, b"");
            return piece.len();
        }
        let read = std::mem::take(&mut self.text);
        match as_go_writes(&read) {
            Some(written) if written.as_bytes() != &read[..] => {
                output.replace(range.clone(), written.as_bytes())
            }
            _ if was_cut => output.replace(range.clone(), &read),
            _ => {}
        }
        self.token = Lexeme::None;
        range.end
    }
}

/// The JSON that Go writes for this JSON of a quantity.
fn as_go_writes(json: &[u8]) -> Option<String> {
    let text = str::from_utf8(json).ok()?.trim_matches('"');
    Some(format!("\"{}\"", quantity::as_go_writes(text)?))
}
