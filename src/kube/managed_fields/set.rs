//! A set of fields, as a tree of steps.

use std::collections::BTreeMap;

use super::step::Step;
use crate::kube::element_key::ElementKey;
use crate::kube::wire::json::Json;

/// One node of the tree, and with it all that is owned beneath one place of an object.
///
/// A leaf is a scalar, an atomic list or struct, or a map that was empty when it was written.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct FieldSet {
    steps: BTreeMap<Step, FieldSet>,
    /// Whether the node itself is owned, as by whoever made a list's element, and not only parts of it.
    owns_itself: bool,
}

impl FieldSet {
    /// Reads the value of `fieldsV1`.
    pub(super) fn of(fields: Json<'_>) -> Self {
        let mut set = Self {
            owns_itself: fields.is_blank() || fields.get(".").is_some(),
            ..Self::default()
        };
        for (key, inner) in fields.members() {
            if let Some(step) = Step::parse(&key) {
                set.steps.insert(step, Self::of(inner));
            }
        }
        set
    }

    pub(crate) fn owns_itself(&self) -> bool {
        self.owns_itself
    }

    pub(crate) fn is_leaf(&self) -> bool {
        self.steps.is_empty()
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = (&Step, &Self)> {
        self.steps.iter()
    }

    /// The elements of a list that are owned here.
    pub(crate) fn elements(&self) -> impl Iterator<Item = (&ElementKey, &Self)> {
        self.steps().filter_map(|(step, inner)| match step {
            Step::Element(key) => Some((key, inner)),
            Step::Member(_) => None,
        })
    }

    pub(crate) fn get(&self, step: &Step) -> Option<&Self> {
        self.steps.get(step)
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Self> {
        self.get(&Step::member(name))
    }

    /// The node at the end of a path, if anything is owned at or beneath it.
    pub(crate) fn at(&self, path: &[Step]) -> Option<&Self> {
        path.iter().try_fold(self, Self::get)
    }

    /// The paths to all leaves.
    pub(crate) fn leaves(&self) -> Vec<Vec<Step>> {
        let mut leaves = Vec::new();
        self.gather_leaves(&mut Vec::new(), &mut leaves);
        leaves
    }

    fn gather_leaves(&self, path: &mut Vec<Step>, leaves: &mut Vec<Vec<Step>>) {
        for (step, inner) in &self.steps {
            path.push(step.clone());
            if inner.is_leaf() {
                leaves.push(path.clone());
            }
            inner.gather_leaves(path, leaves);
            path.pop();
        }
    }

    /// Makes the end of a path a leaf.
    pub(crate) fn insert(&mut self, path: &[Step]) {
        let mut node = self;
        for step in path {
            node = node.steps.entry(step.clone()).or_default();
        }
        node.steps.clear();
        node.owns_itself = true;
    }

    /// Counts what is owned in a Secret's `stringData` as owned in `data`, where the server stores it.
    pub(crate) fn with_string_data_moved(mut self) -> Self {
        if let Some(moved) = self.steps.remove(&Step::member("stringData")) {
            self.steps
                .entry(Step::member("data"))
                .or_default()
                .add(moved);
        }
        self
    }

    /// Adds all of another set.
    pub(crate) fn add(&mut self, other: Self) {
        self.owns_itself |= other.owns_itself;
        for (step, inner) in other.steps {
            self.steps.entry(step).or_default().add(inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::wire::json::Document;

    fn set(text: &str) -> FieldSet {
        FieldSet::of(Document::parse(text.as_bytes()).unwrap().root())
    }

    #[test]
    fn an_element_is_found_whatever_the_order_and_the_escapes_of_its_keys() {
        let ports =
            set(r#"{"k:{\"protocol\":\"\\u003c\",\"port\":80}": {".": {}}, "v:\"a\"": {}}"#);
        let element = Document::parse(br#"{"port": 80, "name": "n", "protocol": "<"}"#).unwrap();
        let step = Step::Element(ElementKey::of(element.root(), &["port", "protocol"]).unwrap());
        assert!(ports.get(&step).unwrap().is_leaf());
        assert_eq!(ElementKey::of(element.root(), &["port", "absent"]), None);
        assert!(
            ports
                .get(&Step::Element(ElementKey::Whole("\"a\"".to_owned())))
                .is_some()
        );
    }

    #[test]
    fn sets_add_up_and_list_their_leaves() {
        let mut own = set(r#"{"f:spec": {".": {}, "f:a": {}}}"#);
        own.add(set(r#"{"f:spec": {"f:b": {"f:c": {}}}}"#));
        let path = |names: &[&str]| Vec::from_iter(names.iter().map(|name| Step::member(name)));
        assert_eq!(
            own.leaves(),
            [path(&["spec", "a"]), path(&["spec", "b", "c"])]
        );
        own.insert(&path(&["spec", "b"]));
        assert_eq!(own.leaves(), [path(&["spec", "a"]), path(&["spec", "b"])]);
    }

    #[test]
    fn a_node_that_two_sets_own_is_still_owned() {
        let mut own = set(r#"{".": {}, "f:a": {}}"#);
        own.add(own.clone());
        assert!(own.owns_itself());
    }

    #[test]
    fn a_member_and_a_string_in_a_set_have_a_text() {
        let steps = set(r#"{"f:a": {}, "k:{\"b\":1}": {}, "v:\"c\"": {}}"#);
        assert_eq!(
            Vec::from_iter(steps.steps().map(|(step, _)| step.text())),
            [Some("a".to_owned()), None, Some("c".to_owned())]
        );
    }
}
