//! More writes and connections at once than putpatch works on.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::support::*;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/n/leases/l";
const TURNS: usize = 256;

#[test]
fn writes_wait_for_a_turn_and_then_get_429_while_leases_and_reads_pass() {
    let gate = Arc::new(Semaphore::new(0));
    let upstreams_gate = Arc::clone(&gate);
    let upstream = Scripted::start(Http::Two, move |seen| {
        let gate = Arc::clone(&upstreams_gate);
        async move {
            if seen.method == "POST" {
                gate.acquire().await.ok();
            }
            answer(200, "{}")
        }
    });
    // That leaves room for some writes to wait, and not for all.
    let proxy = upstream.proxy(&["--max-reads", "100"]);
    let shared = block_on(proxy.client.connect());
    let mut writes = JoinSet::new();
    for _ in 0..3 * TURNS {
        let mut connection = shared.share().unwrap();
        let request = proxy
            .client
            .request("POST", "/api/v1/namespaces/n/configmaps", "{}");
        writes.spawn_on(
            async move { connection.call(request).await },
            RUNTIME.handle(),
        );
    }

    let refused = block_on(writes.join_next()).unwrap().unwrap();
    assert_eq!(
        (refused.code, &refused.headers["retry-after"]),
        (429, &"1".parse().unwrap())
    );
    wait_until("the first writes", || upstream.seen().len() == TURNS);
    proxy.client.call("PUT", LEASE, "{}").expect_success();
    proxy.client.get("/api/v1/pods").expect_success();
    assert_eq!(upstream.seen().len(), TURNS + 2);

    gate.close();
    let replies = block_on(writes.join_all());
    let passed = replies.iter().filter(|reply| reply.code == 200).count();
    assert!(passed > TURNS, "some have waited");
    assert_eq!(upstream.seen().len(), passed + 2);
}

/// All of them together take several times as long as one may.
#[test]
fn a_connection_that_waits_for_its_handshake_is_not_a_slow_one() {
    raise_file_limit();
    let upstream = Scripted::start(Http::Two, |_| std::future::ready(answer(200, "{}")));
    let proxy = upstream.proxy(&["--handshake-timeout", "2s"]);
    let mut callers = JoinSet::new();
    for _ in 0..1000 {
        let client = proxy.client.over(Http::One);
        let call = async move {
            client
                .connect()
                .await
                .call(client.request("PUT", LEASE, "{}"))
                .await
                .code
        };
        callers.spawn_on(call, RUNTIME.handle());
    }
    assert_eq!(block_on(callers.join_all()), [200; 1000]);
}

/// They hold all of their turns and all memory for bodies, as they do while they wait in the operator's own webhook.
#[test]
fn a_small_write_does_not_wait_for_large_ones() {
    let upstream = Scripted::start(Http::Two, |seen| async move {
        if seen.path.ends_with("/large") {
            std::future::pending::<()>().await;
        }
        super::healthy(&seen)
    });
    let proxy = upstream.proxy(&["--lookup-timeout", "10m"]);
    let large = edited(
        &super::sent(),
        json!({"/metadata/name": "large", "/data/k": "x".repeat(1 << 20)}),
    );
    let mut writes = JoinSet::new();
    for _ in 0..40 {
        let (client, body) = (proxy.client.clone(), large.to_string());
        let write = async move {
            let request = client.request("PUT", "/api/v1/namespaces/n/configmaps/large", body);
            client.connect().await.call(request).await
        };
        writes.spawn_on(write, RUNTIME.handle());
    }
    wait_until("the large writes", || upstream.seen().len() >= 3);
    proxy
        .client
        .put(super::PATH, &super::sent())
        .expect_success();
    assert_eq!(proxy.metric("updates_total", "action=patch"), 1);
}
