use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::json;
use tokio::time::sleep;

use super::*;

const PATIENCE: Duration = Duration::from_secs(10);
const QUICK: Duration = Duration::from_millis(10);

/// A store whose server numbers its answers: the nth has fingerprint n.
#[derive(Default)]
struct Rig {
    store: SchemaStore,
    fetches: AtomicU64,
}

fn published(fingerprint: u64) -> Published {
    let body = json!({"content": {"*/*": {"schema": {"$ref": "#/components/schemas/Pod"}}}});
    let document = json!({
        "components": {"schemas": {"Pod": {"type": "object"}}},
        "paths": {"/api/v1/pods/{name}": {"put": {"requestBody": body}}},
    });
    let mut schemas = Schemas::from_openapi(document.to_string().as_bytes(), "pods").unwrap();
    schemas.fingerprint = fingerprint;
    Published {
        schemas: Arc::new(schemas),
        etag: None,
    }
}

impl Rig {
    async fn ask(
        &self,
        plural: &str,
        freshness: Freshness,
        delay: Duration,
        failure: Option<Miss>,
    ) -> Option<u64> {
        // So that no two questions are asked at the same instant of the paused clock.
        sleep(Duration::from_millis(1)).await;
        let target = Target::parse(&format!("/api/v1/{plural}/a")).unwrap();
        let fetch = |_| {
            let number = self.fetches.fetch_add(1, SeqCst) + 1;
            async move {
                sleep(delay).await;
                failure.map_or(Ok(published(number)), Err)
            }
        };
        let schemas = self
            .store
            .get(&target, freshness, Instant::now() + PATIENCE, fetch)
            .await?;
        Some(schemas.fingerprint)
    }

    async fn get(&self, freshness: Freshness) -> Option<u64> {
        self.ask("pods", freshness, QUICK, None).await
    }
}

#[tokio::test(start_paused = true)]
async fn one_fetch_serves_everyone_until_it_is_old() {
    let rig = Rig::default();
    let both = tokio::join!(rig.get(Freshness::Recent), rig.get(Freshness::Recent));
    assert_eq!(both, (Some(1), Some(1)));
    sleep(MAX_AGE / 2).await;
    assert_eq!(rig.get(Freshness::Recent).await, Some(1));
    sleep(MAX_AGE / 2).await;
    assert_eq!(rig.get(Freshness::Recent).await, Some(2));
}

#[tokio::test(start_paused = true)]
async fn a_current_schema_is_one_confirmed_after_the_question() {
    let rig = Rig::default();
    rig.get(Freshness::Recent).await;
    assert_eq!(rig.get(Freshness::Current).await, Some(2));
    assert_eq!(
        rig.ask("pods", Freshness::Current, QUICK, Some(Miss::Failed))
            .await,
        None
    );
}

#[tokio::test(start_paused = true)]
async fn unknown_fields_and_kinds_cannot_flood_the_server() {
    let rig = Rig::default();
    rig.get(Freshness::Recent).await;
    for _ in 0..20 {
        assert!(rig.get(Freshness::NewField).await.is_some());
        assert_eq!(
            rig.ask("others", Freshness::Recent, QUICK, None).await,
            None
        );
    }
    assert_eq!(
        rig.fetches.load(SeqCst),
        11,
        "the first, and a burst of five for each cause"
    );
}

#[tokio::test(start_paused = true)]
async fn a_late_document_is_there_for_the_next_write() {
    let rig = Rig::default();
    assert_eq!(
        rig.ask("pods", Freshness::Recent, PATIENCE + QUICK, None)
            .await,
        None
    );
    assert_eq!(rig.get(Freshness::Recent).await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn the_held_schema_outlives_a_recheck_that_fails_or_hangs() {
    let rechecks = [
        (QUICK, Some(Miss::Failed)),
        (QUICK, Some(Miss::NotFound)),
        (3 * PATIENCE, None),
    ];
    for (delay, failure) in rechecks {
        let rig = Rig::default();
        rig.get(Freshness::Recent).await;
        sleep(MAX_AGE).await;
        let started = Instant::now();
        for _ in 0..20 {
            assert_eq!(
                rig.ask("pods", Freshness::Recent, delay, failure).await,
                Some(1)
            );
        }
        assert!(
            started.elapsed() < 2 * RECHECK_PATIENCE,
            "only the first write waits"
        );

        sleep(3 * PATIENCE).await;
        rig.get(Freshness::Recent).await;
        sleep(QUICK).await;
        assert!(rig.get(Freshness::Recent).await > Some(1), "it recovers");
    }
}

#[tokio::test(start_paused = true)]
async fn the_kinds_that_were_asked_for_last_are_kept_as_far_as_they_fit() {
    let fields =
        serde_json::Value::from_iter((0..20_000).map(|n| (format!("field{n}"), json!({}))));
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": fields}});
    let crd = json!({"spec": {"names": {"plural": "things"}, "versions": [{"name": "v1", "schema": schema}]}}).to_string();
    let document = crate::kube::wire::json::Document::parse(crd.as_bytes()).unwrap();
    let schemas = Arc::new(Schemas::from_crd(document.root(), "v1").unwrap());

    let store = SchemaStore::default();
    let targets = Vec::from_iter(
        (0..20).map(|n| Target::parse(&format!("/apis/g{n}.test/v1/things/a")).unwrap()),
    );
    for target in &targets {
        sleep(QUICK).await;
        let published = Published {
            schemas: Arc::clone(&schemas),
            etag: None,
        };
        let fetch = |_| std::future::ready(Ok(published));
        assert!(
            store
                .get(target, Freshness::Recent, Instant::now() + PATIENCE, fetch)
                .await
                .is_some()
        );
    }
    let kept: Vec<_> = targets
        .iter()
        .map(|target| store.held(target).is_some())
        .collect();
    assert!(kept.is_sorted());
    assert_eq!(
        kept.iter().filter(|is_kept| **is_kept).count(),
        MAX_BYTES / (schemas.bytes() + OVERHEAD)
    );
}
