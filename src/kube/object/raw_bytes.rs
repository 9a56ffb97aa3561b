//! Whether a protobuf object would survive a merge patch.
//!
//! The server applies one to the object's JSON: see `jsonPatcher` in
//! <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/handlers/patch.go>. That
//! turns a byte that is not UTF-8 into U+FFFD, and sorts the keys of an embedded JSON text.
//!
//! Field numbers do not say what is text, so this errs towards "no", which costs only the verb.

use crate::kube::api::Resource;
use crate::kube::wire::json::Document;
use crate::kube::wire::protobuf::{Envelope, Message, WireField, numbers};

const MAX_DEPTH: usize = 32;

// <https://github.com/kubernetes/api/blob/v0.34.3/core/v1/generated.proto>
const DATA: u64 = 2;
const BINARY_DATA: u64 = 3;

pub(super) fn survives_json(object: &[u8], resource: &Resource) -> bool {
    let Some(envelope) = Envelope::parse(object) else {
        return false;
    };
    let is_secret = resource.holds_secrets();
    let is_config_map = resource.is("", "configmaps");
    envelope.object.0.iter().all(|field| match field.number {
        numbers::METADATA => field
            .message()
            .is_some_and(|metadata| metadata_survives(&metadata)),
        // Bytes travel as base64.
        DATA if is_secret => true,
        BINARY_DATA if is_config_map => true,
        DATA if is_config_map => is_text_entry(*field),
        _ => field_survives(*field, 0),
    })
}

fn metadata_survives(metadata: &Message<'_>) -> bool {
    metadata.0.iter().all(|field| match field.number {
        numbers::MANAGED_FIELDS => true,
        numbers::ANNOTATIONS => is_text_entry(*field),
        _ => field_survives(*field, 0),
    })
}

fn is_text_entry(entry: WireField<'_>) -> bool {
    entry
        .message()
        .is_some_and(|entry| entry.text(numbers::ENTRY_VALUE).is_some())
}

fn field_survives(field: WireField<'_>, depth: usize) -> bool {
    let Some(content) = field.content else {
        return true;
    };
    let is_text = str::from_utf8(content).is_ok();
    // Text can parse as a message by chance. The tags and lengths of a real one include control
    // characters.
    let has_control_bytes = content.iter().any(u8::is_ascii_control);
    match field.message() {
        Some(message) if is_raw_extension(&message) => false,
        Some(message) if has_control_bytes && depth < MAX_DEPTH => message
            .0
            .iter()
            .all(|inner| field_survives(*inner, depth + 1)),
        _ => is_text,
    }
}

fn is_raw_extension(message: &Message<'_>) -> bool {
    let raw = message.single(numbers::RAW).unwrap_or_default();
    message.0.len() == 1
        && matches!(raw.trim_ascii_start().first(), Some(b'{' | b'['))
        && Document::parse(raw).is_ok()
}
