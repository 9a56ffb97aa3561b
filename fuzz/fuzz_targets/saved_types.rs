//! A file from `putpatch types`, and after a NUL a stored and a sent object to decide with it.
#![no_main]

mod write;

use std::sync::Arc;

use putpatch::kube::api::Encoding;
use putpatch::kube::go_types::saved;
use putpatch::rules::decision::Basis;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(3, |byte| *byte == 0);
    let Ok(programs) = saved::read(parts.next().unwrap_or_default()) else {
        return;
    };
    for kind in programs.iter().flat_map(|program| program.kinds()) {
        kind.describe();
    }
    if let (Some(stored), Some(sent)) = (parts.next(), parts.next()) {
        let known = Basis {
            types: programs.into_iter().map(Arc::new).collect(),
            ..Basis::default()
        };
        write::check(Encoding::Json, stored, sent, known);
    }
});
