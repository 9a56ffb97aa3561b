//! Controllers that each toggle a finalizer of their own on one object, from reads that are 20 ms
//! old.

use std::time::Duration;
use std::time::Instant;

use tokio::task::JoinHandle;
use tokio::time::{interval, sleep};

use super::{Client, RUNTIME, Space, Value, json, unique, with_finalizers};

#[derive(Debug, Default)]
pub(crate) struct Race {
    pub(crate) writes: usize,
    /// The audit IDs of the writes that got a 409.
    pub(crate) conflicts: Vec<String>,
    /// How often a controller found its finalizer gone or back.
    pub(crate) wrong: usize,
}

/// With a `pace`, the status is also written.
pub(crate) fn race(
    space: &Space<'_>,
    callers: &[Client],
    rounds: usize,
    pace: Option<Pace>,
) -> Race {
    let (path, _) = space.widget(json!({"image": "a"}), &[]);
    let status = |n| json!({"status": {"observedGeneration": n}});
    let churner =
        pace.map(|pace| churn(&space.cluster.admin, format!("{path}/status"), status, pace));
    let spawn = |(n, caller): (usize, &Client)| {
        RUNTIME.spawn(toggle(
            space.cluster.admin.clone(),
            caller.clone(),
            path.clone(),
            format!("c{n}.test/hold"),
            rounds,
        ))
    };
    let controllers: Vec<_> = callers.iter().enumerate().map(spawn).collect();
    let results = controllers
        .into_iter()
        .map(|controller| RUNTIME.block_on(controller).unwrap());
    let total = results.fold(Race::default(), |a, b| Race {
        writes: a.writes + b.writes,
        conflicts: [a.conflicts, b.conflicts].concat(),
        wrong: a.wrong + b.wrong,
    });
    if let Some(churner) = churner {
        churner.abort();
    }
    total
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// 50 writes a second.
    #[allow(dead_code, reason = "only a benchmark needs it")]
    Exact,
    /// Fewer on a busy machine, where writes back to back would leave no other writer a turn.
    Yielding,
}

/// Sends merge patches until it is aborted.
pub(crate) fn churn(
    client: &Client,
    path: String,
    patch: fn(usize) -> Value,
    pace: Pace,
) -> JoinHandle<()> {
    let client = client.with("content-type", "application/merge-patch+json");
    RUNTIME.spawn(async move {
        let mut connection = client.connect().await;
        let mut ticks = interval(Duration::from_millis(20));
        for n in 0..100_000 {
            ticks.tick().await;
            let request = client.request("PATCH", &path, patch(n).to_string());
            let started = Instant::now();
            connection.call(request).await.expect_success();
            if pace == Pace::Yielding {
                sleep(started.elapsed()).await;
            }
        }
    })
}

/// It reads past the proxy, as an informer's cache would give it.
async fn toggle(reader: Client, caller: Client, path: String, own: String, rounds: usize) -> Race {
    let mut reads = reader.connect().await;
    let mut writes = caller.connect().await;
    let mut result = Race::default();
    let mut held = false;
    loop {
        let read = reads
            .call(reader.request("GET", &path, ""))
            .await
            .expect_success();
        let mut list: Vec<_> = read["metadata"]["finalizers"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|name| name.as_str().unwrap())
            .collect();
        result.wrong +=
            usize::from(list.iter().filter(|name| **name == own).count() != usize::from(held));
        if result.writes == rounds {
            return result;
        }
        list.retain(|name| *name != own);
        list.extend((!held).then_some(own.as_str()));
        sleep(Duration::from_millis(20)).await;
        let id = unique("write-");
        let body = with_finalizers(&read, &list).to_string();
        let request = caller.with("audit-id", &id).request("PUT", &path, body);
        let reply = writes.call(request).await;
        assert!(matches!(reply.code, 200 | 409), "{reply:?}");
        result.writes += 1;
        if reply.code == 409 {
            result.conflicts.push(id);
        }
        held ^= reply.code == 200;
    }
}
