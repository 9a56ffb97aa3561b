//! Peak memory under thousands of writes at once, and whether a Lease is answered meanwhile.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::task::JoinSet;

use crate::peers::mebibytes;
use crate::support::*;

const WRITES: usize = 10_000;
const LIMIT_MIB: f64 = 96.0;
const OBJECT: &str = "/api/v1/namespaces/n/configmaps/c";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/n/leases/l";

pub(crate) fn run() {
    // client-go opens another HTTP/2 connection when one has no stream left.
    for (http, connections) in [(Http::Two, 3), (Http::Two, 100), (Http::One, WRITES)] {
        flood(http, connections);
    }
}

fn flood(http: Http, connections: usize) {
    let metadata = json!({"name": "c", "resourceVersion": "7"});
    let data = json!({"a": "x".repeat(100_000)});
    let stored =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    let body = Bytes::from(with_finalizers(&stored, &[MINE]).to_string());
    let upstream = slow_upstream(stored.to_string().into());
    let url = format!("https://127.0.0.1:{}/unrecorded", upstream.port);
    let proxy = Proxy::with_env(
        &[
            "--upstream",
            &url,
            "--upstream-ca",
            &upstream.folder.path("ca.crt"),
        ],
        &[("PUTPATCH_LOOKUP_TIMEOUT", "10s")],
    );
    let client = proxy.client.over(http);

    let is_over = AtomicBool::new(false);
    let started = Instant::now();
    let slowest_lease = std::thread::scope(|scope| {
        let leases = scope.spawn(|| renew_lease(&client, &is_over));
        RUNTIME.block_on(write_all(&client, connections, body));
        is_over.store(true, Relaxed);
        leases.join().unwrap()
    });

    let peak = mebibytes(&proxy.process, "VmHWM");
    println!(
        "  {WRITES} PUTs of 100 KB on {connections} connections, HTTP {http:?}: peak {peak:.1} MiB in {:.0} s, \
         {} patched, {} got 429, the slowest Lease in {:.0} ms",
        started.elapsed().as_secs_f64(),
        proxy.metric("updates_total", "action=patch"),
        proxy.metric("requests_total", "code=429"),
        slowest_lease.as_secs_f64() * 1e3,
    );
    assert!(peak < LIMIT_MIB, "the limit is {LIMIT_MIB} MiB");
}

/// It takes 20 ms for a write, so that the callers are faster than it is.
fn slow_upstream(stored: Bytes) -> Scripted {
    Scripted::start(Http::Two, move |seen| {
        let stored = stored.clone();
        async move {
            if seen.path.contains("/leases/") {
                return answer(200, "{}");
            }
            if seen.path.contains("/openapi/") {
                return answer(404, "");
            }
            if seen.method != "GET" {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            answer(200, stored)
        }
    })
}

/// Renews a Lease ten times a second, on a connection that it keeps. Returns the longest wait.
fn renew_lease(client: &Client, is_over: &AtomicBool) -> Duration {
    // A runtime of its own, or it would measure how long the writers keep this process busy.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let mut connection = runtime.block_on(client.connect());
    let mut slowest = Duration::ZERO;
    while !is_over.load(Relaxed) {
        let started = Instant::now();
        runtime
            .block_on(connection.call(client.request("PUT", LEASE, "{}")))
            .expect_success();
        slowest = slowest.max(started.elapsed());
        std::thread::sleep(Duration::from_millis(100));
    }
    slowest
}

async fn write_all(client: &Client, connections: usize, body: Bytes) {
    let mut shared = Vec::new();
    if connections < WRITES {
        for _ in 0..connections {
            shared.push(client.connect().await);
        }
    }
    let mut writes = JoinSet::new();
    for number in 0..WRITES {
        let connection = shared.get(number % connections).and_then(Connection::share);
        writes.spawn(write(client.clone(), connection, body.clone()));
    }
    writes.join_all().await;
}

/// Like client-go, it sends the write again a second after a 429.
async fn write(client: Client, shared: Option<Connection>, body: Bytes) {
    for _ in 0..120 {
        let mut connection = match shared.as_ref().and_then(Connection::share) {
            Some(connection) => connection,
            None => client.connect().await,
        };
        let request = client.request("PUT", OBJECT, body.clone());
        match connection.call(request).await.code {
            200 => return,
            code => assert_eq!(code, 429),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    panic!("a write was refused for two minutes");
}
