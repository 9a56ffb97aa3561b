//! The data path, where a real apiserver can show it.

use http_body_util::BodyExt;

use crate::support::*;

#[test]
fn a_thousand_watches_pass_a_limit_of_a_hundred_streams() {
    for http in [Http::Two, Http::One] {
        let space = cluster().space();
        let proxy = cluster().proxy("");
        let (path, stored) = space.widget(json!({}), &[]);
        let watch = format!(
            "{}?watch=1&resourceVersion={}",
            space.widgets(),
            stored["metadata"]["resourceVersion"].as_str().unwrap()
        );
        raise_file_limit();
        let mut watches = block_on(proxy.client.over(http).streams(&watch, 1000));
        assert_eq!(proxy.metric("open_watches", ""), 1000);
        proxy
            .client
            .over(http)
            .put(&path, &with_finalizers(&stored, &[MINE]))
            .expect_success();
        for watch in &mut watches {
            assert!(block_on(lines(watch)).contains(MINE));
        }
        drop(watches);
        wait_until("the watches to close", || {
            proxy.metric("open_watches", "") == 0
        });
    }
}

#[test]
fn replies_arrive_as_the_server_sent_them() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let (path, _) = space.create(
        "v1",
        "ConfigMap",
        json!({"data": {"big": "x".repeat(200_000)}}),
    );
    for http in [Http::One, Http::Two] {
        for (name, value) in [
            ("accept-encoding", "gzip"),
            ("accept", PROTOBUF),
            ("accept", "application/yaml"),
        ] {
            let [direct, proxied] = [&cluster().admin, &proxy.client].map(|client| {
                client
                    .over(http)
                    .with(name, value)
                    .with("audit-id", "mine")
                    .get(&path)
            });
            assert_eq!(proxied.body, direct.body);
            assert_eq!(
                proxied.headers.contains_key("content-encoding"),
                value == "gzip"
            );
            for header in [
                "content-type",
                "content-encoding",
                "audit-id",
                "cache-control",
            ] {
                assert_eq!(
                    proxied.headers.get(header),
                    direct.headers.get(header),
                    "{header}"
                );
            }
        }
    }
}

#[test]
fn sigterm_ends_watches_cleanly() {
    let space = cluster().space();
    let mut proxy = cluster().proxy("");
    let watches = [Http::One, Http::Two]
        .map(|http| block_on(proxy.client.over(http).streams(&space.watch(), 1)).remove(0));
    proxy.process.signal(Signal::TERM);
    for watch in watches {
        assert!(block_on(watch.collect()).unwrap().to_bytes().is_empty());
    }
    assert_eq!(proxy.process.exit_status().code(), Some(0));
    assert!(!proxy.process.log().contains("deadline"));
}

#[test]
fn putpatch_recovers_from_an_apiserver_restart() {
    let cluster = Cluster::start(&[]);
    let space = cluster.space();
    let proxy = cluster.proxy("");
    let (path, stored) = space.widget(json!({}), &[]);
    let held = proxy
        .client
        .put(&path, &with_finalizers(&stored, &[MINE]))
        .expect_success();
    let watch = block_on(proxy.client.streams(&space.watch(), 1)).remove(0);
    cluster.while_down(|| {
        block_on(watch.collect()).expect("a watch ends so that its client resumes it");
        let reply = proxy.client.get(&path);
        assert_eq!((reply.code, &reply.json()["kind"]), (502, &json!("Status")));
        assert_eq!(proxy.admin("/readyz").0, 200);
    });
    wait_until("the widgets to be served", || {
        proxy.client.get(&path).code == 200
    });
    proxy
        .client
        .put(&path, &with_finalizers(&held, &[]))
        .expect_success();
    assert_eq!(proxy.metric("updates_total", "action=patch"), 2);
}

#[test]
fn an_informer_resumes_its_watch_after_a_lost_connection() {
    let space = cluster().space();
    let relay = Relay::start("127.0.0.1", "tcp", cluster().admin.port);
    let direct = std::fs::read_to_string(cluster().kubeconfig("operator")).unwrap();
    let relayed = direct
        .replace(
            &cluster().url(),
            &format!("https://127.0.0.1:{}", relay.port),
        )
        .replace("certs/apiserver.crt", &cluster().ca_file());
    let folder = Folder::new();
    let proxy = Proxy::start(&["--kubeconfig", &folder.write("config", relayed)]);
    let _operator = space.operator("operator", &proxy.kubeconfig(), &[]);
    wait_until("the watch", || proxy.metric("open_watches", "") == 1);
    for _ in 0..3 {
        let (path, _) = space.widget(json!({}), &[]);
        space.wait(&path, "/status/phase", json!("Ready"));
        relay.cut();
    }
    let mut events = cluster().audit(&space.widgets());
    // A rebase lists and watches too, but only one object.
    events.retain(|event| {
        !event["requestURI"]
            .as_str()
            .unwrap()
            .contains("fieldSelector")
    });
    let count = |verb: &str| events.iter().filter(|event| event["verb"] == verb).count();
    assert_eq!(count("list"), 1);
    assert!(count("watch") >= 3);
}

#[test]
fn one_callers_bad_token_fails_no_write_of_another() {
    let space = cluster().space();
    let proxy = cluster().proxy("");
    let maps = space.collection("v1", "configmaps");
    let large = json!({"metadata": {"generateName": "m-"}, "data": {"a": "x".repeat(40_000)}});
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..150 {
                assert_eq!(proxy.client.user("stranger").get(&maps).code, 401);
            }
        });
        for _ in 0..60 {
            proxy.client.post(&maps, &large).expect_success();
        }
    });
}
