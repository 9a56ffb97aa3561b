//! The `resource` of a rule: which resources the rule is for.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::kube::api::Resource;

#[derive(Debug, thiserror::Error)]
#[error("resource {0:?} is not a lower-case plural.group, such as deployments.apps or secrets")]
pub struct BadResource(String);

/// `plural.group` or a core plural. `*` stands for any text within the plural or within the group,
/// and alone for every resource.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ResourcePattern {
    text: String,
    plural: WildMatch,
    group: WildMatch,
}

impl TryFrom<String> for ResourcePattern {
    type Error = BadResource;

    fn try_from(text: String) -> Result<Self, BadResource> {
        if !text.split('.').all(is_label) {
            return Err(BadResource(text));
        }
        let (plural, group) = match text.split_once('.') {
            Some(parts) => parts,
            None if text == "*" => ("*", "*"),
            None => (text.as_str(), ""),
        };
        Ok(Self {
            plural: WildMatch::new(plural),
            group: WildMatch::new(group),
            text,
        })
    }
}

impl From<ResourcePattern> for String {
    fn from(pattern: ResourcePattern) -> Self {
        pattern.text
    }
}

fn is_label(part: &str) -> bool {
    !part.is_empty()
        && part
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'*'))
}

impl ResourcePattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it names just one resource.
    pub fn is_exact(&self) -> bool {
        !self.text.contains('*')
    }

    pub fn matches(&self, resource: &Resource) -> bool {
        self.plural.matches(&resource.plural) && self.group.matches(&resource.group)
    }

    /// Whether it names the resource's plural and another group, such as `widgets` for
    /// `widgets.example.com`. That is likely a slip.
    pub fn misses_only_by_group(&self, resource: &Resource) -> bool {
        let names_a_plural = !self.text.starts_with("*.");
        names_a_plural && self.plural.matches(&resource.plural) && !self.matches(resource)
    }
}
