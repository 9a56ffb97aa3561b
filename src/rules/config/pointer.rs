//! The paths in a rule, such as the entries of `ignore`.

use serde::{Deserialize, Serialize};

use crate::kube::wire::json::{self, push_step, unescape};

#[derive(Debug, thiserror::Error)]
pub enum PointerError {
    #[error("path {0:?} is not a JSON pointer; write it like /spec/packages/*/name")]
    NotAPointer(String),
    #[error("path {0:?} has a bare ~; write ~0 for ~ and ~1 for /")]
    BareTilde(String),
    #[error("path {0:?} has an empty step, or a * that is not a whole step")]
    BadStep(String),
    #[error("path {entry:?} covers /{}, which cannot be ignored", path.join("/"))]
    Essential {
        entry: String,
        path: &'static [&'static str],
    },
}

/// A JSON pointer in which `*` is any one key or index.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pointer(Vec<String>);

/// An entry of `mayRemove`. Unlike a path that is ignored, it may name finalizers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Removable(pub Pointer);

/// Ignoring these would hide what a write is, or to what.
pub(super) const ESSENTIAL: [&[&str]; 7] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "uid"],
    &["metadata", "resourceVersion"],
    &["metadata", "finalizers"],
];

impl TryFrom<String> for Pointer {
    type Error = PointerError;

    fn try_from(text: String) -> Result<Self, PointerError> {
        let Removable(pointer) = text.clone().try_into()?;
        match ESSENTIAL.into_iter().find(|path| pointer.reaches(path)) {
            Some(path) => Err(PointerError::Essential { entry: text, path }),
            None => Ok(pointer),
        }
    }
}

impl TryFrom<String> for Removable {
    type Error = PointerError;

    fn try_from(text: String) -> Result<Self, PointerError> {
        let Some(steps) = text.strip_prefix('/') else {
            return Err(PointerError::NotAPointer(text));
        };
        if has_bare_tilde(&text) {
            return Err(PointerError::BareTilde(text));
        }
        if !steps.split('/').all(is_step) {
            return Err(PointerError::BadStep(text));
        }
        Ok(Self(Pointer(steps.split('/').map(unescape).collect())))
    }
}

impl From<Removable> for String {
    fn from(removable: Removable) -> Self {
        removable.0.into()
    }
}

/// In a JSON pointer, a `~` only begins the escapes `~0` and `~1`.
fn has_bare_tilde(text: &str) -> bool {
    let mut after_each = text.split('~').skip(1);
    after_each.any(|rest| !rest.starts_with(['0', '1']))
}

/// A step is a whole key or a lone `*`. There is no wildcard for a part of a key.
fn is_step(step: &str) -> bool {
    step == "*" || !step.is_empty() && !step.contains('*')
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
    /// Whether the pointer covers an essential `path`, or names a part of it.
    ///
    /// `/*/name` is meant for `/spec/name`, although it could also be read as a part of `/kind`.
    /// So a pointer that begins with `*` counts only where it is no longer than the path.
    fn reaches(&self, path: &[&str]) -> bool {
        let is_beneath_any_field = self.0.len() > path.len() && self.0[0] == "*";
        !is_beneath_any_field && self.agrees(path.iter().map(Some))
    }

    /// Whether it and the JSON pointer `path` agree as far as both go.
    pub fn covers(&self, path: &str) -> bool {
        self.agrees(json::steps(path).map(Some))
    }

    /// Whether it names the JSON pointer `path`, or something around it.
    pub fn contains(&self, path: &str) -> bool {
        self.depth() <= path.matches('/').count() && self.covers(path)
    }

    /// The steps that follow the first `depth`.
    pub fn steps_after(&self, depth: usize) -> &[String] {
        self.0.get(depth..).unwrap_or_default()
    }

    /// How many steps it has.
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// Whether the pointer and `path` agree as far as both go. A step that is `None` stands for a
    /// key or index that is not known, and agrees only with `*`.
    pub fn agrees(&self, path: impl Iterator<Item = Option<impl AsRef<str>>>) -> bool {
        self.0
            .iter()
            .zip(path)
            .all(|(wanted, step)| wanted == "*" || step.is_some_and(|step| step.as_ref() == wanted))
    }
}
