//! The two kinds of pattern in a rule: resource names and JSON pointers.

use serde::{Deserialize, Serialize};

use crate::api::Resource;
use crate::wire::json::{push_step, unescape};

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("resource {0:?} is not a lower-case plural.group, such as deployments.apps or secrets")]
    Resource(String),
    #[error("ignore entry {0:?} is not a JSON pointer; write it like /spec/packages/*/name")]
    NotAPointer(String),
    #[error("ignore entry {0:?} has a bare ~; write ~0 for ~ and ~1 for /")]
    BareTilde(String),
    #[error("ignore entry {0:?} has an empty step, or a * that is not a whole step")]
    BadStep(String),
    #[error("ignore entry {entry:?} covers /{}, which cannot be ignored", path.join("/"))]
    Essential {
        entry: String,
        path: &'static [&'static str],
    },
}

/// `plural.group` or a core plural. `*` stands for any text within the plural or within the group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ResourcePattern(String);

impl TryFrom<String> for ResourcePattern {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'*');
        if text
            .split('.')
            .any(|part| part.is_empty() || !part.bytes().all(is_allowed))
        {
            return Err(PatternError::Resource(text));
        }
        Ok(Self(text))
    }
}

impl ResourcePattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_exact(&self) -> bool {
        !self.0.contains('*')
    }

    /// Such as `widgets` for `widgets.example.com`, which is likely a slip.
    pub fn misses_only_by_group(&self, resource: &Resource) -> bool {
        let (plural, _) = self.0.split_once('.').unwrap_or((&self.0, ""));
        plural != "*" && glob(plural, &resource.plural) && !self.matches(resource)
    }

    pub fn matches(&self, resource: &Resource) -> bool {
        let (plural, group) = self.0.split_once('.').unwrap_or((&self.0, ""));
        self.0 == "*" || glob(plural, &resource.plural) && glob(group, &resource.group)
    }
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut unmatched) = text
        .strip_prefix(prefix)
        .and_then(|text| text.strip_suffix(suffix))
    else {
        return false;
    };
    for part in middle.split('*') {
        match unmatched.split_once(part) {
            Some((_, after)) => unmatched = after,
            None => return false,
        }
    }
    true
}

/// A JSON pointer in which `*` is any one key or index.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pointer(Vec<String>);

/// Ignoring these would hide what a write is, or to what.
const ESSENTIAL: [&[&str]; 7] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "uid"],
    &["metadata", "resourceVersion"],
    &["metadata", "finalizers"],
];

impl TryFrom<String> for Pointer {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        let Some(steps) = text.strip_prefix('/') else {
            return Err(PatternError::NotAPointer(text));
        };
        if text
            .split('~')
            .skip(1)
            .any(|rest| !rest.starts_with(['0', '1']))
        {
            return Err(PatternError::BareTilde(text));
        }
        if steps
            .split('/')
            .any(|step| step.is_empty() || step.contains('*') && step != "*")
        {
            return Err(PatternError::BadStep(text));
        }
        let pointer = Self(steps.split('/').map(unescape).collect());
        match ESSENTIAL.into_iter().find(|path| pointer.reaches(path)) {
            Some(path) => Err(PatternError::Essential { entry: text, path }),
            None => Ok(pointer),
        }
    }
}

impl From<Pointer> for String {
    fn from(pointer: Pointer) -> Self {
        let mut text = Self::new();
        for step in &pointer.0 {
            push_step(&mut text, step);
        }
        text
    }
}

impl Pointer {
    /// Whether the pointer covers `path`, or names a part of it.
    fn reaches(&self, path: &[&str]) -> bool {
        let is_beneath_any_field = self.0.len() > path.len() && self.0[0] == "*";
        !is_beneath_any_field && self.agrees(path.iter().map(Some))
    }

    /// Whether it and the JSON pointer `path` agree as far as both go.
    pub fn covers(&self, path: &str) -> bool {
        self.agrees(path.split('/').skip(1).map(unescape).map(Some))
    }

    /// The steps that follow the first `depth`.
    pub fn steps_after(&self, depth: usize) -> &[String] {
        self.0.get(depth..).unwrap_or_default()
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// Whether the pointer and `path` agree as far as both go. A `None` step agrees only with `*`.
    pub fn agrees(&self, path: impl Iterator<Item = Option<impl AsRef<str>>>) -> bool {
        self.0
            .iter()
            .zip(path)
            .all(|(wanted, step)| wanted == "*" || step.is_some_and(|step| step.as_ref() == wanted))
    }
}
