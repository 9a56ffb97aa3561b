//! Struct tags, after `StructTag.Lookup` in
//! <https://github.com/golang/go/blob/go1.26.0/src/reflect/type.go>.

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct JsonTag {
    pub(super) is_skipped: bool,
    pub(super) name: Option<String>,
    pub(super) omits_empty: bool,
    pub(super) omits_zero: bool,
    pub(super) is_quoted: bool,
    /// The option `embed`, which only the encoder of Go 1.27 and later knows.
    pub(super) embeds: bool,
}

pub(super) fn json(tag: &str) -> JsonTag {
    let value = lookup(tag, "json").unwrap_or_default();
    let (name, options) = value.split_once(',').unwrap_or((&value, ""));
    let options: Vec<_> = options.split(',').collect();
    JsonTag {
        is_skipped: value == "-",
        name: (!name.is_empty() && name.chars().all(is_allowed_in_name)).then(|| name.to_owned()),
        omits_empty: options.contains(&"omitempty"),
        omits_zero: options.contains(&"omitzero"),
        is_quoted: options.contains(&"string"),
        embeds: options.contains(&"embed"),
    }
}

fn is_allowed_in_name(c: char) -> bool {
    c.is_alphanumeric() || "!#$%&()*+-./:;<=>?@[]^_{|}~ ".contains(c)
}

/// The 2 of `protobuf:"bytes,2,opt,name=spec"`.
pub(super) fn protobuf_number(tag: &str) -> Option<u16> {
    lookup(tag, "protobuf")?.split(',').nth(1)?.parse().ok()
}

fn lookup(mut tag: &str, wanted: &str) -> Option<String> {
    loop {
        let (key, rest) = tag.trim_start_matches(' ').split_once(':')?;
        if key.is_empty() || key.contains(|c: char| c <= ' ' || c == '"') {
            return None;
        }
        let (quoted, rest) = rest.split_at(quoted_length(rest)?);
        if key == wanted {
            // JSON's escapes are those of Go that a name or an option could hold.
            return serde_json::from_str(quoted).ok();
        }
        tag = rest;
    }
}

fn quoted_length(text: &str) -> Option<usize> {
    let mut bytes = text.strip_prefix('"')?.bytes().enumerate();
    loop {
        match bytes.next()? {
            (at, b'"') => return Some(at + 2),
            (_, b'\\') => drop(bytes.next()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_as_go_reads_it() {
        for (tag, name) in [
            (r#"json:"a,omitempty""#, Some("a")),
            (r#"yaml:"b \"json:\"" json:"a""#, Some("a")),
            (r#"json:"-,""#, Some("-")),
            (r#"json:",inline""#, None),
            (r#"json: "a""#, None),
            (r#"yaml:"b",json:"a""#, None),
            (r#"json:"a'b""#, None),
            (r#"json:"a"#, None),
        ] {
            assert_eq!(json(tag).name.as_deref(), name, "{tag}");
        }
        assert!(json(r#"json:"-""#).is_skipped);
        assert!(!json(r#"json:"a, omitempty""#).omits_empty);
        assert_eq!(
            protobuf_number(r#"json:"a" protobuf:"bytes,12,opt""#),
            Some(12)
        );
    }
}
