//! Writes values as CEL literals.

use crate::kube::wire::json::quote;
use crate::tools::inject::tree::{Node, Style};

/// Stands on both sides of an expression inside a string. No argument of a command can hold a NUL,
/// and JSON escapes one, so no text of a user's has this mark.
const MARK: char = '\0';

/// A text that [`string`] turns into this CEL expression, which has to give a string.
pub(super) fn expression(source: &str) -> String {
    format!("{MARK}{source}{MARK}")
}

pub(super) fn literal(node: &Node) -> String {
    match node {
        Node::Scalar(scalar) if scalar.style == Style::Plain => scalar.text.clone(),
        Node::Scalar(scalar) => string(&scalar.text),
        Node::List(items) => list(items),
        Node::Map(_) => {
            let members = node
                .members()
                .map(|(key, value)| format!("{}: {}", quote(key), dynamic(value)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
    }
}

pub(super) fn list(items: &[Node]) -> String {
    format!("[{}]", Vec::from_iter(items.iter().map(dynamic)).join(", "))
}

/// Kubernetes refuses a literal whose entries differ in type, so each entry is made dynamic.
fn dynamic(node: &Node) -> String {
    format!("dyn({})", literal(node))
}

/// A JSON string is a CEL string. Any [`expression`] in the text is joined in with `+`.
pub(super) fn string(text: &str) -> String {
    let mut parts = Vec::new();
    for (at, part) in text.split(MARK).enumerate() {
        let is_expression = at % 2 == 1;
        parts.push(if is_expression {
            part.to_owned()
        } else {
            quote(part)
        });
    }
    parts.join(" + ")
}

pub(super) fn strings(texts: impl IntoIterator<Item = impl ToString>) -> String {
    let quoted = texts.into_iter().map(|text| quote(&text.to_string()));
    format!("[{}]", Vec::from_iter(quoted).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marked_expression_leaves_its_string() {
        let cases = [
            ("plain".to_owned(), r#""plain""#),
            (
                r#"" + object.spec + ""#.to_owned(),
                r#""\" + object.spec + \"""#,
            ),
            ("a\\\nb".to_owned(), r#""a\\\nb""#),
            (
                format!("--mode={}", expression("mode")),
                r#""--mode=" + mode + """#,
            ),
        ];
        for (text, wanted) in cases {
            assert_eq!(string(&text), wanted);
        }
    }
}
