#![no_main]

mod write;

// The input is a stored object followed by a sent one.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let second = bytes
        .windows(4)
        .rposition(|magic| magic == b"k8s\0")
        .unwrap_or(0);
    write::check(
        putpatch::kube::api::Encoding::Protobuf,
        &bytes[..second],
        &bytes[second..],
        Default::default(),
    );
});
