#![no_main]

mod write;

use putpatch::kube::schema::Schemas;
use putpatch::kube::wire::json::Document;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let from_crd = || Schemas::from_crd(Document::parse(bytes).ok()?.root(), "v1");
    let objects = include_str!("../seeds/json/repair").split_once('\0');
    if let Some((schemas, (stored, sent))) = Schemas::from_openapi(bytes, "things")
        .or_else(from_crd)
        .zip(objects)
    {
        write::check(
            putpatch::kube::api::Encoding::Json,
            stored.as_bytes(),
            sent.as_bytes(),
            putpatch::rules::decision::Basis {
                schemas: Some(schemas.into()),
                ..Default::default()
            },
        );
    }
});
