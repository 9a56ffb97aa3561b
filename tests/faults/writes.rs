use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::*;

#[test]
fn a_failed_lookup_forwards_the_original_bytes() {
    let cases: [(fn() -> Answer, &str); 6] = [
        (|| answer(429, "{}"), "lookup_failed"),
        (|| answer(503, "{}"), "lookup_failed"),
        (|| answer(200, "{\"metadata"), "lookup_failed"),
        (|| reset(h2::Reason::INTERNAL_ERROR), "lookup_failed"),
        (|| answer(403, "{}"), "lookup_forbidden"),
        (|| answer(404, "{}"), "not_found"),
    ];
    for (fault, reason) in cases {
        let upstream = Scripted::start(Http::Two, move |seen| async move {
            if seen.method == "GET" {
                fault()
            } else {
                healthy(&seen)
            }
        });
        let proxy = upstream.proxy(&[]);
        let body = format!(" {:#} ", sent());
        proxy
            .client
            .call("PUT", PATH, body.clone())
            .expect_success();
        assert_eq!(
            (upstream.methods(), upstream.seen().pop().unwrap().body),
            (vec!["GET".into(), "PUT".into()], body.into())
        );
        assert_eq!(
            proxy.metric("updates_total", &format!("action=forward reason={reason}")),
            1
        );
    }
}

#[test]
fn a_lookup_that_hangs_does_not_hold_the_write() {
    for (hanging, wanted) in [("/api/", "PUT"), ("/openapi/", "PATCH")] {
        let upstream = Scripted::start(Http::Two, move |seen| async move {
            if seen.method == "GET" && seen.path.starts_with(hanging) {
                std::future::pending().await
            } else {
                healthy(&seen)
            }
        });
        // The caller's own timeout shortens the deadline.
        upstream
            .proxy(&["--lookup-timeout", "1h"])
            .client
            .put(&format!("{PATH}?timeout=3s"), &sent())
            .expect_success();
        assert_eq!(upstream.methods(), ["GET", wanted]);
    }
}

#[test]
fn a_patch_that_may_have_been_applied_is_never_followed_by_another_write() {
    let cases: [(fn() -> Answer, u16); 4] = [
        (|| reset(h2::Reason::INTERNAL_ERROR), 502),
        (|| answer(500, "{}"), 500),
        (|| answer(504, "{}"), 504),
        (|| answer(429, "{}"), 429),
    ];
    for http in [Http::One, Http::Two] {
        for (fault, wanted) in cases {
            let upstream = Scripted::start(http, move |seen| async move {
                if seen.method == "PATCH" {
                    fault()
                } else {
                    healthy(&seen)
                }
            });
            let proxy = upstream.proxy(&[]);
            let reply = proxy.client.put(PATH, &sent());
            assert_eq!(
                (reply.code, reply.headers.get("retry-after")),
                (wanted, None)
            );
            assert_eq!(
                (upstream.methods(), proxy.metric("updates_total", "")),
                (vec!["GET".into(), "PATCH".into()], 1)
            );
        }
    }
}

#[test]
fn a_patch_keeps_the_query_and_headers() {
    let upstream = Scripted::start(Http::Two, |seen| async move { healthy(&seen) });
    let proxy = upstream.proxy(&[]);
    let url = format!("{PATH}?fieldManager=a%20b&dryRun=All&pretty=true");
    proxy
        .client
        .with("accept", "application/yaml")
        .with("accept-encoding", "gzip")
        .with("impersonate-user", "x")
        .with("x-trace", "t")
        .put(&url, &sent())
        .expect_success();
    let lookup = upstream.seen().remove(0);
    let patch = upstream.seen().pop().unwrap();
    let headers = |seen: &Seen| {
        let names = [
            "content-type",
            "accept",
            "accept-encoding",
            "user-agent",
            "authorization",
            "impersonate-user",
            "x-trace",
        ];
        names
            .map(|name| {
                seen.headers
                    .get(name)
                    .map_or("-", |value| value.to_str().unwrap())
            })
            .join(" ")
    };
    assert_eq!(
        (&*lookup.path, &*headers(&lookup)),
        (
            PATH,
            "- application/json - operator/v1 (linux/amd64) kubernetes/test Bearer operator x t"
        )
    );
    assert_eq!(
        (&patch.path, &*headers(&patch)),
        (
            &url,
            "application/merge-patch+json application/yaml gzip operator/v1 (linux/amd64) kubernetes/test Bearer operator x t"
        )
    );
    assert_eq!(
        patch.body,
        json!({"metadata": {"resourceVersion": "7", "finalizers": [MINE]}}).to_string()
    );
}

