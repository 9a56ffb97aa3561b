//! What a URL path names, after `RequestInfoFactory` in
//! <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/request/requestinfo.go>.

use std::fmt;

/// A resource in any of its versions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    /// Empty for the core group.
    pub group: String,
    pub plural: String,
}

/// As config files and kubectl spell it: `plural.group`, or a core plural.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.plural, self.group)
    }
}

impl From<&str> for Resource {
    fn from(name: &str) -> Self {
        let (plural, group) = name.split_once('.').unwrap_or((name, ""));
        Self {
            group: group.to_owned(),
            plural: plural.to_owned(),
        }
    }
}

/// A collection, an object or a subresource. Parts that the path lacks are empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Target {
    pub resource: Resource,
    pub version: String,
    pub namespace: String,
    pub name: String,
    pub subresource: String,
}

impl Target {
    /// `None` for any other path, and for one that a server or a proxy before it might normalize.
    pub fn parse(path: &str) -> Option<Self> {
        let steps: Vec<&str> = path.strip_prefix('/')?.splitn(10, '/').collect();
        let (group, version, rest) = match steps.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] if is_label(group) => (*group, *version, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => {
                (Some(*namespace).filter(|name| is_label(name))?, rest)
            }
            _ => ("", rest),
        };
        let (plural, rest) = rest.split_first()?;
        let name = super::decode(rest.first().unwrap_or(&""))?;
        let odd = rest.iter().take(2).any(|step| step.is_empty())
            || name.contains(['/', '%'])
            || name == "."
            || name == "..";
        if odd || !is_label(version) || !is_label(plural) || matches!(*plural, "watch" | "proxy") {
            return None;
        }
        Some(Self {
            resource: Resource {
                group: group.to_owned(),
                plural: (*plural).to_owned(),
            },
            version: version.to_owned(),
            namespace: namespace.to_owned(),
            name,
            subresource: rest.get(1..).unwrap_or_default().join("/"),
        })
    }

    /// The same, but it also takes the old path of a watch, such as `/apis/apps/v1/watch/deployments`.
    pub fn parse_read(path: &str) -> Option<Self> {
        if super::is_watch(path, "") {
            return Self::parse(&path.replacen("/watch/", "/", 1));
        }
        Self::parse(path)
    }

    pub fn is_status(&self) -> bool {
        self.subresource == "status"
    }

    /// As objects spell it: `v1` or `apps/v1`.
    pub fn api_version(&self) -> String {
        match self.resource.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// `/api/v1` or `/apis/apps/v1`.
    pub fn api_path(&self) -> String {
        format!(
            "/{}/{}",
            if self.resource.group.is_empty() {
                "api"
            } else {
                "apis"
            },
            self.api_version()
        )
    }

    /// Such as `/apis/apps/v1/deployments`.
    pub fn kind_path(&self) -> String {
        format!("{}/{}", self.api_path(), self.resource.plural)
    }

    pub fn collection_path(&self) -> String {
        match self.namespace.as_str() {
            "" => self.kind_path(),
            namespace => format!(
                "{}/namespaces/{namespace}/{}",
                self.api_path(),
                self.resource.plural
            ),
        }
    }

    pub fn object_path(&self) -> String {
        format!("{}/{}", self.collection_path(), super::encode(&self.name))
    }

    /// The LIST that returns this object as it was at `version`.
    pub fn path_at(&self, version: &str) -> String {
        format!("{}&resourceVersionMatch=Exact", self.selection(version))
    }

    /// The watch that shows each version of this object after `version`.
    pub fn path_after(&self, version: &str) -> String {
        format!("{}&watch=true", self.selection(version))
    }

    /// The LIST that returns this object if these selectors take it, and else nothing.
    pub fn path_if_selected(&self, labels: &str, fields: &str) -> String {
        format!(
            "{}{}&labelSelector={}",
            self.by_name(),
            super::encode(&format!(",{fields}")),
            super::encode(labels)
        )
    }

    fn selection(&self, version: &str) -> String {
        format!(
            "{}&resourceVersion={}",
            self.by_name(),
            super::encode(version)
        )
    }

    fn by_name(&self) -> String {
        let name = self
            .name
            .replace('\\', "\\\\")
            .replace(',', "\\,")
            .replace('=', "\\=");
        let selector = super::encode(&format!("metadata.name={name}"));
        format!("{}?fieldSelector={selector}", self.collection_path())
    }
}

fn is_label(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

/// Without parsing the path, since this is asked of every request.
pub fn is_lease(path: &str) -> bool {
    path.starts_with("/apis/coordination.k8s.io/") && path.contains("/leases/")
}
