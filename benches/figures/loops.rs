//! What `throttle` does to a controller that stamps its condition on each pass.

use std::time::Duration;

use crate::support::*;

const RULE: &str =
    "resources: [{resource: widgets.legacy.test, throttle: [/status/conditions/*/lastProbeTime]}]";

pub(crate) fn run() {
    let proxy = cluster().proxy_as("operator", &["--config-text", RULE]);
    let versions = [
        ("direct", cluster().kubeconfig("operator")),
        ("throttled", proxy.kubeconfig()),
    ]
    .map(|(name, kubeconfig)| {
        let space = cluster().space();
        let (_, made) = space.widget(json!({}), &[]);
        let version = made["metadata"]["resourceVersion"].as_str().unwrap();
        let _controller = space.operator("stamper", &kubeconfig, &[]);
        // The server ends this watch, which has one line for each version.
        let path = format!(
            "{}?watch=1&resourceVersion={version}&timeoutSeconds={}",
            space.widgets(),
            SPAN.as_secs()
        );
        let events = cluster().admin.get(&path).body;
        (
            name,
            vec![events.iter().filter(|byte| **byte == b'\n').count() as f64],
        )
    });
    crate::table(
        "Versions stored in 30 s by a controller that stamps its condition",
        "",
        versions,
    );
}

const SPAN: Duration = Duration::from_secs(30);
