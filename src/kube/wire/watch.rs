//! The events in the body of a watch:
//! <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/handlers/watch.go>.

use smallvec::SmallVec;

use super::json::{Document, Json};
use super::protobuf::{Message, numbers, put_bytes};
use crate::kube::api::Encoding;

const LENGTH_BYTES: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub enum WatchEvent<'a> {
    /// Each has the object, in the form in which a GET gives it.
    Added(&'a [u8]),
    Modified(&'a [u8]),
    /// Its object has nothing but a version.
    Bookmark(&'a [u8]),
    /// A deletion, an error, or something that cannot be read.
    Other,
}

/// Takes the first event off `stream`, unless the rest of it has yet to arrive.
pub fn take_event<'a>(encoding: Encoding, stream: &mut &'a [u8]) -> Option<WatchEvent<'a>> {
    take_frame(encoding, stream).map(|frame| WatchEvent::read(encoding, frame))
}

/// As [`take_event`], but gives the event's bytes: a line in JSON, and a length and a message in
/// protobuf.
pub fn take_frame<'a>(encoding: Encoding, stream: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match encoding {
        Encoding::Json => memchr::memchr(b'\n', stream)? + 1,
        Encoding::Protobuf => LENGTH_BYTES + u32::from_be_bytes(*stream.first_chunk()?) as usize,
    };
    stream.split_off(..length)
}

/// The frame of an event of this type, such as `MODIFIED`.
pub fn frame(encoding: Encoding, of_type: &str, object: &[u8]) -> Vec<u8> {
    match encoding {
        Encoding::Json => [
            br#"{"type":""#,
            of_type.as_bytes(),
            br#"","object":"#,
            object,
            b"}\n",
        ]
        .concat(),
        Encoding::Protobuf => {
            let mut event = Vec::new();
            put_bytes(&mut event, numbers::EVENT_TYPE, of_type.as_bytes());
            put_bytes(
                &mut event,
                numbers::EVENT_OBJECT,
                &Message::default().with(numbers::RAW, &[object]),
            );
            [&(event.len() as u32).to_be_bytes()[..], &event].concat()
        }
    }
}

fn of_json(line: &[u8]) -> Option<WatchEvent<'_>> {
    WatchEvent::in_json(Document::parse(line).ok()?.root(), line)
}

fn of_protobuf(frame: &[u8]) -> Option<WatchEvent<'_>> {
    let event = Message::parse(frame)?;
    let object = event.message(numbers::EVENT_OBJECT)?.single(numbers::RAW)?;
    Some(WatchEvent::of(event.text(numbers::EVENT_TYPE)?, object))
}

impl<'a> WatchEvent<'a> {
    /// Reads one whole frame, as [`take_frame`] gives it.
    pub fn read(encoding: Encoding, frame: &'a [u8]) -> Self {
        let event = match encoding {
            Encoding::Json => of_json(frame),
            Encoding::Protobuf => frame.get(LENGTH_BYTES..).and_then(of_protobuf),
        };
        event.unwrap_or(Self::Other)
    }
    /// The same for a line that has been parsed already.
    pub fn in_json(event: Json<'_>, line: &'a [u8]) -> Option<Self> {
        Some(Self::of(
            &event.text_at("type"),
            &line[event.get("object")?.span()],
        ))
    }

    pub fn object(&self) -> Option<&'a [u8]> {
        match self {
            Self::Added(object) | Self::Modified(object) => Some(object),
            Self::Bookmark(_) | Self::Other => None,
        }
    }

    fn of(kind: &str, object: &'a [u8]) -> Self {
        match kind {
            "ADDED" => Self::Added(object),
            "MODIFIED" => Self::Modified(object),
            "BOOKMARK" => Self::Bookmark(object),
            _ => Self::Other,
        }
    }
}

/// Finds where events end, in a stream that arrives in pieces, without holding any of it.
pub struct Boundaries {
    encoding: Encoding,
    /// In protobuf: what has come of the next event's length.
    length: SmallVec<[u8; LENGTH_BYTES]>,
    /// In protobuf: what has yet to come of this event.
    missing: usize,
}

impl Boundaries {
    pub fn new(encoding: Encoding) -> Self {
        Self {
            encoding,
            length: SmallVec::new(),
            missing: 0,
        }
    }

    /// Takes in the next piece. Gives the offsets after the first and the last event that end in
    /// it.
    pub fn advance(&mut self, piece: &[u8]) -> Option<(usize, usize)> {
        if self.encoding == Encoding::Json {
            return Some((
                memchr::memchr(b'\n', piece)? + 1,
                memchr::memrchr(b'\n', piece)? + 1,
            ));
        }
        let first = self.next_end(piece)?;
        let mut last = first;
        while let Some(length) = self.next_end(&piece[last..]) {
            last += length;
        }
        Some((first, last))
    }

    /// Takes in a piece only as far as the first event that ends in it, and gives that offset.
    pub fn next_end(&mut self, piece: &[u8]) -> Option<usize> {
        if self.encoding == Encoding::Json {
            return Some(memchr::memchr(b'\n', piece)? + 1);
        }
        let mut at = 0;
        while self.missing == 0 {
            self.length.push(*piece.get(at)?);
            at += 1;
            if let Ok(length) = self.length[..].try_into() {
                self.missing = u32::from_be_bytes(length) as usize;
                self.length.clear();
            }
        }
        let taken = self.missing.min(piece.len() - at);
        self.missing -= taken;
        (self.missing == 0).then_some(at + taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_events_are_taken() {
        let frame = |kind: &str| {
            let object = Message::default().with(numbers::RAW, &["{}"]);
            let event = [
                Message::default().with(numbers::EVENT_TYPE, &[kind]),
                Message::default().with(numbers::EVENT_OBJECT, &[object]),
            ]
            .concat();
            [&(event.len() as u32).to_be_bytes()[..], &event].concat()
        };
        let line = |kind: &str| format!("{{\"type\":\"{kind}\",\"object\":{{}}}}\n").into_bytes();
        let kinds = ["MODIFIED", "DELETED", "MODIFIED"];
        for (encoding, events) in [
            (Encoding::Json, kinds.map(line)),
            (Encoding::Protobuf, kinds.map(frame)),
        ] {
            let bytes = events.concat();
            let mut stream = &bytes[..bytes.len() - 1];
            assert_eq!(
                take_event(encoding, &mut stream),
                Some(WatchEvent::Modified(b"{}"))
            );
            assert_eq!(take_event(encoding, &mut stream), Some(WatchEvent::Other));
            assert_eq!(take_event(encoding, &mut stream), None);
            assert_eq!(stream.len(), events[2].len() - 1);

            let mut boundaries = Boundaries::new(encoding);
            let ends =
                (1..=bytes.len()).filter(|end| boundaries.advance(&bytes[end - 1..*end]).is_some());
            assert!(ends.eq([events[0].len(), bytes.len() - events[2].len(), bytes.len()]));
            assert_eq!(
                boundaries.advance(&bytes),
                Some((events[0].len(), bytes.len()))
            );
        }
    }
}
