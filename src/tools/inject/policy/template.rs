//! Fills the named holes in a YAML template.
//!
//! The template is parsed first, and the holes are filled inside its scalars. So whatever a value
//! holds, it cannot change the document's structure.

use std::collections::HashMap;

use crate::tools::inject::error::InjectError;
use crate::tools::inject::read;
use crate::tools::inject::tree::Node;

/// The text for each `${name}`.
pub(super) type Holes = HashMap<&'static str, String>;

pub(super) fn render(template: &str, holes: &Holes) -> Result<Node, InjectError> {
    let mut root = read::yaml(template, 0)?;
    fill_node(&mut root, holes);
    Ok(root)
}

fn fill_node(node: &mut Node, holes: &Holes) {
    match node {
        Node::Scalar(scalar) => scalar.text = fill(&scalar.text, holes),
        Node::List(items) => {
            for item in items {
                fill_node(item, holes);
            }
        }
        Node::Map(members) => {
            for (_, value) in members {
                fill_node(value, holes);
            }
        }
    }
}

/// What is put in is not searched again, so a user's text that looks like a hole stays text.
fn fill(text: &str, holes: &Holes) -> String {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}').unwrap_or((part, ""));
        filled += &holes[name];
        filled += rest;
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_put_in_as_text_and_only_once() {
        let holes = Holes::from([("a", "${b}\nkey: x".to_owned()), ("b", "2".to_owned())]);
        let root = render("list:\n- <${a}> ${b}", &holes).unwrap();
        assert_eq!(root.list("list")[0].text_at(&[]), Some("<${b}\nkey: x> 2"));
    }
}