#[test]
fn endless_conflicts_end_after_ten_attempts() {
    let (events, watch) = stream();
    let watch = std::sync::Mutex::new(Some(watch));
    let versions = AtomicUsize::new(8);
    let upstream = Scripted::start(Http::Two, move |seen| {
        if seen.path.contains("watch=true") {
            return std::future::ready(watch.lock().unwrap().take().unwrap());
        }
        if seen.method != "PATCH" {
            return std::future::ready(healthy(&seen));
        }
        let version = versions.fetch_add(1, SeqCst).to_string();
        let object = edited(&stored(), json!({"/metadata/resourceVersion": version}));
        let event = format!("{}\n", json!({"type": "MODIFIED", "object": object}));
        events.try_send(Ok(event.into())).ok();
        std::future::ready(answer(409, "\"theirs\""))
    });
    let proxy = upstream.proxy(&[]);
    let reply = proxy.client.put(PATH, &sent());
    assert_eq!(
        (reply.code, reply.json(), upstream.methods().concat()),
        (
            409,
            json!("theirs"),
            "GETPATCHGET".to_owned() + &"PATCH".repeat(9)
        )
    );
    assert_eq!(proxy.metric("conflicts_total", "outcome=returned"), 1);
}

#[test]
fn past_the_memory_budget_writes_are_forwarded_whole() {
    let upstream = Scripted::start(Http::Two, |seen| async move { healthy(&seen) });
    let proxy = upstream.proxy(&["--inspect-bytes", "64Ki"]);
    let large = edited(&sent(), json!({"/data/a": "x".repeat(1 << 20)}));
    for http in [Http::One, Http::Two] {
        proxy.client.over(http).put(PATH, &large).expect_success();
        let last = upstream
            .seen()
            .into_iter()
            .rfind(|seen| seen.method == "PUT");
        assert!(last.unwrap().body == large.to_string());
    }
    proxy.client.put(PATH, &sent()).expect_success();
    assert_eq!(
        (
            // Lookups come at any time, since what passed unseen is sampled afterwards.
            upstream.methods().concat().replace("GET", ""),
            proxy.metric("updates_total", "reason=busy")
        ),
        ("PUTPUTPATCH".into(), 2)
    );
}

#[test]
fn a_shutdown_waits_for_writes_until_its_deadline() {
    for finishes in [true, false] {
        let release = std::sync::Arc::new(tokio::sync::Notify::new());
        let gate = release.clone();
        let upstream = Scripted::start(Http::Two, move |seen| {
            let gate = gate.clone();
            async move {
                if seen.method == "PATCH" {
                    gate.notified().await;
                }
                healthy(&seen)
            }
        });
        let mut proxy =
            upstream.proxy(&["--shutdown-timeout", if finishes { "1h" } else { "200ms" }]);
        let client = proxy.client.clone();
        let write = RUNTIME.spawn(async move {
            client
                .connect()
                .await
                .send(client.request("PUT", PATH, sent().to_string()))
                .await
        });
        wait_until("the patch", || upstream.methods().len() == 2);
        proxy.process.signal(Signal::TERM);
        if finishes {
            wait_until("the shutdown", || proxy.admin("/readyz").0 == 503);
            release.notify_one();
        }
        assert_eq!(
            block_on(write)
                .unwrap()
                .ok()
                .map(|response| response.status().as_u16()),
            finishes.then_some(200)
        );
        assert_eq!(proxy.process.exit_status().code(), Some(0));
    }
}

#[test]
fn a_lookup_waits_out_a_busy_server() {
    let is_busy = AtomicBool::new(true);
    let upstream = Scripted::start(Http::Two, move |seen| {
        if !is_busy.swap(false, SeqCst) {
            return std::future::ready(healthy(&seen));
        }
        let mut busy = answer(429, "{}").unwrap();
        busy.headers_mut().insert("retry-after", 1.into());
        std::future::ready(Ok(busy))
    });
    let proxy = upstream.proxy(&[]);
    proxy.client.put(PATH, &sent()).expect_success();
    assert_eq!(upstream.methods(), ["GET", "GET", "PATCH"]);
    assert_eq!(proxy.metric("writes_without_schema_total", ""), 1);
}

