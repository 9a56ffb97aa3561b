//! Writes a [`Node`] as block YAML or as JSON.

use super::tree::{Node, Scalar, Style};

pub(super) fn yaml(node: &Node) -> String {
    let mut text = String::new();
    block(node, 0, &mut text);
    text
}

/// Writes a node that starts at the current position, in column `indent`.
fn block(node: &Node, indent: usize, text: &mut String) {
    match node {
        Node::List(items) if !items.is_empty() => {
            for (at, item) in items.iter().enumerate() {
                text.push_str(&format!("{}- ", margin(at, indent)));
                block(item, indent + 2, text);
            }
        }
        Node::Map(members) if !members.is_empty() => {
            for (at, (key, value)) in members.iter().enumerate() {
                text.push_str(&format!("{}{}:", margin(at, indent), inline(key)));
                match value {
                    Node::List(_) | Node::Map(_) if !value.is_blank() => {
                        text.push_str(&format!("\n{}", " ".repeat(indent + 2)))
                    }
                    Node::Scalar(scalar) if value.is_null() && scalar.text.is_empty() => {}
                    _ => text.push(' '),
                }
                block(value, indent + 2, text);
            }
        }
        Node::Scalar(scalar) => {
            text.push_str(&literal(scalar, indent).unwrap_or_else(|| inline(scalar) + "\n"))
        }
        Node::List(_) => text.push_str("[]\n"),
        Node::Map(_) => text.push_str("{}\n"),
    }
}

/// The spaces before a collection's entry. Its first one continues the line that is begun.
fn margin(at: usize, indent: usize) -> String {
    " ".repeat(if at == 0 { 0 } else { indent })
}

/// A block scalar, where one can hold this text without an indentation indicator or blank lines at
/// its end.
fn literal(scalar: &Scalar, indent: usize) -> Option<String> {
    let body = scalar.text.strip_suffix('\n').unwrap_or(&scalar.text);
    let simple = !body.starts_with(char::is_whitespace)
        && !body.ends_with(char::is_whitespace)
        && !body.is_empty();
    let has_odd_characters = body.contains(|c| c != '\n' && c != '\t' && needs_escape(c));
    if scalar.style != Style::Block || scalar.tag.is_some() || !simple || has_odd_characters {
        return None;
    }
    let mut text = String::from(if scalar.text.ends_with('\n') {
        "|\n"
    } else {
        "|-\n"
    });
    for line in body.split('\n') {
        if !line.is_empty() {
            text += &" ".repeat(indent);
        }
        text += line;
        text.push('\n');
    }
    Some(text)
}

fn inline(Scalar { text, style, tag }: &Scalar) -> String {
    let one_line = !text.contains(needs_escape);
    let written = match style {
        Style::Plain if one_line => text.clone(),
        Style::New if is_surely_a_string(text) => text.clone(),
        Style::Single if one_line => format!("'{}'", text.replace('\'', "''")),
        Style::New if one_line && text.contains('"') => format!("'{}'", text.replace('\'', "''")),
        _ => quoted(text),
    };
    tag.as_ref()
        .map_or(written.clone(), |tag| format!("{tag} {written}"))
}

/// Whether every YAML version reads this as a string when it is not quoted.
fn is_surely_a_string(text: &str) -> bool {
    (text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        || text.starts_with("--") && !text.starts_with("---"))
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/._-=:@".contains(&byte))
        && !text.ends_with(':')
        && !matches!(
            &*text.to_lowercase(),
            "y" | "n" | "yes" | "no" | "on" | "off" | "true" | "false" | "null"
        )
}

/// YAML 1.1 also breaks lines at U+2028 and U+2029.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// A string that JSON and YAML read alike.
fn quoted(text: &str) -> String {
    let mut escaped = String::new();
    for c in crate::kube::wire::json::quote(text).chars() {
        if needs_escape(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A JSON array or object, with each item on a line of its own.
fn collection(indent: usize, open: char, items: Vec<String>, close: char) -> String {
    if items.is_empty() {
        return format!("{open}{close}");
    }
    let margin = " ".repeat(indent);
    let items = items.join(&format!(",\n{margin}  "));
    format!("{open}\n{margin}  {items}\n{margin}{close}")
}

/// For a node that was read from JSON.
pub(super) fn json(node: &Node, indent: usize) -> String {
    match node {
        Node::Scalar(Scalar {
            text,
            style: Style::Plain,
            ..
        }) => text.clone(),
        Node::Scalar(scalar) => quoted(&scalar.text),
        Node::List(items) => collection(
            indent,
            '[',
            items.iter().map(|item| json(item, indent + 2)).collect(),
            ']',
        ),
        Node::Map(members) => collection(
            indent,
            '{',
            members
                .iter()
                .map(|(key, value)| format!("{}: {}", quoted(&key.text), json(value, indent + 2)))
                .collect(),
            '}',
        ),
    }
}
