//! The Go operator's start over 2,000 new objects, until all are ready.

use std::time::Instant;

use crate::support::*;

const OBJECTS: usize = 2000;
const ROUNDS: usize = 3;

pub(crate) fn run() {
    let mut rows = [("direct", Vec::new()), ("putpatch, with types", Vec::new())];
    for round in 0..ROUNDS {
        // Each goes first in turn.
        for at in [round % 2, 1 - round % 2] {
            rows[at].1.push(seconds_until_ready(at == 1));
        }
    }
    for (name, samples) in &rows {
        println!("  {name}: {samples:.1?}");
    }
    crate::table("Start-up over 2,000 objects", "s", rows);
}

/// On a cluster of its own, so that no run inherits another's objects.
fn seconds_until_ready(is_proxied: bool) -> f64 {
    let cluster = Cluster::start(&[]);
    let space = cluster.space();
    let mut last = Value::Null;
    for _ in 0..OBJECTS {
        last = space.widget(crate::spec(18), &[]).1;
    }
    let version = last["metadata"]["resourceVersion"].as_str().unwrap();
    let watch = format!("{}?watch=1&resourceVersion={version}", space.widgets());
    let mut events = block_on(cluster.admin.streams(&watch, 1)).remove(0);

    let started = Instant::now();
    let proxy =
        is_proxied.then(|| cluster.proxy_as("operator", &["--types", &tool_path("operator")]));
    let kubeconfig = proxy
        .as_ref()
        .map_or(cluster.kubeconfig("operator"), Proxy::kubeconfig);
    let _operator = space.operator("operator", &kubeconfig, &[]);

    let mut ready = std::collections::HashSet::new();
    while ready.len() < OBJECTS {
        let lines = block_on(lines(&mut events));
        for line in lines
            .lines()
            .filter(|line| line.contains(r#""phase":"Ready""#))
        {
            let event: Value = serde_json::from_str(line).unwrap();
            ready.insert(event["object"]["metadata"]["name"].to_string());
        }
    }
    started.elapsed().as_secs_f64()
}
