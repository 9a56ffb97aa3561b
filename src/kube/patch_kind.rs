//! A caller's own PATCH: whether it could erase anything, what it makes of an object, and the forms
//! in which it is sent on.

use json_patch::PatchOperation;
use serde_json::{Value, json};

use crate::kube::wire::json::{Document, Json, Kind, array, push_step, quote, with_member};

/// The kinds of patch that are inspected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchKind {
    Merge,
    Json,
    Strategic,
    /// A server-side apply, in JSON or YAML.
    Apply,
}

/// The members by which a strategic merge patch removes: see
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/strategicpatch/patch.go>.
const REMOVING_DIRECTIVES: [&str; 3] = ["$patch", "$retainKeys", "$deleteFromPrimitiveList"];

/// Each `copy` in a JSON patch can double the object. The server refuses a patch whose copies pass 3 MiB:
/// `JSONPatchMaxCopyBytes` in <https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/server/config.go>.
/// As a tree they take many times their bytes, so past this much the server is left to work them out.
const MAX_COPIED_BYTES: usize = 256 << 10;

impl PatchKind {
    pub fn of(content_type: &str) -> Option<Self> {
        let media_type = content_type.split(';').next()?.trim();
        [Self::Merge, Self::Json, Self::Strategic, Self::Apply]
            .into_iter()
            .find(|kind| kind.media_type() == media_type)
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Merge => crate::kube::api::MERGE_PATCH,
            Self::Json => "application/json-patch+json",
            Self::Strategic => "application/strategic-merge-patch+json",
            Self::Apply => "application/apply-patch+yaml",
        }
    }

    /// Whether the patch could remove anything.
    pub fn could_remove(self, patch: Json<'_>) -> bool {
        match self {
            // It leaves what others own as it is.
            Self::Apply => false,
            Self::Merge => has(patch, &|_, value| {
                matches!(value.kind(), Kind::Null | Kind::Array)
            }),
            Self::Json => patch.elements().any(operation_could_remove),
            Self::Strategic => has(patch, &|key, value| {
                value.is_null()
                    || REMOVING_DIRECTIVES
                        .iter()
                        .any(|directive| key.starts_with(directive))
            }),
        }
    }

    /// The pointers at or beneath which the patch may change something.
    pub fn paths(self, patch: Json<'_>) -> Vec<String> {
        let mut paths = Vec::new();
        if self == Self::Json {
            for operation in patch.elements() {
                let ends = ["path", "from"]
                    .into_iter()
                    .filter_map(|end| operation.get(end));
                paths.extend(ends.map(|pointer| pointer.text().into_owned()));
            }
        } else {
            gather_paths(patch, "", &mut paths);
        }
        paths
    }

    /// What the patch makes of `stored`. `None` where only the server can say that exactly.
    pub fn result(self, patch: Json<'_>, stored: &[u8]) -> Option<String> {
        let mut object: Value = serde_json::from_slice(stored).ok()?;
        if self == Self::Json {
            // The server's library is more lenient than RFC 6902, so a failure here proves nothing.
            let operations: json_patch::Patch = serde_json::from_str(patch.raw()).ok()?;
            let mut copied = 0;
            for operation in operations.chunks(1) {
                if let [PatchOperation::Copy(copy)] = operation {
                    copied += object.pointer(copy.from.as_str())?.to_string().len();
                }
                (copied <= MAX_COPIED_BYTES).then_some(())?;
                json_patch::patch_unsafe(&mut object, operation).ok()?;
            }
        } else if self.merges_plainly(patch) {
            json_patch::merge(&mut object, &serde_json::from_str(patch.raw()).ok()?);
        } else {
            return None;
        }
        Some(object.to_string())
    }

    /// Whether the server merges this patch as RFC 7386 says.
    fn merges_plainly(self, patch: Json<'_>) -> bool {
        if self == Self::Apply {
            return false;
        }
        if self == Self::Merge {
            // It also takes the nulls out of a list's elements: `pruneNulls` in
            // <https://github.com/evanphx/json-patch/blob/v4.12.0/merge.go>.
            return !has(patch, &|_, value| {
                value.kind() == Kind::Array && has(value, &|_, inner| inner.is_null())
            });
        }
        // Lists, directives and a PodDisruptionBudget's selector have strategies of their own.
        !has(patch, &|key, value| {
            value.kind() == Kind::Array || key.starts_with('$') || key == "selector"
        })
    }

    /// Whether the caller has locked the patch to a version. A `test` operation is no lock: where it
    /// fails, the answer is a 422.
    pub fn sets_version(self, patch: Json<'_>) -> bool {
        if self != Self::Json {
            return patch
                .pointer("/metadata/resourceVersion")
                .is_some_and(is_version);
        }
        patch.elements().any(|operation| {
            let version = match &*operation.text_at("path") {
                "" => operation.pointer("/value/metadata/resourceVersion"),
                "/metadata" => operation.pointer("/value/resourceVersion"),
                "/metadata/resourceVersion" => operation.get("value"),
                _ => None,
            };
            operation.text_at("op") != "test" && version.is_some_and(is_version)
        })
    }

    /// Whether the patch sets or removes the whole list of finalizers, with nothing to show that the list
    /// is still the one that its caller read.
    pub fn sets_finalizers_blindly(self, patch: Json<'_>) -> bool {
        let reaches = |operation: &Json<'_>| {
            matches!(
                &*operation.text_at("path"),
                "" | "/metadata" | "/metadata/finalizers"
            )
        };
        let is_guard = |operation: &Json<'_>| {
            reaches(operation) || operation.text_at("path") == "/metadata/resourceVersion"
        };
        let (tests, changes): (Vec<_>, Vec<_>) = patch
            .elements()
            .partition(|operation| operation.text_at("op") == "test");
        let list = patch.pointer("/metadata/finalizers");
        let sets_list = match self {
            Self::Json => changes.iter().any(reaches) && !tests.iter().any(is_guard),
            Self::Merge => list.is_some(),
            Self::Strategic => list.is_some_and(Json::is_null),
            Self::Apply => false,
        };
        sets_list && !self.sets_version(patch)
    }

    /// The patch, with the precondition that the object is at `version`.
    pub fn locked(self, patch: Json<'_>, version: &str) -> Option<String> {
        if self == Self::Json {
            let lock = json!({"op": "add", "path": "/metadata/resourceVersion", "value": version})
                .to_string();
            let mut operations: Vec<_> = patch.elements().map(Json::raw).collect();
            operations.push(&lock);
            return (patch.kind() == Kind::Array).then(|| array(&operations));
        }
        let metadata = patch.get("metadata");
        if patch.kind() != Kind::Object
            || metadata.is_some_and(|metadata| metadata.kind() != Kind::Object)
        {
            return None;
        }
        let metadata = with_member(metadata, "resourceVersion", &quote(version));
        Some(with_member(Some(patch), "metadata", &metadata))
    }
}

