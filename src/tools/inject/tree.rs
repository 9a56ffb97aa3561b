//! A manifest whose scalars keep their spelling.
//!
//! Nothing here resolves a scalar to a type. `0644`, `1e3` and `on` mean different things in YAML
//! 1.1, which Kubernetes reads, and in 1.2; written back as they came, they keep meaning what they
//! did.

use serde_json::Value;

#[derive(Debug, Clone)]
pub(super) enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Vec<(Scalar, Node)>),
}

#[derive(Debug, Clone)]
pub(super) struct Scalar {
    pub(super) text: String,
    pub(super) style: Style,
    pub(super) tag: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// Its type follows from its text.
    Plain,
    Single,
    Double,
    Block,
    /// A string that putpatch adds, quoted only if it must be.
    New,
}

impl Scalar {
    pub(super) fn new(text: impl Into<String>, style: Style) -> Self {
        Self {
            text: text.into(),
            style,
            tag: None,
        }
    }
}

/// With `name` first, as people write it.
impl From<Value> for Node {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Scalar(Scalar::new(text, Style::New)),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(members) => {
                let mut members: Vec<_> = members
                    .into_iter()
                    .map(|(key, value)| (Scalar::new(key, Style::New), value.into()))
                    .collect();
                members.sort_by_key(|(key, _)| key.text != "name");
                Self::Map(members)
            }
            other => Self::Scalar(Scalar::new(other.to_string(), Style::Plain)),
        }
    }
}

impl Node {
    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(Scalar { text, style: Style::Plain, tag: None }) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// Whether this is null, `[]` or `{}`.
    pub(super) fn is_blank(&self) -> bool {
        match self {
            Self::Scalar(_) => self.is_null(),
            Self::List(items) => items.is_empty(),
            Self::Map(members) => members.is_empty(),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(members) = self else {
            return None;
        };
        members
            .iter()
            .rfind(|(name, _)| name.text == key)
            .map(|(_, value)| value)
    }

    /// A map's keys and values. Any other node has none.
    pub(super) fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = match self {
            Self::Map(members) => &members[..],
            _ => &[],
        };
        members
            .iter()
            .map(|(key, value)| (key.text.as_str(), value))
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(members) = self else {
            return None;
        };
        members
            .iter_mut()
            .rfind(|(name, _)| name.text == key)
            .map(|(_, value)| value)
    }

    pub(super) fn descend(&mut self, path: &[&str]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, key| node.get_mut(key))
    }

    pub(super) fn text_at(&self, path: &[&str]) -> Option<&str> {
        match path
            .iter()
            .try_fold(self, |node, key| node.get(key))
            .filter(|node| !node.is_null())?
        {
            Self::Scalar(scalar) => Some(&scalar.text),
            _ => None,
        }
    }

    /// A boolean in any of YAML 1.1's spellings.
    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        self.text_at(&[key])
            .map(|text| matches!(&*text.to_lowercase(), "true" | "yes" | "y" | "on"))
    }

    pub(super) fn name(&self) -> &str {
        self.text_at(&["name"]).unwrap_or_default()
    }

    /// The list at `key`, which is empty if there is none.
    pub(super) fn list(&self, key: &str) -> &[Self] {
        if let Some(Self::List(items)) = self.get(key) {
            items
        } else {
            &[]
        }
    }

    pub(super) fn list_mut(&mut self, key: &str) -> Option<&mut Vec<Self>> {
        if let Self::List(items) = self.get_mut(key)? {
            Some(items)
        } else {
            None
        }
    }

    /// Sets a member, or with `None` removes it.
    pub(super) fn set(&mut self, key: &str, value: Option<Self>) {
        match (self.get_mut(key), value) {
            (Some(old), Some(new)) => *old = new,
            (_, value) => {
                if let Self::Map(members) = self {
                    members.retain(|(name, _)| name.text != key);
                    members.extend(value.map(|value| (Scalar::new(key, Style::New), value)));
                }
            }
        }
    }

    /// Whether both have the same texts, whatever their quoting and the order of their keys.
    pub(super) fn means(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a.text == b.text,
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.means(b))
            }
            (Self::Map(a), Self::Map(b)) => {
                // Most keys stand in the same place, which spares a search.
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .all(|((key, value), (key_there, value_there))| {
                            let twin = if key.text == key_there.text {
                                Some(value_there)
                            } else {
                                other.get(&key.text)
                            };
                            twin.is_some_and(|twin| value.means(twin))
                        })
            }
            _ => false,
        }
    }
}
