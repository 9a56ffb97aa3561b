//! What an injection replaced, kept in an annotation on the pod so that it can be undone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::error::PodError;
use super::tree::{Node, Scalar, Style};

pub(super) const ANNOTATION: &str = "putpatch/injected";
/// Version 1 has no `version`, `hooks` or `pullSecrets`. Version 2 has no `chainedHooks`.
const NEWEST_VERSION: u64 = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Receipt {
    version: u64,
    /// By container, the variables that were set, each with the entry that it replaced.
    pub(super) env: BTreeMap<String, BTreeMap<String, Option<SavedNode>>>,
    /// By container, where its own token volume was mounted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) token_mounts: BTreeMap<String, SavedNode>,
    /// The lists and maps that were there but empty. Any other that ends up empty was absent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) blank: BTreeMap<String, SavedNode>,
    /// The containers that were given a postStart hook.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) hooks: Vec<String>,
    /// The containers whose own postStart command now follows putpatch's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) chained_hooks: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) pull_secrets: Vec<String>,
}

/// A node with its spelling: each scalar's text follows one character for its style.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum SavedNode {
    Scalar(String),
    List(Vec<SavedNode>),
    Map { map: Vec<(String, SavedNode)> },
}

const STYLES: [(Style, char); 4] = [
    (Style::Plain, '='),
    (Style::Single, '\''),
    (Style::Block, '|'),
    (Style::Double, ':'),
];

/// A scalar's text, after the mark of its style.
fn marked(scalar: &Scalar) -> String {
    let own = STYLES
        .iter()
        .find(|(style, _)| *style == scalar.style && scalar.tag.is_none());
    let mark = own.map_or(':', |(_, mark)| *mark);
    format!("{mark}{}", scalar.text)
}

fn unmarked(saved: &str) -> Scalar {
    for (style, mark) in STYLES {
        if let Some(text) = saved.strip_prefix(mark) {
            return Scalar::new(text, style);
        }
    }
    Scalar::new(saved, Style::Double)
}

impl From<&Node> for SavedNode {
    fn from(node: &Node) -> Self {
        match node {
            Node::Scalar(value) => Self::Scalar(marked(value)),
            Node::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Node::Map(members) => Self::Map {
                map: members
                    .iter()
                    .map(|(key, value)| (marked(key), value.into()))
                    .collect(),
            },
        }
    }
}

impl From<&SavedNode> for Node {
    fn from(saved: &SavedNode) -> Self {
        match saved {
            SavedNode::Scalar(text) => Self::Scalar(unmarked(text)),
            SavedNode::List(items) => Self::List(items.iter().map(Self::from).collect()),
            SavedNode::Map { map } => Self::Map(
                map.iter()
                    .map(|(key, value)| (unmarked(key), value.into()))
                    .collect(),
            ),
        }
    }
}

impl Receipt {
    pub(super) fn new() -> Self {
        Self {
            version: NEWEST_VERSION,
            ..Self::default()
        }
    }

    pub(super) fn parse(text: &str) -> Result<Self, PodError> {
        let fields: serde_json::Value =
            serde_json::from_str(text).map_err(PodError::DamagedReceipt)?;
        if let Some(version) = fields["version"]
            .as_u64()
            .filter(|version| *version > NEWEST_VERSION)
        {
            return Err(PodError::NewerReceipt(version));
        }
        serde_json::from_value(fields).map_err(PodError::DamagedReceipt)
    }

    /// The collection at `key`, which is set to `empty` if it is absent or null. `owner` names
    /// `parent`.
    pub(super) fn open<'a>(
        &mut self,
        parent: &'a mut Node,
        owner: &str,
        key: &str,
        empty: Node,
    ) -> Result<&'a mut Node, PodError> {
        let old = parent.get(key);
        if old.is_some_and(|old| {
            !old.is_null() && std::mem::discriminant(old) != std::mem::discriminant(&empty)
        }) {
            let wanted = if matches!(empty, Node::List(_)) {
                "list"
            } else {
                "map"
            };
            return Err(PodError::WrongShape {
                key: key.to_owned(),
                wanted,
            });
        }
        if old.is_none_or(Node::is_blank) {
            self.blank
                .extend(old.map(|old| (format!("{owner}/{key}"), old.into())));
            parent.set(key, Some(empty));
        }
        parent
            .get_mut(key)
            .ok_or_else(|| PodError::NoPlace(key.to_owned()))
    }

    /// Inserts into the list at `key`, at `at` or else at its end.
    pub(super) fn insert(
        &mut self,
        parent: &mut Node,
        owner: &str,
        key: &str,
        at: usize,
        items: Vec<Node>,
    ) -> Result<(), PodError> {
        if let Node::List(list) = self.open(parent, owner, key, Node::List(Vec::new()))? {
            let at = at.min(list.len());
            list.splice(at..at, items);
        }
        Ok(())
    }

    /// Undoes [`Self::open`] if the collection is empty again.
    pub(super) fn close(&self, parent: &mut Node, owner: &str, key: &str) {
        if parent.get(key).is_some_and(Node::is_blank) {
            parent.set(
                key,
                self.blank.get(&format!("{owner}/{key}")).map(Node::from),
            );
        }
    }

    /// Undoes [`Self::insert`].
    pub(super) fn take(
        &self,
        parent: &mut Node,
        owner: &str,
        key: &str,
        is_added: impl Fn(&Node) -> bool,
    ) {
        if let Some(list) = parent
            .list_mut(key)
            .filter(|list| list.iter().any(&is_added))
        {
            list.retain(|item| !is_added(item));
            self.close(parent, owner, key);
        }
    }
}