/// A JSON patch that turns `stored` into `wanted`, which has the version to lock to.
///
/// It sets whole top-level fields. No operation can then fail on an object that has changed, so the
/// answer to that is always a 409.
pub fn patch_between(stored: Json<'_>, wanted: &str) -> Option<String> {
    let wanted = Document::parse(wanted.as_bytes()).ok()?;
    let mut operations = Vec::new();
    for (key, old, new) in stored.join(wanted.root()) {
        if key != "metadata" && old.zip(new).is_some_and(|(old, new)| old.same(new)) {
            continue;
        }
        let mut path = String::new();
        push_step(&mut path, &key);
        let path = quote(&path);
        let value = new.map_or("0", Json::raw);
        operations.push(format!(r#"{{"op":"add","path":{path},"value":{value}}}"#));
        if new.is_none() {
            operations.push(format!(r#"{{"op":"remove","path":{path}}}"#));
        }
    }
    Some(array(&operations))
}

fn is_version(value: Json<'_>) -> bool {
    !value.is_null() && !matches!(&*value.text(), "" | "0")
}

/// Whether any member, at any depth, passes the test.
fn has(value: Json<'_>, test: &dyn Fn(&str, Json<'_>) -> bool) -> bool {
    value
        .members()
        .any(|(key, inner)| test(&key, inner) || has(inner, test))
        || value.elements().any(|inner| has(inner, test))
}

fn operation_could_remove(operation: Json<'_>) -> bool {
    let path = operation.text_at("path");
    let last = path.rsplit('/').next().unwrap_or_default();
    let is_index = last == "-" || last.parse::<usize>().is_ok();
    let is_scalar = operation
        .get("value")
        .is_some_and(|value| !matches!(value.kind(), Kind::Object | Kind::Array | Kind::Null));
    match &*operation.text_at("op") {
        "test" => false,
        // An `add` inserts into a list, but replaces a member.
        "add" => !is_scalar && !is_index,
        "replace" => !is_scalar || is_index,
        _ => true,
    }
}

/// A directive acts on the object that holds it.
fn gather_paths(value: Json<'_>, pointer: &str, paths: &mut Vec<String>) {
    if value.kind() != Kind::Object || value.members().any(|(key, _)| key.starts_with('$')) {
        return paths.push(pointer.to_owned());
    }
    for (key, inner) in value.members() {
        let mut longer = pointer.to_owned();
        push_step(&mut longer, &key);
        gather_paths(inner, &longer, paths);
    }
}
