use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use http_body_util::BodyExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::*;

/// Healthy, with watches that send nothing and never end.
fn quiet() -> Scripted {
    Scripted::start(Http::Two, |seen| async move {
        let (sender, response) = stream();
        tokio::spawn(async move { sender.closed().await });
        if seen.path.contains("watch") {
            response
        } else {
            healthy(&seen)
        }
    })
}

#[test]
fn goaway_fails_no_request_and_repeats_none() {
    let upstream = quiet();
    let proxy = upstream.proxy(&[]);
    let _watch = block_on(proxy.client.streams("/api/v1/pods?watch=1", 1));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for n in 0..25 {
                    if n % 5 == 0 {
                        upstream.go_away();
                    }
                    proxy
                        .client
                        .post("/api/v1/nodes", &stored())
                        .expect_success();
                }
            });
        }
    });
    assert_eq!(
        upstream
            .methods()
            .iter()
            .filter(|method| *method == "POST")
            .count(),
        100
    );
    assert_eq!(proxy.metric("open_watches", ""), 1);
}

#[test]
fn a_refused_stream_is_sent_again() {
    let refused = AtomicBool::new(false);
    let upstream = Scripted::start(Http::Two, move |seen| {
        std::future::ready(if refused.swap(true, SeqCst) {
            healthy(&seen)
        } else {
            reset(h2::Reason::REFUSED_STREAM)
        })
    });
    upstream
        .proxy(&[])
        .client
        .put(&format!("{PATH}/status"), &sent())
        .expect_success();
    assert_eq!(upstream.methods(), ["PUT", "PUT"]);
}

#[test]
fn a_silent_upstream_is_found_by_ping() {
    let upstream = quiet();
    let relay = Relay::start("127.0.0.1", "tcp", upstream.port);
    let url = format!("https://127.0.0.1:{}", relay.port);
    let ca = upstream.folder.path("ca.crt");
    let proxy = Proxy::start(&[
        "--upstream",
        &url,
        "--upstream-ca",
        &ca,
        "--ping-interval",
        "500ms",
        "--ping-timeout",
        "2s",
    ]);
    let watch = block_on(proxy.client.streams("/api/v1/pods?watch=1", 1)).remove(0);
    relay.go_silent();
    block_on(watch.collect()).expect("a watch ends so that its client resumes it");
    proxy.wait_for_log("did not answer a ping");
    block_on(proxy.client.streams("/api/v1/pods?watch=1", 1));
}

#[test]
fn an_upstream_that_never_shakes_hands_gets_a_status() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let upstream = quiet();
    let url = format!("https://{}", mute.local_addr().unwrap());
    let proxy = Proxy::start(&[
        "--upstream",
        &url,
        "--upstream-ca",
        &upstream.folder.path("ca.crt"),
        "--handshake-timeout",
        "1s",
    ]);
    let status = proxy.client.put(PATH, &sent()).json();
    assert!(
        status["code"] == 502 && status["message"].as_str().unwrap().contains(&url),
        "{status}"
    );
}

#[test]
fn the_clusters_ca_is_followed_and_the_last_good_one_kept() {
    let upstream = quiet();
    let proxy = upstream.proxy(&[]);
    proxy.client.get(PATH).expect_success();
    upstream.rotate_ca();
    upstream.go_away();
    block_on(proxy.client.streams("/api/v1/pods?watch=1", 1));
    upstream.folder.write("ca.crt", "half a file");
    upstream.go_away();
    wait_until("a new connection", || {
        proxy.client.get(PATH).expect_success() == stored()
            && proxy.process.log().contains("keeping the last good CA")
    });
}

#[test]
fn the_serving_certificate_is_replaced_before_it_expires() {
    let upstream = quiet();
    let proxy = upstream.proxy(&["--cert-lifetime", "6s"]);
    let mut seen = std::collections::HashSet::new();
    wait_until("a third certificate", || {
        let stream = block_on(proxy.client.tls()).expect("every handshake verifies");
        seen.insert(stream.get_ref().1.peer_certificates().unwrap()[0].to_vec());
        seen.len() == 3
    });
}

#[test]
fn callers_that_say_too_little_or_too_much_are_cut_off() {
    let upstream = quiet();
    let proxy = upstream.proxy(&["--handshake-timeout", "1s", "--header-timeout", "1s"]);
    block_on(async {
        let mut silent = tokio::net::TcpStream::connect(("127.0.0.1", proxy.client.port))
            .await
            .unwrap();
        assert_eq!(silent.read(&mut [0]).await.unwrap(), 0);
        for (http, start) in [(Http::One, "GET / HTTP/1.1\r\nHost"), (Http::Two, "PRI *")] {
            let mut slow = proxy.client.over(http).tls().await.unwrap();
            slow.write_all(start.as_bytes()).await.unwrap();
            // Closed or reset, it must end at the timeout that was given, and not at the default.
            let mut reply = Vec::new();
            let ending = timeout(Duration::from_secs(8), slow.read_to_end(&mut reply));
            assert!(ending.await.is_ok(), "{http:?}");
        }
        let client = proxy
            .client
            .over(Http::One)
            .with("x-large", &"x".repeat(600 << 10));
        // The 431 can be lost, since the connection is reset with the rest of the header unread.
        assert!(
            client
                .connect()
                .await
                .send(client.request("GET", PATH, ""))
                .await
                .ok()
                .is_none_or(|response| response.status() == 431)
        );
    });
    proxy
        .client
        .over(Http::One)
        .with("x-large", &"x".repeat(8 << 10))
        .get(PATH)
        .expect_success();
    assert_eq!(upstream.methods(), ["GET"]);
}

#[test]
fn after_a_caller_gives_up_new_requests_avoid_the_silent_connection() {
    let upstream = quiet();
    let relay = Relay::start("127.0.0.1", "tcp", upstream.port);
    let url = format!("https://127.0.0.1:{}", relay.port);
    let ca = upstream.folder.path("ca.crt");
    // Routine pings would never find it.
    let proxy = Proxy::start(&[
        "--upstream",
        &url,
        "--upstream-ca",
        &ca,
        "--ping-interval",
        "1h",
        "--ping-timeout",
        "1h",
    ]);
    let client = &proxy.client;
    client.get(PATH).expect_success();
    relay.go_silent();
    let answers = || {
        let exchange = async {
            client
                .connect()
                .await
                .call(client.request("GET", PATH, ""))
                .await
        };
        block_on(async { timeout(Duration::from_secs(1), exchange).await.is_ok() })
    };
    assert!(!answers());
    wait_until("an answer", answers);
}

#[test]
fn only_a_failure_that_is_safe_to_repeat_has_a_retry_after() {
    let upstream = Scripted::start(Http::Two, |_| async { reset(h2::Reason::INTERNAL_ERROR) });
    let resetting = upstream.proxy(&[]);
    let nowhere = format!("https://127.0.0.1:{}", free_port());
    let refused = Proxy::start(&[
        "--upstream",
        &nowhere,
        "--upstream-ca",
        &upstream.folder.path("ca.crt"),
    ]);
    let cases = [
        (&resetting, "GET", "", 502, true),
        (&resetting, "POST", "", 502, false),
        (&refused, "POST", "", 502, true),
        (&refused, "GET", "?watch=1", 429, true),
    ];
    for (proxy, method, query, code, may_repeat) in cases {
        let reply = proxy
            .client
            .call(method, &format!("/api/v1/pods{query}"), "");
        assert_eq!(
            (reply.code, reply.headers.contains_key("retry-after")),
            (code, may_repeat),
            "{method} {query}"
        );
    }
}
