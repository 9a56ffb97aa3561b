//! From a view to protobuf.

use std::collections::BTreeMap;

use super::{UNNAMED, from_raw};
use crate::kube::go_types::{Layout, Opaque, Type};
use crate::kube::wire::json::{Json, Kind};
use crate::kube::wire::protobuf::{numbers, put_bytes, put_integer};

/// Encoded fields by their number, which is the order in which generated code writes them.
type EncodedFields = BTreeMap<u64, Vec<u8>>;

/// `None` if `view` is no view of this type.
pub fn encode(of_type: Type<'_>, view: Json<'_>) -> Option<Vec<u8>> {
    let mut own = EncodedFields::new();
    let mut embedded = BTreeMap::<u64, EncodedFields>::new();
    for within in of_type.members().filter_map(|member| member.field.within) {
        embedded.entry(within.into()).or_default();
    }
    for (key, value) in view.members() {
        let (within, number, encoded) = field(of_type, &key, value)?;
        match within {
            Some(within) => embedded.get_mut(&within)?.insert(number, encoded),
            None => own.insert(number, encoded),
        };
    }
    for (number, fields) in embedded {
        put_bytes(own.entry(number).or_default(), number, &join(fields));
    }
    Some(join(own))
}

fn join(fields: EncodedFields) -> Vec<u8> {
    fields.into_values().collect::<Vec<_>>().concat()
}

/// The embedded message that holds a member, its number, and its encoding.
fn field(parent: Type<'_>, key: &str, value: Json<'_>) -> Option<(Option<u64>, u64, Vec<u8>)> {
    if let Some(numbers) = key.strip_prefix(UNNAMED) {
        let encoded = from_raw(&value.str()?)?;
        return match numbers.split_once('.') {
            Some((within, number)) => Some((within.parse().ok(), number.parse().ok()?, encoded)),
            None => Some((None, numbers.parse().ok()?, encoded)),
        };
    }

    let member = parent.member(key)?;
    let number = member.field.number?.into();
    let mut encoded = Vec::new();
    match member.of_type.form {
        Layout::List(inner) => {
            for element in value.elements() {
                put_value(&mut encoded, number, parent.sibling(*inner), element)?;
            }
        }
        Layout::Map(inner) => {
            for (key, value) in value.members() {
                let mut entry = Vec::new();
                put_bytes(&mut entry, numbers::ENTRY_KEY, key.as_bytes());
                put_value(
                    &mut entry,
                    numbers::ENTRY_VALUE,
                    parent.sibling(*inner),
                    value,
                )?;
                put_bytes(&mut encoded, number, &entry);
            }
        }
        _ => put_value(&mut encoded, number, member.of_type, value)?,
    }
    Some((member.field.within.map(u64::from), number, encoded))
}

fn put_value(bytes: &mut Vec<u8>, number: u64, of_type: Type<'_>, value: Json<'_>) -> Option<()> {
    let of_type = of_type.pointee();
    match value.kind() {
        Kind::Bool => put_integer(bytes, number, value.is_true().into()),
        Kind::Number => put_integer(
            bytes,
            number,
            value.raw().parse::<i64>().ok()?.cast_unsigned(),
        ),
        Kind::String => {
            let text = value.str()?;
            match from_raw(&text) {
                Some(encoded) => bytes.extend(encoded),
                None => put_bytes(bytes, number, text.as_bytes()),
            }
        }
        Kind::Object if of_type.opaque() == Some(Opaque::FieldsV1) => {
            let mut message = Vec::new();
            put_bytes(&mut message, numbers::RAW, value.raw().as_bytes());
            put_bytes(bytes, number, &message);
        }
        Kind::Object => put_bytes(bytes, number, &encode(of_type, value)?),
        Kind::Array | Kind::Null => return None,
    }
    Some(())
}
