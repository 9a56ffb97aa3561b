//! Query strings.

use std::time::Duration;

use crate::kube::scalar::duration;

/// A query made only of parameters that mean the same on a PUT and on a PATCH.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Query {
    pub dry_run: bool,
    /// Whether the server refuses unknown fields.
    pub strict: bool,
    /// Only in a server-side apply.
    pub force: bool,
    pub field_manager: String,
    pub timeout: Option<Duration>,
}

impl Query {
    /// `None` for any other parameter, and for one that is repeated or that the server would
    /// refuse.
    pub fn parse(query: &str) -> Option<Self> {
        let mut parsed = Self::default();
        let mut seen = Vec::new();
        for (name, value) in pairs(query) {
            if seen.contains(&name) || value.contains(';') {
                return None;
            }
            seen.push(name);
            let value = super::decode(&value.replace('+', " "))?;
            match (name, value.as_str()) {
                ("dryRun", "All") => parsed.dry_run = true,
                ("fieldValidation", "Strict") => parsed.strict = true,
                ("fieldValidation", "" | "Ignore" | "Warn") | ("timeout", "") | ("pretty", _) => {}
                ("fieldManager", _) if value.len() <= 128 && !value.contains(char::is_control) => {
                    parsed.field_manager = value
                }
                ("timeout", _) => {
                    parsed.timeout = Some(duration::span(&value)?).filter(|span| !span.is_zero())
                }
                _ => return None,
            }
        }
        Some(parsed)
    }
    /// The same for a patch, in which the `force` of a server-side apply may stand too.
    pub fn of_patch(query: &str) -> Option<Self> {
        let parsed = Self::parse(&without_force(query))?;
        Some(Self {
            force: is_set(query, "force"),
            ..parsed
        })
    }
}

/// The query of an apply, as any other patch may have it.
pub fn without_force(query: &str) -> String {
    let others = query.split('&').filter(|pair| !pair.starts_with("force="));
    Vec::from_iter(others).join("&")
}

/// One parameter of any request, as the server decodes it.
pub fn parameter(query: &str, name: &str) -> Option<String> {
    let (_, value) = pairs(query).find(|(own, _)| *own == name)?;
    super::decode(&value.replace('+', " "))
}

/// The `timeout` of any request.
pub fn timeout(query: &str) -> Option<Duration> {
    duration::span(&parameter(query, "timeout")?).filter(|span| !span.is_zero())
}

/// How long a round of lookups may take. It gets at most a third of the caller's own timeout, so that
/// a slow one never fails the request.
pub fn patience(timeout: Option<Duration>, lookup_timeout: Duration) -> Duration {
    timeout.map_or(lookup_timeout, |timeout| lookup_timeout.min(timeout / 3))
}

/// Whether a GET of this path and query is a watch.
pub fn is_watch(path: &str, query: &str) -> bool {
    let prefix = if path.starts_with("/apis/") { 4 } else { 3 };
    is_set(query, "watch") || path.split('/').nth(prefix) == Some("watch")
}

/// Whether a watch with this query begins with the objects that exist, in place of a list.
pub fn is_watch_list(query: &str) -> bool {
    is_set(query, "sendInitialEvents")
}

/// Whether the query asks for a log that does not end.
pub fn follows(query: &str) -> bool {
    is_set(query, "follow")
}

/// The server takes every value but these two for true: `Convert_Slice_string_To_bool` in
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/runtime/conversion.go>.
pub fn is_set(query: &str, flag: &str) -> bool {
    pairs(query)
        .find(|(name, _)| *name == flag)
        .is_some_and(|(_, value)| value != "0" && !value.eq_ignore_ascii_case("false"))
}

fn pairs(query: &str) -> impl Iterator<Item = (&str, &str)> {
    query
        .split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}
