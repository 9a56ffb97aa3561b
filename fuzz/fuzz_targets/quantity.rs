#![no_main]

use putpatch::kube::scalar::quantity::nanos;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(value) = nanos(text) {
        assert_eq!(nanos(&format!("{value}n")), Some(value));
        assert_eq!(
            nanos(&format!("-000{}", text.trim_start_matches(['+', '-']))),
            Some(-value.abs())
        );
    }
});
