//! An apply in YAML, read only as far as is needed to change some of its scalars in place.
//!
//! The server has its own idea of what `on` or `0644` means. So the YAML is never sent on as JSON, and
//! all that is not changed keeps its text.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, ScalarKind};

use super::json::{Document, Json, quote};

/// Bounds the memory of the parser and the outline, for which no budget pays.
const MAX_BYTES: usize = 128 << 10;

/// One YAML document, with a JSON text of the same shape in which to find its values.
pub struct YamlOutline<'a> {
    yaml: &'a str,
    json: String,
    /// Where the scalars that can be replaced stand in the YAML, each by its start in the JSON.
    scalars: BTreeMap<usize, Range<usize>>,
}

/// A map or a list whose end has yet to come.
struct OpenCollection {
    next: Slot,
    /// Whether it has an anchor, or lies within one that has. An alias may show it in another place.
    is_shared: bool,
}

/// What an open collection takes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Element,
    Key,
    Value,
}

impl<'a> YamlOutline<'a> {
    /// An alias is a null here, and nothing with an anchor is replaced. So no change reaches a second place.
    pub fn of(body: &'a [u8]) -> Option<Self> {
        let yaml = str::from_utf8(body)
            .ok()
            .filter(|yaml| yaml.len() <= MAX_BYTES)?;
        let mut outline = Self {
            yaml,
            json: String::new(),
            scalars: BTreeMap::new(),
        };
        let mut open: Vec<OpenCollection> = Vec::new();
        for next in Parser::new_from_str(yaml) {
            let (event, span) = next.ok()?;
            let is_key = open.last().is_some_and(|around| around.next == Slot::Key);
            let is_in_shared = open.last().is_some_and(|around| around.is_shared);
            match event {
                Event::MappingStart { anchor_id, .. } => {
                    outline.push_node(open.last_mut(), "{");
                    open.push(OpenCollection {
                        next: Slot::Key,
                        is_shared: is_in_shared || anchor_id != 0,
                    });
                }
                Event::SequenceStart { anchor_id, .. } => {
                    outline.push_node(open.last_mut(), "[");
                    open.push(OpenCollection {
                        next: Slot::Element,
                        is_shared: is_in_shared || anchor_id != 0,
                    });
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    let is_list = open.pop()?.next == Slot::Element;
                    outline.json.push(if is_list { ']' } else { '}' });
                }
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let is_bare = !is_key
                        && style.kind() == ScalarKind::Plain
                        && Document::parse(value.as_bytes()).is_ok();
                    let text = if is_bare { value } else { quote(&value).into() };
                    let start = outline.push_node(open.last_mut(), &text);

                    let is_block = matches!(style.kind(), ScalarKind::Literal | ScalarKind::Folded);
                    let is_shared = is_in_shared || anchor_id != 0;
                    if tag.is_none() && !is_block && !is_shared {
                        outline.scalars.insert(start, span.byte_range()?);
                    }
                }
                Event::Alias { .. } => {
                    outline.push_node(open.last_mut(), "null");
                }
                _ => {}
            }
        }
        Some(outline)
    }

    /// Writes a scalar, or the start of a collection, after its comma or colon. Returns where it begins.
    fn push_node(&mut self, around: Option<&mut OpenCollection>, text: &str) -> usize {
        if let Some(around) = around {
            if around.next == Slot::Value {
                self.json.push(':');
            } else if !self.json.ends_with(['{', '[']) {
                self.json.push(',');
            }
            around.next = match around.next {
                Slot::Element => Slot::Element,
                Slot::Key => Slot::Value,
                Slot::Value => Slot::Key,
            };
        }
        let start = self.json.len();
        self.json += text;
        start
    }

    /// It is not valid if the YAML has several documents, a key twice, or a key that is no scalar.
    pub fn json(&self) -> &[u8] {
        self.json.as_bytes()
    }

    /// The YAML with other texts in place of some scalars of [`Self::json`], which are in their order.
    pub fn replaced<'b>(&self, parts: impl IntoIterator<Item = (Json<'b>, &'b str)>) -> Vec<u8> {
        let spans = parts.into_iter().filter_map(|(old, new)| {
            let span = self.scalars.get(&old.span().start)?;
            Some((span.clone(), new))
        });
        super::spliced(self.yaml.as_bytes(), spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The YAML with `"4000m"` at `/spec/1/cpu`.
    fn with_cpu(yaml: &str) -> Option<String> {
        let outline = YamlOutline::of(yaml.as_bytes())?;
        let document = Document::parse(outline.json()).ok()?;
        let cpu = document.root().pointer("/spec/1/cpu")?;
        String::from_utf8(outline.replaced([(cpu, "\"4000m\"")])).ok()
    }

    #[test]
    fn one_scalar_changes_and_all_else_keeps_its_text() {
        for layout in [
            "spec:\n- {}\n- cpu: CPU\n  mode: 0644\n  on: yes\n",
            "--- # größe\r\nspec:\r\n  - é: |\r\n      a\r\n  - 1:\r\n    cpu:   CPU  # four\r\n",
            "\u{feff}spec: [[], {a: '{', cpu: CPU }]",
            "labels: &a {b: c}\nspec: [*a, {<<: *a, cpu: CPU}]",
            "spec:\n-\n- cpu:\n    CPU\n\n",
        ] {
            for cpu in ["\"4\"", "'4'", "8Gi"] {
                let wanted = layout.replace("CPU", "\"4000m\"");
                assert_eq!(with_cpu(&layout.replace("CPU", cpu)), Some(wanted));
            }
        }
    }

    #[test]
    fn a_plain_number_stays_a_number_unless_it_is_a_key() {
        let outline = YamlOutline::of(b"{1: [4, '4', 4m, true, 0644]}").unwrap();
        assert_eq!(outline.json, r#"{"1":[4,"4","4m",true,"0644"]}"#);
    }

    #[test]
    fn nothing_is_changed_where_the_change_could_mean_more() {
        for kept in [
            "spec: [{}, {cpu: !!str 4}]",
            "spec: [{}, {cpu: &a '4', label: *a}]",
            "spec: [{}, &a {cpu: '4'}, *a]",
            "spec: &a [{}, {cpu: '4'}]\nlabels: *a",
            "spec:\n- {}\n- cpu: |-\n    4\n",
        ] {
            assert_eq!(with_cpu(kept).as_deref(), Some(kept));
        }
        for unread in [
            "spec: [{}, {cpu: '4', cpu: '5'}]",
            "spec: [{}, {cpu: '4'}]\n---\nspec: []",
            "spec: [{}, {cpu: '4'",
            &format!("spec: [{}, {{cpu: '4'}}]", "a".repeat(MAX_BYTES)),
        ] {
            assert_eq!(with_cpu(unread), None);
        }
    }
}
