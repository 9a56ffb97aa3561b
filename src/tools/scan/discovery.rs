//! The resources that a cluster serves.

use serde_json::Value;

use super::client::Client;
use super::error::ScanError;
use super::progress::Progress;
use crate::kube::api::{Resource, Target};
use crate::rules::damage::{list, text};

pub(super) struct Served {
    /// In its group's preferred version, if it is in that.
    pub(super) collection: Target,
    pub(super) kind: String,
    pub(super) is_namespaced: bool,
    /// In lower case.
    names: Vec<String>,
}

impl Served {
    pub(super) fn of(entry: &Value, group: &str, version: &str) -> Option<Self> {
        let plural = text(entry, "/name");
        let verbs = list(entry, "/verbs");
        if plural.contains('/')
            || !verbs.contains(&"list".into())
            || !verbs.contains(&"patch".into())
        {
            return None;
        }
        let kind = text(entry, "/kind");
        let nicknames = list(entry, "/shortNames").iter().filter_map(Value::as_str);
        Some(Self {
            collection: Target {
                resource: Resource {
                    group: group.to_owned(),
                    plural: plural.to_owned(),
                },
                version: version.to_owned(),
                ..Target::default()
            },
            kind: kind.to_owned(),
            is_namespaced: entry["namespaced"] == true,
            names: nicknames
                .chain([plural, kind])
                .map(str::to_lowercase)
                .collect(),
        })
    }

    /// As kubectl reads it: a plural, a kind or a short name, with or without its group.
    pub(super) fn is_called(&self, wanted: &str) -> bool {
        let wanted = wanted.to_lowercase();
        let Target {
            resource, version, ..
        } = &self.collection;
        let (name, group) = wanted.split_once('.').unwrap_or((&wanted, &resource.group));
        let has_group = group == resource.group || group == format!("{version}.{}", resource.group);
        has_group && self.names.iter().any(|own| own == name)
    }
}

pub(super) async fn discover(
    client: &Client,
    progress: &mut Progress,
) -> Result<Vec<Served>, ScanError> {
    let mut versions = vec![(String::new(), "v1".to_owned())];
    for group in list(&client.get("/apis").await?, "/groups") {
        // The preferred one is first.
        for version in list(group, "/versions") {
            versions.push((
                text(group, "/name").to_owned(),
                text(version, "/version").to_owned(),
            ));
        }
    }

    let mut all: Vec<Served> = Vec::new();
    for (group, version) in versions {
        let path = match group.as_str() {
            "" => format!("/api/{version}"),
            group => format!("/apis/{group}/{version}"),
        };
        let Some(api) = progress.unless_failed(&path, client.get(&path).await)? else {
            progress.has_unread_api = true;
            continue;
        };
        for served in list(&api, "/resources")
            .iter()
            .filter_map(|entry| Served::of(entry, &group, &version))
        {
            if all
                .iter()
                .all(|known| known.collection.resource != served.collection.resource)
            {
                all.push(served);
            }
        }
    }
    Ok(all)
}
