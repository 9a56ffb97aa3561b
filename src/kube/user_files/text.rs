//! Files as people save them. One decoder reads the bytes, and one parser reads YAML and JSON.

use encoding_rs::{Encoding, UTF_8};
use granit_parser::{Event, Parser, ScalarKind, StructureStyle};
use serde::de::DeserializeOwned;
use serde_saphyr::DuplicateKeyPolicy;

pub const BOM: char = '\u{feff}';
/// These look like spaces, and YAML takes them for letters.
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// Each gives the line and never quotes it, as it may hold a credential.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("line {line} is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8")]
    Encoding { line: usize },
    #[error("{}", .0.render_with_formatter(&serde_saphyr::UserMessageFormatter))]
    Yaml(#[source] Box<serde_saphyr::Error>),
    #[error("line {line} has a {mark} comment, which is neither JSON nor YAML; start it with #")]
    Comment { line: usize, mark: String },
    #[error(
        "line {line} has a no-break space, as text from a web page often does; replace each by an ordinary space"
    )]
    NoBreakSpace { line: usize },
    #[error("it holds {0} YAML documents; give just one")]
    SeveralDocuments(usize),
}

/// Decodes a file. A UTF-8 byte order mark is kept, for callers that copy the text through.
pub fn decode(bytes: &[u8]) -> Result<String, TextError> {
    let (text, has_errors) = match Encoding::for_bom(bytes) {
        Some((utf16, _)) if utf16 != UTF_8 => utf16.decode_with_bom_removal(bytes),
        _ => UTF_8.decode_without_bom_handling(bytes),
    };
    // The YAML parser would take a NUL for the end of the file.
    let mut damage = vec!['\0'];
    if has_errors {
        damage.push(char::REPLACEMENT_CHARACTER);
    }
    match text.lines().position(|line| line.contains(&damage[..])) {
        Some(index) => Err(TextError::Encoding { line: index + 1 }),
        None => Ok(text.into_owned()),
    }
}

/// Reads every document that is not empty.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, TextError> {
    documents_with(text, DuplicateKeyPolicy::Error)
}

/// The same, with a choice of what a key means that a map has twice.
pub fn documents_with<T: DeserializeOwned>(
    text: &str,
    duplicates: DuplicateKeyPolicy,
) -> Result<Vec<T>, TextError> {
    let text = text.trim_start_matches(BOM);
    refuse_no_break_layout(text, 0)?;
    refuse_absorbed_comments(text, 0)?;
    // The defaults would refuse a large chart's manifests.
    let budget = serde_saphyr::budget! { max_documents: 100_000, max_nodes: 5_000_000, max_events: 10_000_000, max_depth: 128 };
    let options = serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        budget: budget,
        duplicate_keys: duplicates,
    };
    let all = serde_saphyr::from_multiple_with_options::<Option<T>>(text, options)
        .map_err(|error| TextError::Yaml(Box::new(error)))?;
    Ok(all.into_iter().flatten().collect())
}

/// Reads a file that holds one document, or none.
pub fn document<T: DeserializeOwned>(text: &str) -> Result<Option<T>, TextError> {
    let mut all = documents(text)?;
    match all.len() {
        0 | 1 => Ok(all.pop()),
        count => Err(TextError::SeveralDocuments(count)),
    }
}

/// Refuses no-break spaces that stand for indentation, or with which the text cannot be parsed. Inside
/// a value they may be meant.
pub fn refuse_no_break_layout(text: &str, lines_before: usize) -> Result<(), TextError> {
    let Some(first) = text.lines().position(has_no_break_layout) else {
        return Ok(());
    };
    for result in Parser::new_from_str(text) {
        let line = match result {
            Ok((Event::Scalar { value, style, .. }, span))
                if style.kind() == ScalarKind::Plain && is_misread(&value) =>
            {
                span.start.line()
            }
            Ok(_) => continue,
            Err(_) => first + 1,
        };
        return Err(TextError::NoBreakSpace {
            line: lines_before + line,
        });
    }
    Ok(())
}

/// Whether a no-break space stands where YAML's own syntax would have a space.
fn has_no_break_layout(line: &str) -> bool {
    let uncommented = line.split('#').next().unwrap_or_default();
    uncommented.match_indices(NO_BREAK_SPACES).any(|(at, _)| {
        let before = line[..at].trim_end();
        before.is_empty() || before.ends_with([':', '-', ',', '[', '{'])
    })
}

/// Whether an unquoted text begins with a no-break space, or with a dash or a key and then one.
fn is_misread(unquoted: &str) -> bool {
    let Some((start, _)) = unquoted.split_once(NO_BREAK_SPACES) else {
        return false;
    };
    let is_a_key =
        start.ends_with(':') && start.starts_with(char::is_lowercase) && !start.contains(' ');
    matches!(start, "" | "-") || is_a_key
}

/// For a file that holds no prose: refuses any no-break space before a comment or a quote.
pub fn refuse_no_break_spaces(text: &str) -> Result<(), TextError> {
    for (index, line) in text.lines().enumerate() {
        let unquoted = line.split(['#', '"', '\'']).next().unwrap_or_default();
        if unquoted.contains(NO_BREAK_SPACES) {
            return Err(TextError::NoBreakSpace { line: index + 1 });
        }
    }
    Ok(())
}

/// JSON with a `//` or `/* */` comment can be valid YAML, in which the comment has become part of
/// a key or a number. The parser has no option against that, and the field would silently be lost.
pub fn refuse_absorbed_comments(text: &str, lines_before: usize) -> Result<(), TextError> {
    if !text.contains("//") && !text.contains("/*") {
        return Ok(());
    }
    for result in Parser::new_from_str(text) {
        match result {
            Ok((
                Event::MappingStart {
                    style: StructureStyle::Block,
                    ..
                },
                _,
            )) => break,
            Ok((Event::Scalar { value, style, .. }, span)) if style.kind() == ScalarKind::Plain => {
                refuse_comment(&value, lines_before + span.start.line())?;
            }
            Ok(_) => {}
            Err(error) => {
                let at = error.marker();
                let line = text
                    .lines()
                    .nth(at.line().saturating_sub(1))
                    .unwrap_or_default();
                let rest: String = line.chars().skip(at.col()).take(3).collect();
                return refuse_comment(&rest, lines_before + at.line());
            }
        }
    }
    Ok(())
}

/// `/*/` does not, since it can start a pointer.
fn starts_comment(word: &str) -> bool {
    word.starts_with("//") || word.starts_with("/*") && !word.starts_with("/*/")
}

fn refuse_comment(unquoted: &str, line: usize) -> Result<(), TextError> {
    match unquoted
        .split_whitespace()
        .find(|word| starts_comment(word))
    {
        Some(word) => Err(TextError::Comment {
            line,
            mark: word[..2].to_owned(),
        }),
        None => Ok(()),
    }
}

/// For `deserialize_with`: a key with nothing after it reads like an absent one.
pub fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}
