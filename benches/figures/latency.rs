//! One request at a time, to a real apiserver.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::peers::{Peer, Upstream};
use crate::support::*;

const ROUNDS: usize = 600;

struct Lane {
    name: String,
    client: Client,
    connection: Connection,
    samples: Vec<f64>,
}

impl Lane {
    fn new(name: &str, client: &Client) -> Self {
        Self {
            name: name.to_owned(),
            client: client.clone(),
            connection: block_on(client.connect()),
            samples: Vec::new(),
        }
    }

    fn call(&mut self, method: &str, path: &str, body: String) -> (Value, f64) {
        let request = self.client.request(method, path, body);
        let started = Instant::now();
        let reply = block_on(self.connection.call(request));
        let micros = started.elapsed().as_secs_f64() * 1e6;
        (reply.expect_success(), micros)
    }
}

/// A lane to the real apiserver, and then one through each peer.
fn direct_and_through(peers: &[Peer]) -> Vec<Lane> {
    let mut lanes = vec![Lane::new("direct", &cluster().admin.user("operator"))];
    lanes.extend(peers.iter().map(|peer| Lane::new(&peer.name, &peer.client)));
    lanes
}

/// Gives every lane a turn in each round, in a random order, and prints the medians.
fn take_turns(title: &str, lanes: &mut [Lane], mut turn: impl FnMut(usize, &mut Lane) -> f64) {
    let mut order: Vec<_> = (0..lanes.len()).collect();
    for _ in 0..ROUNDS {
        fastrand::shuffle(&mut order);
        for at in &order {
            let sample = turn(*at, &mut lanes[*at]);
            lanes[*at].samples.push(sample);
        }
    }
    crate::table(
        title,
        "us",
        lanes
            .iter_mut()
            .map(|lane| (lane.name.clone(), std::mem::take(&mut lane.samples))),
    );
}

pub(crate) fn run() {
    let space = cluster().space();
    let ca = cluster().ca_file();
    let upstream = Upstream {
        port: cluster().admin.port,
        ca: &ca,
        buffers: Some(64),
    };
    let peers = upstream.all();
    let cold = upstream.start("putpatch", &["--cache-bytes=0"]);
    let mut lanes = direct_and_through(&peers);
    // nginx has this as its upstream, and the others have HTTP/2.
    lanes.push(Lane::new(
        "direct, over HTTP/1.1",
        &lanes[0].client.over(Http::One),
    ));
    let (path, stored) = space.widget(crate::spec(18), &[]);
    take_turns(
        &format!("GET of {} bytes, p50", stored.to_string().len()),
        &mut lanes,
        |_, lane| lane.call("GET", &path, String::new()).1,
    );

    lanes.pop();
    lanes[1].name = "putpatch, warm: after its own write".to_owned();
    lanes.extend([
        Lane::new(
            "putpatch, warm: after a GET of another's write",
            &peers[0].client,
        ),
        Lane::new("putpatch, cold", &cold.client),
    ]);
    let mut objects: Vec<_> = lanes
        .iter()
        .map(|_| space.widget(crate::spec(18), &[]))
        .collect();
    let mut other = Lane::new("", &cluster().admin);
    take_turns("Finalizer PUT, p50", &mut lanes, |at, lane| {
        let (path, stored) = &mut objects[at];
        if lane.name.contains("GET") {
            other.call(
                "PUT",
                path,
                edited(stored, json!({"/spec/replicas": fastrand::u32(1..)})).to_string(),
            );
            *stored = lane.call("GET", path, String::new()).0;
        }
        let (reply, micros) = lane.call("PUT", path, crate::toggled(stored));
        *stored = reply;
        micros
    });
    after_a_watch_event(&upstream);
}

/// What `others: keep` adds to a repair, and to a patch.
pub(crate) fn keeping_others() {
    let space = cluster().space();
    let [plain, keeping] = ["", "others: keep"].map(|config| cluster().proxy(config));
    let mut lanes = [
        Lane::new("a repair", &plain.client),
        Lane::new("a repair that also keeps a label", &keeping.client),
    ];
    let labelled = json!({"metadata": {"labels": {"backup": "1"}}, "spec": crate::spec(18)});
    let mut objects = [0; 2].map(|_| space.create("legacy.test/v1", "Widget", labelled.clone()));

    take_turns("PUT with an edit, p50", &mut lanes, |at, lane| {
        let (path, stored) = &mut objects[at];
        let mut sent = edited(
            stored,
            json!({"/spec/replicas": fastrand::u32(1..), "/spec/cpuLimit": "4"}),
        );
        if at == 1 {
            sent = edited(&sent, json!({"/metadata/labels": "DROP"}));
        }
        let (reply, micros) = lane.call("PUT", path, sent.to_string());
        assert_eq!(reply["metadata"]["labels"]["backup"], "1");
        *stored = reply;
        micros
    });

    let [plain, keeping] = [&plain, &keeping].map(|proxy| {
        proxy
            .client
            .with("content-type", "application/merge-patch+json")
    });
    let mut lanes = [
        Lane::new("others: overwrite", &plain),
        Lane::new("others: keep, and it removes nothing", &keeping),
        Lane::new("others: keep, and it would remove a label", &keeping),
    ];
    take_turns("Merge PATCH, p50", &mut lanes, |at, lane| {
        let mut patch = json!({"spec": {"replicas": fastrand::u32(1..)}});
        if at == 2 {
            patch["metadata"] = json!({"labels": null});
        }
        lane.call("PATCH", &objects[1].0, patch.to_string()).1
    });
}

