//! `decide` alone, from two texts to a repair. Without types, the `{}` that Go adds has to be sent.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use putpatch::kube::api::{Encoding, Query, Target};
use putpatch::kube::schema::Schemas;
use putpatch::kube::wire::json::Document;
use putpatch::rules::config::Settings;
use putpatch::rules::decision::{Basis, Reason, Write, decide};

use crate::support::*;

pub(crate) fn schemas() -> Arc<Schemas> {
    let crd = yaml(include_str!("../../tests/operator/crd.yaml"))[0].to_string();
    Arc::new(Schemas::from_crd(Document::parse(crd.as_bytes()).unwrap().root(), "v1").unwrap())
}

pub(crate) fn run() {
    let schemas = schemas();
    let target = Target::parse("/apis/legacy.test/v1/namespaces/n/widgets/w").unwrap();
    println!("A finalizer write with a keyed list, of which every fourth element is respelled");
    for (parts, rounds) in [(22, 20_000), (780, 500), (7_700, 50), (10_000, 50)] {
        let owned = (0..parts).map(|n| {
            (
                format!(r#"k:{{"name":"tier-{n}"}}"#),
                json!({".": {}, "f:cpu": {}, "f:name": {}, "f:version": {}}),
            )
        });
        let managed = json!([{"manager": "gitops", "fieldsV1": {"f:spec": {"f:tiers": Value::from_iter(owned)}}}]);
        let metadata = json!({"name": "w", "namespace": "n", "uid": "u", "resourceVersion": "7", "managedFields": managed});
        let object = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": metadata, "spec": crate::spec(parts)});
        // Go writes a struct's fields in its own order, so no element is equal byte for byte.
        let stored = object.to_string();
        let sent = crate::toggled(&object)
            .replace(r#","version":"1.10.3-rc.1"}"#, "}")
            .replace(r#"{"cpu""#, r#"{"version":"1.10.3-rc.1","cpu""#);
        let query = &Query::default();
        let settings = &Settings::default();
        let write = Write {
            target: &target,
            query,
            manager: "me",
            encoding: Encoding::Json,
            body: sent.as_bytes(),
            settings,
        };
        let basis = Basis {
            stored: stored.clone().into(),
            schemas: Some(Arc::clone(&schemas)),
            ..Basis::default()
        };
        let once = |_| {
            let started = Instant::now();
            assert_eq!(
                decide(black_box(write), black_box(&basis)).reason,
                Reason::Empties
            );
            started.elapsed().as_secs_f64() * 1e6
        };
        let micros = crate::median(&Vec::from_iter((0..rounds).map(once)));
        let kilobytes = stored.len() as f64 / 1e3;
        println!(
            "  {kilobytes:>7.1} KB, {parts:>6} elements {micros:>9.1} us {:>6.1} us/KB",
            micros / kilobytes
        );
    }
}
