//! Resident memory: idle, with watches, beside the operator, over time and under stress.

use std::time::{Duration, Instant};

use crate::peers::{Upstream, mebibytes};
use crate::support::*;

/// Most of putpatch's resident set is its code, which the kernel maps in pieces as large as the page
/// cache holds it in. Those are largest for a file that a linker has just written, and every other
/// contender comes from the disk.
fn evict_putpatch_from_the_page_cache() {
    let program = std::fs::File::open(putpatch().get_program()).unwrap();
    program.sync_all().unwrap();
    rustix::fs::fadvise(&program, 0, None, rustix::fs::Advice::DontNeed).unwrap();
}

pub(crate) fn run() {
    let space = cluster().space();
    let ca = cluster().ca_file();
    let upstream = Upstream {
        port: cluster().admin.port,
        ca: &ca,
        buffers: None,
    };
    let names: Vec<_> = upstream.all().into_iter().map(|peer| peer.name).collect();
    println!(
        "Idle putpatch, with its executable as it is in the page cache: {:.1} MiB",
        upstream.start("putpatch", &[]).memory()
    );
    evict_putpatch_from_the_page_cache();
    let fresh = |figure: fn(&crate::peers::Peer) -> f64| {
        names.iter().map(move |name| {
            (
                name,
                (0..5).map(|_| figure(&upstream.start(name, &[]))).collect(),
            )
        })
    };
    crate::table(
        "From start to the first reply",
        "ms",
        fresh(|peer| peer.start_up),
    );
    crate::table(
        "Idle memory, after one request",
        "MiB",
        fresh(|peer| peer.memory()),
    );
    let (path, _) = space.widget(crate::spec(18), &[]);
    for (http, title) in [(Http::Two, "HTTP/2"), (Http::One, "HTTP/1.1")] {
        let with_watches = |name: &String| {
            let peer = upstream.start(name, &[]);
            let client = if name == "kubectl proxy" {
                peer.client.clone()
            } else {
                peer.client.over(http)
            };
            // A hundred to an HTTP/2 connection, which is within every contender's default limit.
            let open = |_| block_on(client.streams(&space.watch(), 100));
            let mut watches: Vec<_> = (0..10).flat_map(open).collect();
            let mut all_see = |text: &str| {
                for watch in &mut watches {
                    assert!(block_on(lines(watch)).contains(text), "{name}");
                }
            };
            all_see("ADDED");
            cluster()
                .admin
                .merge(&path, json!({"spec": {"image": unique("image-")}}));
            all_see("MODIFIED");
            vec![peer.memory()]
        };
        crate::table(
            &format!("Memory with 1,000 watches over {title}, after two events each"),
            "MiB",
            names.iter().map(|name| (name, with_watches(name))),
        );
    }
}

/// The operator, on a cluster of its own, with a proxy that has loaded the core group's schemas
/// too.
struct Operated<'a> {
    space: Space<'a>,
    proxy: Proxy,
    _operator: Process,
    created: usize,
}

impl<'a> Operated<'a> {
    fn start(cluster: &'a Cluster, flags: &[&str]) -> Self {
        let space = cluster.space();
        let proxy = cluster.proxy_as("operator", flags);
        let (path, stored) = space.create("v1", "ConfigMap", json!({}));
        proxy.client.put(&path, &stored).expect_success();
        Self {
            _operator: space.operator("operator", &proxy.kubeconfig(), &["--hold", "Secret"]),
            space,
            proxy,
            created: 0,
        }
    }

    /// Creates widgets, and waits until the operator has made them ready.
    fn grow(&mut self, by: usize) {
        let admin = &self.space.cluster.admin;
        let mut connection = block_on(admin.connect());
        for _ in 0..by / 100 {
            for n in self.created..self.created + 100 {
                let widget = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": format!("w{n}")}, "spec": crate::spec(2)});
                block_on(connection.call(admin.request(
                    "POST",
                    &self.space.widgets(),
                    widget.to_string(),
                )))
                .expect_success();
            }
            self.created += 100;
            self.space.wait(
                &format!("{}/w{}", self.space.widgets(), self.created - 1),
                "/status/phase",
                json!("Ready"),
            );
        }
    }

    fn memory(&self) -> f64 {
        mebibytes(&self.proxy.process, "VmRSS")
    }
}

