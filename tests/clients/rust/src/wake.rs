//! A controller that adds its finalizer, returns, and takes only events that change the generation.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, PostParams};
use kube::runtime::controller::Action;
use kube::runtime::{Controller, WatchStreamExt, predicates, reflector, watcher};
use kube::{Client, ResourceExt};

/// Ends once the controller has reconciled the named widget for the second time.
pub async fn reconcile_twice(client: Client, name: &str) {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("legacy.test", "v1", "Widget"));
    let widgets = Api::<DynamicObject>::namespaced_with(client, "default", &kind);
    let only_this = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let store = reflector::store::Writer::new(kind.clone());
    let reader = store.as_reader();

    // `predicate_filter` does the same, but only for a kind that is known at compile time.
    let mut last = None;
    let changes = watcher(widgets.clone(), only_this)
        .reflect(store)
        .applied_objects()
        .filter(move |event| {
            let generation = event.as_ref().ok().and_then(predicates::generation);
            std::future::ready(std::mem::replace(&mut last, generation) != generation)
        });
    let controller = Controller::for_stream_with(changes, reader, kind);
    let results = controller.run(
        reconcile,
        |_, _, _| Action::requeue(Duration::MAX),
        Arc::new(widgets),
    );
    for result in results.take(2).collect::<Vec<_>>().await {
        result.expect("a reconcile failed");
    }
}

async fn reconcile(
    widget: Arc<DynamicObject>,
    widgets: Arc<Api<DynamicObject>>,
) -> kube::Result<Action> {
    assert_eq!(
        widget.metadata.generation,
        Some(1),
        "it is never handed the extra event"
    );
    if widget.finalizers().is_empty() {
        let mut changed = (*widget).clone();
        changed
            .finalizers_mut()
            .push("clients.test/hold".to_owned());
        changed.data["spec"]["cpuLimit"] = "4".into();
        widgets
            .replace(&widget.name_any(), &PostParams::default(), &changed)
            .await?;
    }
    Ok(Action::await_change())
}
