//! Compares two protobuf objects at wire level, for a caller whose types are not known. Only
//! ObjectMeta's field numbers are, so nothing can be repaired: a write is a patch or is forwarded.

use std::collections::BTreeSet;

use super::difference::{Cause, Difference};
use super::input::Write;
use crate::kube::path::FieldPath;

use super::reason::Reason;
use super::verdict::Verdict;
use crate::kube::object::ObjectMeta;

use crate::kube::managed_fields::entries_in_protobuf;
use crate::kube::wire::protobuf::{Envelope, Message, WireField, numbers};

const MAX_DEPTH: usize = 32;
/// No API type has anywhere near so many fields.
const MAX_FIELD_NUMBERS: usize = 256;

/// An object's parts.
struct Object<'a> {
    meta: ObjectMeta,
    metadata: Message<'a>,
    /// All but metadata.
    content: Message<'a>,
}

impl<'a> Object<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let envelope = Envelope::parse(bytes)?;
        let meta = ObjectMeta::of_protobuf(&envelope)?;
        let metadata = envelope.object.message(numbers::METADATA)?;
        let mut content = envelope.object;
        content.0.retain(|field| field.number != numbers::METADATA);
        Some(Self {
            meta,
            metadata,
            content,
        })
    }
}

pub(super) fn decide(write: Write<'_>, stored: &[u8]) -> Result<Verdict, Reason> {
    let sent = Object::parse(write.body).ok_or(Reason::Malformed)?;
    let stored = Object::parse(stored).ok_or(Reason::LookupFailed)?;
    sent.meta.check_against(&stored.meta, write, false)?;
    // Without names, nothing of others' can be kept.
    if sent.meta.is_unlocked() {
        return Err(Reason::NoVersion);
    }

    let mut found = Vec::new();
    for number in differing(&stored.metadata, &sent.metadata)? {
        let mut path = FieldPath::default();
        path.push_field("metadata");
        match numbers::NAMES.get(number as usize) {
            Some(name) => path.push_field(name),
            None => path.push_masked(&number.to_string()),
        }
        let cause = metadata_cause(number, &stored.metadata, &sent.metadata);
        found.push(Difference::new(path, cause));
    }
    for number in differing(&stored.content, &sent.content)? {
        let mut path = FieldPath::default();
        path.push_masked(&number.to_string());
        let cause = content_cause(number, &stored, &sent, write.manager);
        found.push(Difference::new(path, cause));
    }
    Ok(Verdict::conclude(
        write,
        &stored.meta,
        sent.meta,
        found,
        None,
    ))
}

/// The numbers of the fields that differ.
fn differing(a: &Message<'_>, b: &Message<'_>) -> Result<BTreeSet<u64>, Reason> {
    let mut found: BTreeSet<u64> = a.0.iter().chain(&b.0).map(|field| field.number).collect();
    if found.len() > MAX_FIELD_NUMBERS {
        return Err(Reason::TooComplex);
    }
    found.retain(|number| !a.all(*number).eq(b.all(*number)));
    Ok(found)
}

/// The rules of the `metadata` module, by field number.
fn metadata_cause(number: u64, stored: &Message<'_>, sent: &Message<'_>) -> Cause {
    let server_ignores_it = match number {
        numbers::FINALIZERS => return Cause::Finalizers,
        numbers::MANAGED_FIELDS if lacks_only_subresources(stored, sent) => return Cause::Managers,
        numbers::GENERATION => sent.all(number).all(|field| field.content.is_none()),
        numbers::SELF_LINK | numbers::CREATION => sent.single(number).is_some(),
        numbers::NAMESPACE | numbers::UID => is_empty(sent, number),
        numbers::DELETION | numbers::GRACE_PERIOD | numbers::MANAGED_FIELDS => {
            sent.all(number).next().is_none()
        }
        numbers::GENERATE_NAME | numbers::CLUSTER_NAME => {
            is_empty(stored, number) && is_empty(sent, number)
        }
        _ => false,
    };
    if server_ignores_it {
        Cause::Server
    } else {
        Cause::Changed
    }
}

fn without_subresource(entry: WireField<'_>) -> Option<Vec<u8>> {
    let nothing: &[&[u8]] = &[];
    Some(entry.message()?.with(numbers::SUBRESOURCE, nothing))
}

/// Whether `managedFields` is as a client up to Kubernetes 1.21 would send it back.
fn lacks_only_subresources(stored: &Message<'_>, sent: &Message<'_>) -> bool {
    let expected = stored.all(numbers::MANAGED_FIELDS).map(without_subresource);
    let entries = sent.all(numbers::MANAGED_FIELDS);
    expected.eq(entries.map(|entry| entry.content.map(Vec::from)))
}

fn content_cause(number: u64, stored: &Object<'_>, sent: &Object<'_>, manager: &str) -> Cause {
    let changes_finalizers = stored.meta.finalizers != sent.meta.finalizers;
    // A caller that has written to the object's content may have set the empty value itself.
    if changes_finalizers
        && lacks_only_newer(number, &stored.content, &sent.content, 0)
        && !owns_content(manager, &stored.metadata)
    {
        return Cause::EmptyVanishes;
    }
    Cause::Changed
}

/// Whether a field is absent or has no bytes.
fn is_empty(message: &Message<'_>, number: u64) -> bool {
    message.single(number) == Some(&[])
}

/// Whether field `number` differs only by zero-length fields that the sender is too old to know.
fn lacks_only_newer(number: u64, stored: &Message<'_>, sent: &Message<'_>, depth: usize) -> bool {
    // New fields get higher numbers, so they are above all that the sender wrote in their message.
    let is_newer_than_sender = sent.0.iter().all(|field| field.number < number);
    if is_newer_than_sender {
        return !sent.0.is_empty() && is_empty(stored, number);
    }
    if depth >= MAX_DEPTH || depth > 0 && may_be_a_maps_value(number, stored) {
        return false;
    }
    if stored.all(number).count() != sent.all(number).count() {
        return false;
    }
    let mut pairs = stored.all(number).zip(sent.all(number));
    pairs.all(|(stored, sent)| stored == sent || message_lacks_only_newer(stored, sent, depth + 1))
}

fn message_lacks_only_newer(stored: WireField<'_>, sent: WireField<'_>, depth: usize) -> bool {
    let Some((stored, sent)) = stored.message().zip(sent.message()) else {
        return false;
    };
    let Ok(changed) = differing(&stored, &sent) else {
        return false;
    };
    !changed.is_empty()
        && changed
            .into_iter()
            .all(|number| lacks_only_newer(number, &stored, &sent, depth))
}

/// A map's value may be any bytes, such as a Secret's, which can look like a message.
fn may_be_a_maps_value(number: u64, message: &Message<'_>) -> bool {
    let key = message.text(numbers::ENTRY_KEY);
    number == numbers::ENTRY_VALUE
        && message.0.len() == 2
        && key.is_some_and(|key| !key.contains(char::is_control))
}

/// Whether `manager` owns anything outside metadata and status. In doubt it does.
fn owns_content(manager: &str, metadata: &Message<'_>) -> bool {
    for entry in entries_in_protobuf(metadata) {
        if entry.manager != manager {
            continue;
        }
        let Some(fields) = entry.fields() else {
            return true;
        };
        if fields
            .steps()
            .any(|(step, _)| !matches!(step.name(), Some("metadata" | "status")))
        {
            return true;
        }
    }
    false
}