pub(crate) fn beside_the_operator() {
    for (name, cache) in [("with the cache", "2Mi"), ("without it", "0")] {
        let mut operated = Operated::start(cluster(), &["--cache-bytes", cache]);
        operated.grow(300);
        let count = |name: &str, labels: &str| operated.proxy.metric(name, labels) as f64;
        let writes = count("updates_total", "resource=widgets")
            - count("updates_total", "resource=widgets reason=subresource");
        let reads = |lookup| {
            count("lookups_total", lookup)
                - count("lookups_total", &format!("{lookup} result=cached"))
        };
        let [objects, versions, schemas] = ["lookup=object", "lookup=version", "lookup=schema"]
            .map(|lookup| reads(lookup) / writes);
        println!(
            "  {name}: {:.1} MiB; {writes} Updates, each with {objects:.2} GETs, {versions:.2} LISTs and {schemas:.2} schema checks",
            operated.memory()
        );
    }
}

pub(crate) fn soak() {
    let cluster = Cluster::start(&[]);
    let mut operated = Operated::start(&cluster, &[]);
    let started = Instant::now();
    let show = |operated: &Operated<'_>| {
        let seconds = started.elapsed().as_secs();
        let requests = operated.proxy.metric("requests_total", "");
        println!(
            "  {seconds:>4} s {:>6} objects {requests:>7} requests {:>5.1} MiB",
            operated.created,
            operated.memory()
        );
    };
    for _ in 0..10 {
        operated.grow(1000);
        show(&operated);
    }
    for round in (1..=60_000).take_while(|_| started.elapsed() < Duration::from_secs(600)) {
        let path = format!("{}/w{}", operated.space.widgets(), round % operated.created);
        cluster
            .admin
            .merge(&path, json!({"spec": {"cpuLimit": format!("{round}000m")}}));
        std::thread::sleep(Duration::from_millis(10));
        if round % 2000 == 0 {
            show(&operated);
        }
    }
    show(&operated);
}

/// 200 PUTs of 3 MiB at once, as very many small keys or values and as one long string.
pub(crate) fn stress() {
    let keys = Value::from_iter((0..120_000).map(|n| (format!("{n:016x}"), json!(1234))));
    let shapes = [
        ("120,000 keys", keys),
        ("one string", json!("x".repeat((3 << 20) - 1000))),
        ("240,000 values", json!(vec![1234567890; 240_000])),
    ];
    for ((shape, filler), http) in shapes
        .iter()
        .flat_map(|shape| [(shape, Http::Two), (shape, Http::One)])
    {
        let stored = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "resourceVersion": "7"}, "data": filler});
        let sent = bytes::Bytes::from(
            with_finalizers(&stored, &[MINE])
                .to_string()
                .replace("1234", "4321"),
        );
        let stored = bytes::Bytes::from(stored.to_string());
        let length = sent.len();
        let server = Scripted::start(Http::Two, move |seen| {
            std::future::ready(match &*seen.method {
                "GET" if seen.path.contains("/openapi/") => answer(404, ""),
                "GET" => answer(200, stored.clone()),
                method => answer(
                    if method == "PATCH" || seen.body.len() == length {
                        200
                    } else {
                        400
                    },
                    "{}",
                ),
            })
        });
        let proxy = Proxy::start(&[
            "--upstream",
            &format!("https://127.0.0.1:{}/unrecorded", server.port),
            "--lookup-timeout=2s",
            "--upstream-ca",
            &server.folder.path("ca.crt"),
        ]);
        let client = proxy.client.over(http);
        let shared = block_on(client.connect());
        let connections: Vec<_> = (0..200)
            .map(|_| shared.share().unwrap_or_else(|| block_on(client.connect())))
            .collect();
        let put = |mut connection: Connection| {
            let request = client.request("PUT", "/api/v1/namespaces/n/configmaps/c", sent.clone());
            RUNTIME.spawn(async move { connection.call(request).await.code })
        };
        let failed = connections
            .into_iter()
            .map(put)
            .collect::<Vec<_>>()
            .into_iter()
            .filter_map(|put| block_on(put).map_or(Some(()), |code| (code != 200).then_some(())))
            .count();
        let peak = mebibytes(&proxy.process, "VmHWM");
        let busy = proxy.metric("updates_total", "reason=busy");
        println!(
            "  {shape:<15} HTTP {http:?}: peak {peak:>5.1} MiB, {failed} failed, {busy} forwarded past the budget"
        );
        assert!(
            failed == 0 && peak < 128.0,
            "the limit is 128 MiB with no failure"
        );
    }
}