#[test]
fn a_blocked_log_blocks_no_request() {
    let upstream = Scripted::start(Http::Two, |seen| async move { healthy(&seen) });
    let folder = Folder::new();
    // Nothing reads the pipe after the first line.
    let wrapper = folder.script("wrapper", "exec \"$@\" 2>\"$PIPE\"");
    let pipe = folder.path("log");
    run(tool("mkfifo").arg(&pipe), "").expect_success();
    let [port, admin_port] = [free_port(), free_port()];
    let mut command = std::process::Command::new(wrapper);
    command
        .env("PIPE", &pipe)
        .args([env!("CARGO_BIN_EXE_putpatch"), "serve"]);
    command.args([
        "--upstream",
        &format!("https://127.0.0.1:{}", upstream.port),
    ]);
    command.args(["--upstream-ca", &upstream.folder.path("ca.crt")]);
    command.args(["--listen", &format!("127.0.0.1:{port}")]);
    command.args(["--admin-listen", &format!("127.0.0.1:{admin_port}")]);
    command.args(["--state-dir", &folder.path("state")]);
    let _proxy = Process::start(&mut command);
    let mut log = BufReader::new(std::fs::File::open(pipe).unwrap());
    log.read_line(&mut String::new()).unwrap();

    let client = Client::new(port, &folder.read("state/ca.crt"));
    let mut connection = block_on(client.connect());
    for _ in 0..2000 {
        block_on(connection.call(client.request("PUT", PATH, sent().to_string()))).expect_success();
    }
    let metrics = Client::plain(admin_port).get("/metrics").body;
    let metrics = String::from_utf8_lossy(&metrics);
    let mut lines = metrics.lines();
    let dropped = lines.find_map(|line| line.strip_prefix("putpatch_log_lines_dropped_total "));
    assert_ne!(dropped.unwrap(), "0");
}

#[test]
fn a_burst_of_writes_does_not_overflow_the_servers_queue() {
    const PLACES: usize = 300;
    let queue = std::sync::Arc::new(tokio::sync::Semaphore::new(PLACES));
    let upstream = Scripted::start(Http::Two, move |seen| {
        let place = queue.clone().try_acquire_owned();
        async move {
            if place.is_err() {
                let mut refusal = answer(429, "{}")?;
                refusal.headers_mut().insert("retry-after", 32.into());
                return Ok(refusal);
            }
            if seen.method == "GET" {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
            healthy(&seen)
        }
    });
    let proxy = upstream.proxy(&["--cache-bytes", "0"]);
    let shared = block_on(proxy.client.connect());
    let write = |_| {
        let mut connection = shared.share().unwrap();
        let request = proxy.client.request("PUT", PATH, sent().to_string());
        RUNTIME.spawn(async move { connection.call(request).await.code })
    };
    for reply in Vec::from_iter((0..500).map(write)) {
        assert_eq!(block_on(reply).unwrap(), 200);
    }
    assert_eq!(proxy.metric("updates_total", "action=patch"), 500);
}

#[test]
fn writes_that_wait_to_be_judged_hold_up_no_new_one() {
    // The judge's lookup holds a clone for as long as it hangs.
    let hanging = std::sync::Arc::new(());
    let weak = std::sync::Arc::downgrade(&hanging);
    let upstream = Scripted::start(Http::Two, move |seen| {
        let held = weak
            .upgrade()
            .filter(|_| seen.path.contains("resourceVersionMatch"));
        async move {
            if let Some(_held) = held {
                std::future::pending::<()>().await;
            }
            healthy(&seen)
        }
    });
    let proxy = upstream.proxy(&[]);
    let is_hanging = || std::sync::Arc::strong_count(&hanging) > 1;
    proxy
        .client
        .merge(PATH, json!({"metadata": {"labels": null}}));
    wait_until("the judge's lookup", is_hanging);

    // Together these are twice the memory for bodies.
    let large = edited(&sent(), json!({"/data/a": "x".repeat(500_000)}));
    for _ in 0..16 {
        proxy.client.put(PATH, &large).expect_success();
    }
    assert!(is_hanging());
    assert_eq!(proxy.metric("updates_total", "reason=busy"), 0);
}
