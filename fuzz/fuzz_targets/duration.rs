#![no_main]

use putpatch::kube::scalar::{duration, time};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(nanos) = duration::parse(text) {
        assert_eq!(duration::parse(&duration::format(nanos)), Some(nanos));
    }
    time::parse(text);
});
