//! Cuts a stream of manifests into documents whose texts, put together, are the stream again.

use super::error::{InjectError, SyntaxError};
use super::tree::{Node, Scalar, Style};
use super::{read, write};
use crate::kube::user_files::text::{BOM, refuse_absorbed_comments, refuse_no_break_layout};
use crate::kube::wire::json;

pub(super) struct Manifest<'a> {
    pub(super) text: &'a str,
    pub(super) root: Node,
    /// The separator and the comments before the content, such as Helm's `# Source:`.
    preamble: &'a str,
    /// What follows the content, if that is JSON.
    after_json: Option<&'a str>,
}

impl Manifest<'_> {
    pub(super) fn rewritten(&self) -> String {
        let content = match self.after_json {
            Some(_) => write::json(&self.root, 0),
            // The content may have stood on the separator's line.
            None => format!(
                "{}{}",
                if self.preamble.ends_with("---") {
                    "\n"
                } else {
                    ""
                },
                write::yaml(&self.root)
            ),
        };
        let content = if self.text.contains("\r\n") {
            content.replace('\n', "\r\n")
        } else {
            content
        };
        let end = self
            .text
            .split_inclusive('\n')
            .next_back()
            .filter(|line| is_marker(line, "..."));
        format!(
            "{}{content}{}",
            self.preamble,
            self.after_json.or(end).unwrap_or_default()
        )
    }
}

pub(super) fn split(input: &str) -> Result<Vec<Manifest<'_>>, InjectError> {
    if input.contains('\r') && !input.contains('\n') {
        return Err(InjectError::CarriageReturns);
    }
    let mut documents = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut first_line = 0;
    let mut ended = false;
    for (number, line) in input.split_inclusive('\n').enumerate() {
        if ended || is_marker(line, "---") {
            parse(&input[start..end], first_line, &mut documents)?;
            start = end;
            first_line = number;
        }
        end += line.len();
        ended = is_marker(line, "...");
    }
    parse(&input[start..], first_line, &mut documents).map(|()| documents)
}

/// These cannot occur inside a document, not even in a block scalar.
fn is_marker(line: &str, marker: &str) -> bool {
    line.trim_start_matches(BOM)
        .strip_prefix(marker)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
}

fn parse<'a>(
    text: &'a str,
    lines_before: usize,
    documents: &mut Vec<Manifest<'a>>,
) -> Result<(), InjectError> {
    let (preamble, content) = text.split_at(preamble_length(text));
    if let Some(values) = json_values(text, preamble) {
        documents.extend(values);
        return Ok(());
    }
    let lines_before = lines_before + preamble.matches('\n').count();
    refuse_no_break_layout(content, lines_before)?;
    refuse_absorbed_comments(content, lines_before)?;
    let root = if content.is_empty() {
        Node::Scalar(Scalar::new("", Style::Plain))
    } else {
        read::yaml(content, lines_before)?
    };
    if !root.is_null() && !matches!(root, Node::Map(_)) {
        return Err(InjectError::Syntax {
            line: lines_before + 1,
            source: SyntaxError::NotAnObject,
        });
    }
    documents.push(Manifest {
        text,
        root,
        preamble,
        after_json: None,
    });
    Ok(())
}

fn preamble_length(text: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        let bare = line.trim_start_matches(BOM);
        let rest = if is_marker(bare, "---") || is_marker(bare, "...") {
            &bare[3..]
        } else {
            bare
        };
        if !rest.trim().is_empty() && !rest.trim_start().starts_with('#') && !rest.starts_with('%')
        {
            return length + line.len() - rest.len();
        }
        length += line.len();
    }
    length
}

/// One JSON object or several in a row, as jq prints them.
fn json_values<'a>(mut text: &'a str, mut preamble: &'a str) -> Option<Vec<Manifest<'a>>> {
    let mut documents = Vec::new();
    while text.len() > preamble.len() {
        let content = Some(&text[preamble.len()..])
            .filter(|content| content.trim_start().starts_with('{'))?;
        let (value, length) = json::Document::parse_first(content.as_bytes()).ok()?;
        let (own, rest) = text.split_at(preamble.len() + length);
        let root = read::json(value.root());
        let span = value.root().span();
        documents.push(Manifest {
            text: own,
            root,
            preamble: &own[..preamble.len() + span.start],
            after_json: Some(&content[span.end..length]),
        });
        text = rest;
        preamble = "";
    }
    Some(documents).filter(|documents| !documents.is_empty())
}
