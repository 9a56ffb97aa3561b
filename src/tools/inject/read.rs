//! Reads one YAML or JSON document into a [`Node`]. Aliases and merge keys are written out, so that
//! a change to one container cannot reach another that shares its anchor.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarKind, StrInput, Tag};

use super::error::{InjectError, SyntaxError};
use super::tree::{Node, Scalar, Style};
use crate::kube::wire::json::{Json, Kind};

const MAX_DEPTH: usize = 256;
/// Bounds what aliases may expand to.
const MAX_COPIED_NODES: usize = 1 << 20;

pub(super) fn json(value: Json<'_>) -> Node {
    match value.kind() {
        Kind::Object => Node::Map(
            value
                .members()
                .map(|(key, value)| (Scalar::new(key, Style::Double), json(value)))
                .collect(),
        ),
        Kind::Array => Node::List(value.elements().map(json).collect()),
        Kind::String => Node::Scalar(Scalar::new(value.text(), Style::Double)),
        _ => Node::Scalar(Scalar::new(value.raw(), Style::Plain)),
    }
}

/// `lines_before` is the number of lines that precede `text` in its file.
pub(super) fn yaml(text: &str, lines_before: usize) -> Result<Node, InjectError> {
    let mut reader = YamlReader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        line: 1,
        nodes: 0,
        copied: 0,
    };
    reader.document().map_err(|source| InjectError::Syntax {
        line: lines_before + reader.line,
        source,
    })
}

struct YamlReader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Each with its number of nodes.
    anchors: HashMap<usize, (Node, usize)>,
    line: usize,
    nodes: usize,
    copied: usize,
}

impl YamlReader<'_> {
    fn document(&mut self) -> Result<Node, SyntaxError> {
        let root = self.node(0)?;
        if self.node(0)?.is_some() {
            return Err(SyntaxError::NoSeparator);
        }
        Ok(root.unwrap_or(Node::Scalar(Scalar::new("", Style::Plain))))
    }

    /// The next node, or `None` at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, SyntaxError> {
        let before = self.nodes;
        let (node, anchor) = loop {
            let Some(next) = self.parser.next() else {
                return Ok(None);
            };
            let (event, span) = next.inspect_err(|error| self.line = error.marker().line())?;
            self.line = span.start.line();
            match event {
                _ if depth > MAX_DEPTH => return Err(SyntaxError::TooDeep(MAX_DEPTH)),
                Event::Scalar {
                    value,
                    style,
                    anchor_id,
                    tag,
                    ..
                } => {
                    let text = if style.is_omitted() {
                        String::new()
                    } else {
                        value.into_owned()
                    };
                    break (
                        Node::Scalar(Scalar {
                            text,
                            style: style_of(style.kind()),
                            tag: tag.as_deref().map(Tag::original),
                        }),
                        anchor_id,
                    );
                }
                Event::SequenceStart { anchor_id, .. } => {
                    let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    break (Node::List(items.collect::<Result<_, _>>()?), anchor_id);
                }
                Event::MappingStart { anchor_id, .. } => break (self.map(depth)?, anchor_id),
                Event::Alias { anchor_id, .. } => return self.alias(anchor_id).map(Some),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => {}
            }
        };
        self.nodes += 1;
        if anchor != 0 {
            self.anchors
                .insert(anchor, (node.clone(), self.nodes - before));
        }
        Ok(Some(node))
    }

    fn alias(&mut self, anchor: usize) -> Result<Node, SyntaxError> {
        let (node, size) = self
            .anchors
            .get(&anchor)
            .ok_or(SyntaxError::CircularAlias)?;
        self.nodes += size;
        self.copied += size;
        if self.copied > MAX_COPIED_NODES {
            Err(SyntaxError::TooManyCopies)
        } else {
            Ok(node.clone())
        }
    }

    /// As in kubectl, a merge overrides the keys before it and is overridden by those after it, and
    /// of several merged maps the first wins.
    fn map(&mut self, depth: usize) -> Result<Node, SyntaxError> {
        let mut members = Members::default();
        while let Some(key) = self.node(depth + 1)? {
            let Node::Scalar(key) = key else {
                return Err(SyntaxError::CollectionAsKey);
            };
            let value = self.node(depth + 1)?.ok_or(SyntaxError::NoValue)?;
            if (key.text.as_str(), key.style) != ("<<", Style::Plain) {
                members.put(key, value);
                continue;
            }
            let maps = match value {
                Node::List(maps) => maps,
                one => vec![one],
            };
            for merged in maps.into_iter().rev() {
                let Node::Map(merged) = merged else {
                    return Err(SyntaxError::BadMerge);
                };
                for (key, value) in merged {
                    members.put(key, value);
                }
            }
        }
        Ok(Node::Map(members.list))
    }
}

/// A map in the making. A key that comes again keeps its first place, and gets the last value.
#[derive(Default)]
struct Members {
    list: Vec<(Scalar, Node)>,
    places: HashMap<String, usize>,
}

impl Members {
    fn put(&mut self, key: Scalar, value: Node) {
        match self.places.get(&key.text) {
            Some(at) => self.list[*at].1 = value,
            None => {
                self.places.insert(key.text.clone(), self.list.len());
                self.list.push((key, value));
            }
        }
    }
}

fn style_of(kind: ScalarKind) -> Style {
    match kind {
        ScalarKind::Plain => Style::Plain,
        ScalarKind::SingleQuoted => Style::Single,
        ScalarKind::Literal | ScalarKind::Folded => Style::Block,
        _ => Style::Double,
    }
}
