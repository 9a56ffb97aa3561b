//! Adds and removes a finalizer on the ConfigMap named by the argument, and watches both changes.
//! Then it runs a controller on the widget of that name.

mod wake;

use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, PostParams, WatchEvent, WatchParams};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).ok_or("name a ConfigMap")?;
    let client = kube::Client::try_default().await?;
    let maps: Api<ConfigMap> = Api::namespaced(client.clone(), "default");
    let mut current = maps.get(&name).await?;
    let only_this = WatchParams::default()
        .fields(&format!("metadata.name={name}"))
        .disable_bookmarks();
    let mut events = maps
        .watch(
            &only_this,
            &current
                .metadata
                .resource_version
                .clone()
                .unwrap_or_default(),
        )
        .await?
        .boxed();
    for finalizers in [Some(vec!["clients.test/hold".to_owned()]), None] {
        current.metadata.finalizers.clone_from(&finalizers);
        current = maps
            .replace(&name, &PostParams::default(), &current)
            .await?;
        assert!(
            matches!(events.try_next().await?, Some(WatchEvent::Modified(seen)) if seen.metadata.finalizers == finalizers)
        );
    }
    wake::reconcile_twice(client, &name).await;
    Ok(())
}
