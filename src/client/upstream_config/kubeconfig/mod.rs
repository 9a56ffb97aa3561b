//! Reads kubeconfig files as client-go does: the first file to define a name or the current
//! context wins, and paths are relative to the file that holds them. See `Load` in
//! <https://github.com/kubernetes/client-go/blob/v0.34.3/tools/clientcmd/loader.go>.

mod entries;
mod format;

use std::path::{Path, PathBuf};

use super::error::{KubeconfigError, UpstreamConfigError};
use super::resolved::{Trust, UpstreamConfig};
use super::user::User;
use crate::files::read_text;
use crate::kube::user_files::text;
use format::{Cluster, Context, File, Named};

/// A file, with the folder that its paths start from.
struct Located<T> {
    folder: PathBuf,
    content: T,
}

/// What one context refers to.
struct ContextEntries<'a> {
    context_name: String,
    context: &'a Context,
    cluster: &'a Cluster,
    server: &'a str,
    trust: Trust,
    user: User,
}

/// Files that do not exist are skipped, as long as one does.
pub(super) fn load(
    paths: &[PathBuf],
    context: Option<&str>,
) -> Result<UpstreamConfig, UpstreamConfigError> {
    let mut files = Vec::new();
    for path in paths.iter().filter(|path| path.exists()) {
        files.push(read(path)?);
    }
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let origin = format!("kubeconfig {}", names.join(":"));
    let selection = match select(&files, context) {
        Ok(selection) => selection,
        Err(source) => return Err(UpstreamConfigError::Kubeconfig { origin, source }),
    };

    let mut config = UpstreamConfig::new(&origin, selection.server, selection.trust)?;
    config.server_name = selection.cluster.tls_server_name.given().map(str::to_owned);
    config.proxy = selection.cluster.proxy_url.given().map(str::to_owned);
    config.namespace = selection.context.namespace.given().map(str::to_owned);
    config.context = Some(selection.context_name);
    config.user = Some(selection.user);
    Ok(config)
}

fn read(path: &Path) -> Result<Located<File>, UpstreamConfigError> {
    let content =
        text::document(&read_text(path)?).map_err(|source| UpstreamConfigError::Malformed {
            path: path.to_owned(),
            source,
        })?;
    let mut folder = std::path::absolute(path).unwrap_or_default();
    folder.pop();
    Ok(Located {
        folder,
        content: content.unwrap_or_default(),
    })
}

fn select<'a>(
    files: &'a [Located<File>],
    chosen: Option<&str>,
) -> Result<ContextEntries<'a>, KubeconfigError> {
    if files.is_empty() {
        return Err(KubeconfigError::NoFile);
    }
    let current = files
        .iter()
        .find_map(|file| file.content.current_context.given());
    let context_name = chosen
        .or(current)
        .ok_or(KubeconfigError::NoCurrentContext)?;
    let Some(context) = find(files, "context", context_name, |file| &file.contexts)?.content else {
        return Err(KubeconfigError::EmptyContext(context_name.to_owned()));
    };

    let Some(cluster_name) = context.cluster.given() else {
        return Err(KubeconfigError::NoCluster(context_name.to_owned()));
    };
    let found = find(files, "cluster", cluster_name, |file| &file.clusters)?;
    let server = found.content.and_then(|cluster| cluster.server.given());
    let Some((cluster, server)) = found.content.zip(server) else {
        return Err(KubeconfigError::NoServer(cluster_name.to_owned()));
    };
    let trust = cluster.trust(cluster_name, &found.folder)?;

    let mut user = User::default();
    if let Some(user_name) = context.user.given() {
        let found = find(files, "user", user_name, |file| &file.users)?;
        if let Some(info) = found.content {
            user = info.user(&found.folder, cluster.info_for_plugin(&trust)?)?;
        }
    }
    Ok(ContextEntries {
        context_name: context_name.to_owned(),
        context,
        cluster,
        server,
        trust,
        user,
    })
}

/// The first entry of this name in any file's `list`. An entry can have a name and nothing else.
fn find<'a, T>(
    files: &'a [Located<File>],
    what: &'static str,
    name: &str,
    list: fn(&File) -> &[Named<T>],
) -> Result<Located<Option<&'a T>>, KubeconfigError> {
    let mut others = Vec::new();
    for file in files {
        for entry in list(&file.content) {
            if entry.name == name {
                return Ok(Located {
                    folder: file.folder.clone(),
                    content: entry.value.as_ref(),
                });
            }
            others.push(entry.name.clone());
        }
    }
    Err(KubeconfigError::NoEntry {
        what,
        name: name.to_owned(),
        found: others,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "
current-context: a
contexts: [{name: a, context: {cluster: one}}, {name: lost, context: {cluster: none}}, {name: bare}]
clusters: [{name: one, cluster: {server: first}}]";
    const SECOND: &str = "
current-context: b
contexts: [{name: b, context: {cluster: two}}, {name: userless, context: {cluster: one, user: u}}]
clusters: [{name: one, cluster: {server: shadowed}}, {name: two, cluster: {server: second}}]";

    #[test]
    fn the_first_file_that_has_a_name_wins() {
        let files = [FIRST, SECOND].map(|content| Located {
            folder: PathBuf::new(),
            content: text::document(content).unwrap().unwrap(),
        });
        for (context, wanted) in [
            (None, Some("first")),
            (Some("b"), Some("second")),
            (Some("absent"), None),
            (Some("lost"), None),
            (Some("bare"), None),
            (Some("userless"), None),
        ] {
            let server = select(&files, context).ok().map(|entries| entries.server);
            assert_eq!(server, wanted, "{context:?}");
        }
    }
}
