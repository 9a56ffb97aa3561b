//! Makes a [`YamlOutline`] from the parser's events, with no tree in between.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Options, Parser, ScalarStyle, Span};

use super::{Alias, Extent, ScalarSource, YamlOutline};
use crate::kube::wire::json::{Document, quote};

/// Bounds an outline's memory, whatever its aliases expand to. A comparison's differences may take as
/// much, and are not held at the same time.
const MAX_OUTLINE_BYTES: usize = 4 << 20;
/// About what an anchor takes, here and in the parser.
const PER_ANCHOR: usize = 128;

struct OutlineReader<'a> {
    outline: YamlOutline<'a>,
    /// Outermost first.
    open: Vec<OpenCollection>,
    /// The anchors' nodes in the JSON, by the parser's ids.
    anchors: HashMap<usize, Extent>,
}

/// A map or a list whose end has yet to come.
struct OpenCollection {
    next: Slot,
    /// Where it begins in the JSON.
    start: usize,
    anchor_id: usize,
}

/// What an open collection takes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Element,
    Key,
    Value,
}

impl<'a> YamlOutline<'a> {
    /// The outline of a body's first document, which is all that the server reads. `None` if that is not
    /// valid, or too large.
    pub fn of(body: &'a [u8]) -> Option<Self> {
        let yaml = str::from_utf8(body).ok()?;
        let mut reader = OutlineReader {
            outline: Self {
                yaml,
                json: String::new(),
                scalars: Vec::new(),
                aliases: Vec::new(),
            },
            open: Vec::new(),
            anchors: HashMap::new(),
        };
        let mut options = Options::default();
        options.set_emit_comments(false);
        for next in Parser::new_from_str_with_options(yaml, options) {
            let (event, span) = next.ok()?;
            if matches!(event, Event::DocumentEnd { .. }) {
                return Some(reader.outline);
            }
            reader.take(event, &span)?;
            if reader.bytes() > MAX_OUTLINE_BYTES {
                break;
            }
        }
        None
    }
}

impl OutlineReader<'_> {
    fn take(&mut self, event: Event<'_>, span: &Span) -> Option<()> {
        match event {
            Event::MappingStart { anchor_id, .. } => self.open("{", Slot::Key, anchor_id),
            Event::SequenceStart { anchor_id, .. } => self.open("[", Slot::Element, anchor_id),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.close()?,
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => self.scalar(&value, style, anchor_id, span)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span)?,
            _ => {}
        }
        Some(())
    }

    fn open(&mut self, bracket: &str, next: Slot, anchor_id: usize) {
        let start = self.begin_node();
        self.outline.json += bracket;
        self.open.push(OpenCollection {
            next,
            start,
            anchor_id,
        });
    }

    fn close(&mut self) -> Option<()> {
        let closed = self.open.pop()?;
        let is_list = closed.next == Slot::Element;
        self.outline.json.push(if is_list { ']' } else { '}' });
        self.end_node(closed.start, closed.anchor_id).map(drop)
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        anchor_id: usize,
        span: &Span,
    ) -> Option<()> {
        let is_key = self.open.last().is_some_and(|map| map.next == Slot::Key);
        // Only such a scalar can be a null, a number or a boolean in the JSON.
        let may_be_bare = style.is_plain() && span.tag_start.is_none() && !is_key;
        let start = self.begin_node();
        let text = if style.is_omitted() { "" } else { value };
        let json = &mut self.outline.json;
        if may_be_bare && style.is_omitted() {
            *json += "null";
        } else if may_be_bare && Document::parse(text.as_bytes()).is_ok() {
            *json += text;
        } else {
            *json += &quote(text);
        }
        let source = ScalarSource {
            in_json: self.end_node(start, anchor_id)?,
            in_yaml: Extent::of(source_of(self.outline.yaml, style, span)?)?,
            is_copy: false,
        };
        self.outline.scalars.push(source);
        Some(())
    }

    /// `None` for an alias within its own anchor's node.
    fn alias(&mut self, anchor_id: usize, span: &Span) -> Option<()> {
        let origin = *self.anchors.get(&anchor_id)?;
        let originals = self.outline.scalars_in(origin);
        let more = origin.range().len() + originals.len() * size_of::<ScalarSource>();
        if self.bytes() + more > MAX_OUTLINE_BYTES {
            return None;
        }
        let start = self.begin_node();
        let outline = &mut self.outline;
        outline.json.extend_from_within(origin.range());
        let copy = Extent::of(start..outline.json.len())?;
        for at in originals {
            let mut scalar = outline.scalars[at];
            scalar.in_json.start += copy.start - origin.start;
            scalar.in_json.end += copy.start - origin.start;
            scalar.is_copy = true;
            outline.scalars.push(scalar);
        }
        outline.aliases.push(Alias {
            in_yaml: Extent::of(span.byte_range()?)?,
            origin,
            copy,
        });
        Some(())
    }

    /// Writes the comma or colon that the next node needs, and returns where that node begins.
    fn begin_node(&mut self) -> usize {
        let json = &mut self.outline.json;
        if let Some(around) = self.open.last_mut() {
            if around.next == Slot::Value {
                // YAML needs the space, once an alias is written out with plain keys.
                *json += ": ";
            } else if json.len() > around.start + 1 {
                json.push(',');
            }
            around.next = match around.next {
                Slot::Element => Slot::Element,
                Slot::Key => Slot::Value,
                Slot::Value => Slot::Key,
            };
        }
        json.len()
    }

    /// Notes the anchor of the node that has just been written, and returns its place.
    fn end_node(&mut self, start: usize, anchor_id: usize) -> Option<Extent> {
        let node = Extent::of(start..self.outline.json.len())?;
        if anchor_id != 0 {
            self.anchors.insert(anchor_id, node);
        }
        Some(node)
    }

    fn bytes(&self) -> usize {
        self.outline.json.len()
            + size_of_val(&self.outline.scalars[..])
            + size_of_val(&self.outline.aliases[..])
            + self.anchors.len() * PER_ANCHOR
    }
}

/// All that has to go if a scalar is replaced. The parser's span lacks the tag and a block's header, and
/// has the line breaks after a block.
fn source_of(yaml: &str, style: ScalarStyle, span: &Span) -> Option<Range<usize>> {
    if style.is_omitted() {
        return span.tag_span().map_or(Some(0..0), |tag| tag.byte_range());
    }
    let content = span.byte_range()?;
    let start = match (span.tag_start, style.block_syntax()) {
        (Some(tag), _) => tag.byte_offset()?,
        (None, Some(block)) => block.header_byte_range(span)?.start,
        (None, None) => content.start,
    };
    Some(start..start + yaml.get(start..content.end)?.trim_ascii_end().len())
}
