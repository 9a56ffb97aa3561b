use crate::kube::wire::json::{Document, JsonError, MAX_DEPTH, MAX_VALUES};

#[test]
fn what_readers_could_take_differently_is_refused() {
    let malformed: [&[u8]; 13] = [
        b"",
        b"{",
        b"[1,]",
        b"{\"a\"}",
        b"{a:1}",
        b"01",
        b"1.",
        b"nul",
        b"\"\n\"",
        b"\"\\x\"",
        b"\"\\ud800\"",
        b"\"\xff\"",
        b"{} {}",
    ];
    for text in malformed {
        assert!(
            matches!(Document::parse(text), Err(JsonError::Malformed(_))),
            "{text:?}"
        );
    }
    for text in [r#"{"a":1,"b":2,"a":1}"#, r#"[{"x":{"a":1,"\u0061":2}}]"#] {
        assert!(
            matches!(
                Document::parse(text.as_bytes()),
                Err(JsonError::DuplicateKey(_))
            ),
            "{text}"
        );
    }
    for text in [
        "[".repeat(MAX_DEPTH + 2),
        format!("[{}0]", "0,".repeat(MAX_VALUES)),
    ] {
        assert_eq!(
            Document::parse(text.as_bytes()).err(),
            Some(JsonError::TooComplex)
        );
    }
}

#[test]
fn values_keep_their_text() {
    let document =
        Document::parse(br#" {"a/b": [1.50, {"\u007e": "x\ty"}], "c": {"a/b": 1}} "#).unwrap();
    assert_eq!(document.root().pointer("/a~1b/0").unwrap().raw(), "1.50");
    assert_eq!(
        document
            .root()
            .pointer("/a~1b/1/~0")
            .unwrap()
            .str()
            .unwrap(),
        "x\ty"
    );
    assert!(document.root().pointer("/a~1b/2").is_none());
}
