//! From protobuf to its view.

use std::collections::BTreeMap;

use super::{RAW, UNNAMED, to_raw};
use crate::kube::api::Encoding;
use crate::kube::go_types::{Layout, Opaque, Primitive, Type};
use crate::kube::wire::json::{Document, Kind, quote};
use crate::kube::wire::protobuf::{Message, WireField, numbers};

const MAX_DEPTH: usize = 40;

/// TypeMeta travels in the envelope.
const WITHOUT_NUMBER: [&str; 2] = ["kind", "apiVersion"];

pub struct View {
    pub text: String,
    /// Whether the type's generated code could have written the message.
    pub fits: bool,
}

/// `None` if the message cannot be read as this type.
pub fn view(root: Type<'_>, object: &Message<'_>) -> Option<View> {
    let mut view = View {
        text: String::new(),
        fits: true,
    };
    view.message(root, object, 0)?;
    Some(view)
}

/// A message's fields, by the embedded message that holds them and their number.
type ViewedFields<'a> = BTreeMap<(Option<u64>, u64), Vec<WireField<'a>>>;

/// Lifts the fields of embedded messages beside the message's own, as JSON has them.
fn flatten<'a>(of_type: Type<'_>, message: &Message<'a>) -> Option<ViewedFields<'a>> {
    let mut fields = ViewedFields::new();
    for field in &message.0 {
        let mut embedded = of_type.members().filter_map(|member| member.field.within);
        if !embedded.any(|within| u64::from(within) == field.number) {
            fields.entry((None, field.number)).or_default().push(*field);
            continue;
        }
        for inner in field.message()?.0 {
            fields
                .entry((Some(field.number), inner.number))
                .or_default()
                .push(inner);
        }
    }
    Some(fields)
}

impl View {
    fn message(&mut self, of_type: Type<'_>, message: &Message<'_>, depth: usize) -> Option<()> {
        if depth > MAX_DEPTH {
            return None;
        }
        let mut fields = flatten(of_type, message)?;
        self.text.push('{');
        for member in of_type.members() {
            let Some(number) = member.field.number else {
                if WITHOUT_NUMBER.contains(&&*member.field.name) {
                    continue;
                }
                return None;
            };
            match fields.remove(&(member.field.within.map(u64::from), number.into())) {
                Some(occurrences) => {
                    self.key(&member.field.name);
                    self.member(member.of_type, &occurrences, depth)?;
                }
                None => self.fits &= !member.is_always_written(Encoding::Protobuf),
            }
        }
        for ((within, number), occurrences) in fields {
            // Kubernetes' generated code drops what it does not know.
            self.fits = false;
            match within {
                Some(within) => self.key(&format!("{UNNAMED}{within}.{number}")),
                None => self.key(&format!("{UNNAMED}{number}")),
            }
            let encoded: Vec<_> = occurrences.iter().map(|field| field.raw).collect();
            self.text.push_str(&to_raw(&encoded.concat()));
        }
        self.text.push('}');
        Some(())
    }

    fn separate(&mut self) {
        if !self.text.ends_with(['{', '[']) {
            self.text.push(',');
        }
    }

    fn key(&mut self, key: &str) {
        self.separate();
        self.text.push_str(&quote(key));
        self.text.push(':');
    }

    fn member(&mut self, of_type: Type<'_>, fields: &[WireField<'_>], depth: usize) -> Option<()> {
        match (of_type.form, fields) {
            (Layout::List(inner), _) => {
                self.text.push('[');
                for field in fields {
                    self.separate();
                    self.value(of_type.sibling(*inner), *field, depth)?;
                }
                self.text.push(']');
            }
            (Layout::Map(inner), _) => {
                self.text.push('{');
                for field in fields {
                    self.entry(of_type.sibling(*inner), &field.message()?, depth)?;
                }
                self.text.push('}');
            }
            (_, [field]) => self.value(of_type, *field, depth)?,
            _ => return None,
        }
        Some(())
    }

    fn entry(&mut self, of_type: Type<'_>, entry: &Message<'_>, depth: usize) -> Option<()> {
        self.key(entry.text(numbers::ENTRY_KEY)?);
        match entry.0[..] {
            [_, value] if value.number == numbers::ENTRY_VALUE => self.value(of_type, value, depth),
            // A nil value is not written.
            [key] if key.number == numbers::ENTRY_KEY => {
                self.text.push_str(&to_raw(&[]));
                Some(())
            }
            _ => None,
        }
    }

    fn value(&mut self, of_type: Type<'_>, field: WireField<'_>, depth: usize) -> Option<()> {
        let of_type = of_type.pointee();
        if of_type.is_struct() {
            return self.message(of_type, &field.message()?, depth + 1);
        }
        let text = plain(of_type, field).unwrap_or_else(|| to_raw(field.raw));
        self.text.push_str(&text);
        Some(())
    }
}

fn plain(of_type: Type<'_>, field: WireField<'_>) -> Option<String> {
    match of_type.form {
        Layout::Scalar(Primitive::Bool) => match field.integer()? {
            0 => Some(false.to_string()),
            1 => Some(true.to_string()),
            _ => None,
        },
        Layout::Scalar(Primitive::Integer) => Some(field.integer()?.cast_signed().to_string()),
        Layout::Scalar(Primitive::String) => {
            let text = str::from_utf8(field.content?).ok()?;
            (!text.starts_with(RAW)).then(|| quote(text))
        }
        Layout::Opaque(Opaque::FieldsV1) => {
            let message = field.message().filter(|message| message.0.len() == 1)?;
            let text = message.text(numbers::RAW)?;
            let document = Document::parse(text.as_bytes()).ok()?;
            let root = document.root();
            (root.kind() == Kind::Object && root.raw() == text).then(|| text.to_owned())
        }
        _ => None,
    }
}
