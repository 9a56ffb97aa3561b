#![no_main]

mod write;

use std::sync::{Arc, LazyLock};

use putpatch::kube::schema::Schemas;
use putpatch::kube::wire::json::{Document, Json, JsonError, Kind};
use serde_json::Value;

static SCHEMAS: LazyLock<Option<Arc<Schemas>>> = LazyLock::new(|| {
    Schemas::from_openapi(&include_bytes!("../seeds/openapi/things")[..], "things").map(Arc::new)
});

fn value(json: Json<'_>) -> Option<Value> {
    match json.kind() {
        Kind::Object => json
            .members()
            .map(|(key, inner)| Some((key, value(inner)?)))
            .collect(),
        Kind::Array => json.elements().map(value).collect(),
        Kind::String => json.str().map(Value::from),
        _ => serde_json::from_str(json.raw()).ok(),
    }
}

// The input is a stored object, a NUL and a sent object.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (stored, sent) = bytes
        .iter()
        .position(|byte| *byte == 0)
        .map_or((bytes, bytes), |at| (&bytes[..at], &bytes[at + 1..]));
    // serde_json also refuses numbers past a float's range, and nests a little less deeply.
    match (Document::parse(sent), serde_json::from_slice::<Value>(sent)) {
        (Ok(ours), Ok(theirs)) => assert_eq!(value(ours.root()), Some(theirs)),
        (Ok(_), Err(error)) => {
            assert!(
                ["out of range", "recursion"]
                    .iter()
                    .any(|cause| error.to_string().contains(cause))
            )
        }
        (Err(error), theirs) => {
            assert!(theirs.is_err() || matches!(error, JsonError::DuplicateKey(_)))
        }
    }
    let known = putpatch::rules::decision::Basis {
        schemas: SCHEMAS.clone(),
        ..Default::default()
    };
    write::check(putpatch::kube::api::Encoding::Json, stored, sent, known);
});
