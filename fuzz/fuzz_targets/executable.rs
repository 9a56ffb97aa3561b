//! A real Go executable, damaged as the input says: each four bytes are an offset and a new byte.
#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use putpatch::kube::go_types::{reader, saved};

/// scripts/fuzz.sh builds it.
static EXECUTABLE: LazyLock<Vec<u8>> =
    LazyLock::new(|| std::fs::read("target/subject").expect("run this with `make fuzz`"));

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let mut file = EXECUTABLE.clone();
    for [a, b, c, byte] in edits.as_chunks().0 {
        let offset = u32::from_le_bytes([*a, *b, *c, 0]) as usize % file.len();
        file[offset] = *byte;
    }
    if let Ok(program) = reader::read("subject", &mut Cursor::new(file)) {
        let text = saved::write([&program].into_iter()).expect("types can be saved");
        assert_eq!(saved::read(text.as_bytes()).ok(), Some(vec![program]));
    }
});
