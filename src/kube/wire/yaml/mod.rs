//! An apply in YAML, read only as far as is needed to change some of its scalars in place.
//!
//! The server has its own idea of what `on` or `0644` means. So the YAML is never sent on as JSON, and
//! all that is not changed keeps its text. The server's reader is
//! <https://github.com/yaml/go-yaml/blob/v2.4.3/decode.go>.

mod reader;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::json::{Json, Kind};
use super::spliced;

/// The server breaks lines at these too, as YAML 1.1 does. The parser here follows 1.2.
const OLD_LINE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// One YAML document, with a JSON text of the same shape in which to find its values.
///
/// An alias is a copy of its anchor's node there. A merge stays under its key, for [`merged_members`].
pub struct YamlOutline<'a> {
    yaml: &'a str,
    json: String,
    /// In the order of the JSON. Keys are among them.
    scalars: Vec<ScalarSource>,
    aliases: Vec<Alias>,
}

/// A span of bytes, in half the memory of a range.
#[derive(Clone, Copy)]
struct Extent {
    start: u32,
    end: u32,
}

/// Where a scalar of the outline comes from.
#[derive(Clone, Copy)]
struct ScalarSource {
    in_json: Extent,
    /// It begins at the tag, if there is one.
    in_yaml: Extent,
    /// Whether an alias has brought it here.
    is_copy: bool,
}

struct Alias {
    in_yaml: Extent,
    /// The anchor's node, in the JSON.
    origin: Extent,
    /// The alias's own node, in the JSON.
    copy: Extent,
}

/// New texts for scalars, each by its start in the JSON.
type NewTexts<'a> = BTreeMap<usize, &'a str>;

impl<'a> YamlOutline<'a> {
    /// It is not valid if the YAML has a key twice, or a key that is no scalar.
    pub fn json(&self) -> &[u8] {
        self.json.as_bytes()
    }

    /// The YAML with other JSON texts in place of some scalars of [`Self::json`].
    ///
    /// An alias is written out if either it or its anchor's node changes, so that no change reaches a
    /// second place. `None` if the server could read that otherwise than the alias.
    pub fn replaced<'b>(
        &self,
        parts: impl IntoIterator<Item = (Json<'b>, &'b str)>,
    ) -> Option<Vec<u8>> {
        let parts = parts.into_iter();
        let new: NewTexts<'_> = parts.map(|(old, new)| (old.span().start, new)).collect();

        let mut edits: Vec<(Range<usize>, Cow<'_, str>)> = Vec::new();
        for scalar in self.scalars.iter().filter(|scalar| !scalar.is_copy) {
            if let Some(&text) = new.get(&scalar.in_json.range().start) {
                edits.push((scalar.in_yaml.range(), text.into()));
            }
        }
        for alias in &self.aliases {
            let nodes = [alias.origin, alias.copy];
            if nodes
                .iter()
                .any(|node| new.range(node.range()).next().is_some())
            {
                let text = self.written_out(alias.copy, &new)?;
                edits.push((alias.in_yaml.range(), text.into()));
            }
        }
        edits.sort_by_key(|(old, _)| old.start);
        Some(spliced(self.yaml.as_bytes(), edits.into_iter()))
    }

    /// A node of the JSON as one line of YAML.
    fn written_out(&self, node: Extent, new: &NewTexts<'_>) -> Option<String> {
        let offset = node.range().start;
        let mut parts = Vec::new();
        for scalar in &self.scalars[self.scalars_in(node)] {
            let Range { start, end } = scalar.in_json.range();
            let text = match new.get(&start) {
                Some(&text) => text.into(),
                None => self.in_one_line(scalar)?,
            };
            parts.push((start - offset..end - offset, text));
        }
        let line = spliced(&self.json()[node.range()], parts.into_iter());
        let line = String::from_utf8(line).ok()?;
        (!line.contains(OLD_LINE_BREAKS)).then_some(line)
    }

    /// A scalar as it can stand between braces, and mean to the server what it did.
    ///
    /// Only a tag or a plain word can make it anything but a string:
    /// <https://github.com/yaml/go-yaml/blob/v2.4.3/resolve.go>.
    fn in_one_line(&self, scalar: &ScalarSource) -> Option<Cow<'_, str>> {
        let source = self.yaml.get(scalar.in_yaml.range())?;
        let json = &self.json[scalar.in_json.range()];
        if source.starts_with('!') {
            let tag = source.split_whitespace().next()?;
            return Some(format!("{tag} {json}").into());
        }
        let is_word = !source.is_empty()
            && source
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.+-~<".contains(&byte));
        Some(if is_word { source } else { json }.into())
    }

    /// Which of `scalars` lie within a node of the JSON.
    fn scalars_in(&self, node: Extent) -> Range<usize> {
        let [start, end] = [node.start, node.end].map(|at| {
            self.scalars
                .partition_point(|scalar| scalar.in_json.start < at)
        });
        start..end
    }
}

impl Extent {
    fn of(range: Range<usize>) -> Option<Self> {
        Some(Self {
            start: range.start.try_into().ok()?,
            end: range.end.try_into().ok()?,
        })
    }

    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The members of a map in an outline, with those that `<<` merges into it. One that is overridden is among them.
pub fn merged_members(map: Json<'_>) -> Vec<(Cow<'_, str>, Json<'_>)> {
    let mut members = Vec::new();
    for (key, value) in map.members() {
        match (&*key, value.kind()) {
            ("<<", Kind::Object) => members.extend(merged_members(value)),
            ("<<", Kind::Array) => members.extend(value.elements().flat_map(merged_members)),
            _ => members.push((key, value)),
        }
    }
    members
}
