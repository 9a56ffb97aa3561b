//! Protobuf at wire level, and the envelope that Kubernetes wraps it in (`runtime.Unknown`):
//! <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/runtime/serializer/protobuf/protobuf.go>.

pub mod numbers;

const MAGIC: &[u8] = b"k8s\0";
const LENGTH_DELIMITED: u64 = 2;
const MAX_FIELDS: usize = 1 << 16;

/// One field of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WireField<'a> {
    pub number: u64,
    /// The content of a string, bytes or message field.
    pub content: Option<&'a [u8]>,
    /// The field with its tag.
    pub raw: &'a [u8],
}

impl<'a> WireField<'a> {
    pub fn message(self) -> Option<Message<'a>> {
        Message::parse(self.content?)
    }

    /// The value of a varint field.
    pub fn integer(self) -> Option<u64> {
        let mut bytes = self.raw;
        let is_varint = varint(&mut bytes)? & 7 == 0;
        varint(&mut bytes).filter(|_| is_varint)
    }
}

/// A message's fields, in their order.
#[derive(Debug, Clone, Default)]
pub struct Message<'a>(pub Vec<WireField<'a>>);

impl<'a> Message<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let start = bytes;
            let tag = varint(&mut bytes)?;
            let length = match tag & 7 {
                0 => varint(&mut bytes).map(|_| 0)?,
                1 => 8,
                LENGTH_DELIMITED => usize::try_from(varint(&mut bytes)?).ok()?,
                5 => 4,
                _ => return None,
            };
            let content = bytes.split_off(..length)?;
            if tag >> 3 == 0 || fields.len() == MAX_FIELDS {
                return None;
            }
            let content = (tag & 7 == LENGTH_DELIMITED).then_some(content);
            fields.push(WireField {
                number: tag >> 3,
                content,
                raw: &start[..start.len() - bytes.len()],
            });
        }
        Some(Self(fields))
    }

    pub fn all(&self, number: u64) -> impl Iterator<Item = WireField<'a>> {
        self.0
            .iter()
            .copied()
            .filter(move |field| field.number == number)
    }

    /// The content of a field that may occur once, which is empty if it is absent. A repeat would
    /// be merged by the server, so it gives `None`.
    pub fn single(&self, number: u64) -> Option<&'a [u8]> {
        let mut found = self.all(number);
        let content = found.next().map_or(Some(&[][..]), |field| field.content);
        content.filter(|_| found.next().is_none())
    }

    pub fn text(&self, number: u64) -> Option<&'a str> {
        std::str::from_utf8(self.single(number)?).ok()
    }

    pub fn message(&self, number: u64) -> Option<Self> {
        Self::parse(self.single(number)?)
    }

    /// The message with `contents` in place of every field `number`.
    pub fn with(&self, number: u64, contents: &[impl AsRef<[u8]>]) -> Vec<u8> {
        self.replace(number, |bytes| {
            for content in contents {
                put_bytes(bytes, number, content.as_ref());
            }
        })
    }

    /// The message with this varint in place of every field `number`.
    pub fn with_integer(&self, number: u64, value: u64) -> Vec<u8> {
        self.replace(number, |bytes| put_integer(bytes, number, value))
    }

    fn replace(&self, number: u64, put: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut bytes = Vec::new();
        for field in self.0.iter().filter(|field| field.number < number) {
            bytes.extend(field.raw);
        }
        put(&mut bytes);
        for field in self.0.iter().filter(|field| field.number > number) {
            bytes.extend(field.raw);
        }
        bytes
    }
}

/// An object with its type, as it travels.
#[derive(Debug)]
pub struct Envelope<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub object: Message<'a>,
    fields: Message<'a>,
}

impl<'a> Envelope<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let fields = Message::parse(bytes.strip_prefix(MAGIC)?)?;
        // Fields 3 and 4 would give the object another encoding.
        fields
            .0
            .iter()
            .all(|field| field.number <= 2 || field.content == Some(&[]))
            .then_some(())?;
        let kind = fields.message(1)?;
        Some(Self {
            api_version: kind.text(1)?,
            kind: kind.text(2)?,
            object: fields.message(2)?,
            fields,
        })
    }

    /// The same envelope around another object.
    pub fn around(&self, object: &[u8]) -> Vec<u8> {
        [MAGIC, &self.fields.with(2, &[object])].concat()
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (shift < 63 || byte < 2).then_some(value);
        }
    }
    None
}

/// Appends a string, bytes or message field.
pub fn put_bytes(bytes: &mut Vec<u8>, number: u64, content: &[u8]) {
    put_varint(bytes, number << 3 | LENGTH_DELIMITED);
    put_varint(bytes, content.len() as u64);
    bytes.extend(content);
}

/// Appends a varint field.
pub fn put_integer(bytes: &mut Vec<u8>, number: u64, value: u64) {
    put_varint(bytes, number << 3);
    put_varint(bytes, value);
}

fn put_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}