/// The commonest write: a finalizer on a new object, which the caller knows from its watch.
fn after_a_watch_event(upstream: &Upstream<'_>) {
    // nginx holds a watch's headers back until its first event.
    let peers = upstream.start_each(&["putpatch", "haproxy"]);
    let mut lanes = direct_and_through(&peers);
    let spaces: Vec<_> = lanes.iter().map(|_| cluster().space()).collect();
    let open = |(lane, space): (&Lane, &Space<'_>)| {
        block_on(lane.client.streams(&space.watch(), 1)).remove(0)
    };
    let mut watches: Vec<_> = lanes.iter().zip(&spaces).map(open).collect();

    take_turns(
        "Finalizer PUT on a new object that was seen in a watch, p50",
        &mut lanes,
        |at, lane| {
            let (path, stored) = spaces[at].widget(crate::spec(18), &[]);
            block_on(lines(&mut watches[at]));
            let (_, micros) = lane.call("PUT", &path, crate::toggled(&stored));
            block_on(lines(&mut watches[at]));
            micros
        },
    );
    let lookups = peers[0]
        .count(|line| line.starts_with("putpatch_lookups_total") && !line.contains("cached"));
    println!(
        "  putpatch made {:.3} extra requests for each",
        lookups as f64 / ROUNDS as f64
    );
}

/// A controller stamps its condition on each pass, which putpatch judges to be a loop.
pub(crate) fn status_write() {
    let space = cluster().space();
    let ca = cluster().ca_file();
    let upstream = Upstream {
        port: cluster().admin.port,
        ca: &ca,
        buffers: Some(64),
    };
    let peers = upstream.start_each(&["putpatch", "haproxy"]);
    let mut lanes = direct_and_through(&peers);
    let mut objects: Vec<_> = lanes
        .iter()
        .map(|_| space.widget(crate::spec(18), &[]))
        .collect();
    let mut time = jiff::Timestamp::UNIX_EPOCH;
    take_turns("Status PUT that is judged, p50", &mut lanes, |at, lane| {
        let (path, stored) = &mut objects[at];
        time += jiff::SignedDuration::from_secs(1);
        let ready = json!({"type": "Ready", "status": "True", "lastProbeTime": time.to_string()});
        let sent = edited(stored, json!({"/status": {"conditions": [ready]}}));
        let (reply, micros) = lane.call("PUT", &format!("{path}/status"), sent.to_string());
        *stored = reply;
        micros
    });
    let judged = peers[0].count(|line| line.contains(r#"pattern="timestamp""#));
    assert!(
        judged as usize > ROUNDS / 2,
        "{judged} writes were taken for a loop"
    );
}

const POD: &str = "/api/v1/namespaces/n/pods/p";

fn pod() -> Value {
    json!({"metadata": {"name": "p", "namespace": "n", "resourceVersion": "7"}, "spec": crate::spec(50)})
}

/// From a scripted upstream, which can tell when it sent an event.
pub(crate) fn watch_delay() {
    let senders = Arc::new(Mutex::new(Vec::new()));
    let opened = Arc::clone(&senders);
    let server = Scripted::start(Http::Two, move |seen| {
        let (sender, response) = stream();
        let is_watch = seen.path.contains("watch") && sender.try_send(Ok("{}\n".into())).is_ok();
        opened.lock().unwrap().extend(is_watch.then_some(sender));
        std::future::ready(if is_watch {
            response
        } else {
            answer(200, pod().to_string())
        })
    });
    let peers = Upstream {
        port: server.port,
        ca: &server.folder.path("ca.crt"),
        buffers: Some(64),
    }
    .all();
    let mut lanes = vec![Lane::new(
        "direct",
        &Client::new(server.port, &server.folder.read("ca.crt")),
    )];
    lanes.extend(peers.iter().map(|peer| Lane::new(&peer.name, &peer.client)));
    let mut watches: Vec<_> = lanes
        .iter()
        .map(|lane| block_on(lane.client.streams("/api/v1/pods?watch=1", 1)).remove(0))
        .collect();
    for watch in &mut watches {
        block_on(lines(watch));
    }
    let senders = senders.lock().unwrap().clone();
    // After this write, putpatch copies every event.
    peers[0].client.put(POD, &pod()).expect_success();
    let event = bytes::Bytes::from(format!(
        "{}\n",
        json!({"type": "MODIFIED", "object": pod()})
    ));
    take_turns(
        &format!(
            "Delay of a watch event of {} bytes that is being copied, p50",
            event.len()
        ),
        &mut lanes,
        |at, _| {
            let started = Instant::now();
            block_on(async {
                (
                    senders[at].send(Ok(event.clone())).await.unwrap(),
                    lines(&mut watches[at]).await,
                )
            });
            started.elapsed().as_secs_f64() * 1e6
        },
    );
}
