//! An informer's first list: 10,000 objects, whose quantities putpatch respells for their controller.

use std::io::Read;
use std::time::Instant;

use crate::peers::Upstream;
use crate::support::*;

const OBJECTS: usize = 10_000;
const WORKERS: usize = 4;
const ROUNDS: usize = 15;

pub(crate) fn run() {
    let cluster = Cluster::start(&[]);
    let space = cluster.space();
    std::thread::scope(|scope| {
        for first in 0..WORKERS {
            let space = &space;
            scope.spawn(move || create_share(space, first));
        }
    });
    let ca = cluster.ca_file();
    let upstream = Upstream {
        port: cluster.admin.port,
        ca: &ca,
        buffers: Some(64),
    };
    let types = ["--types", &tool_path("operator")];
    let peers = upstream.start_each_with(&["haproxy", "putpatch"], &types);
    let path = format!("{}?resourceVersion=0", space.widgets());

    // client-go asks for gzip, unless its config says otherwise.
    for encoding in ["gzip", "identity"] {
        let mut lanes = Vec::new();
        for (at, peer) in peers.iter().enumerate() {
            let client = peer.client.with("accept-encoding", encoding);
            lanes.push((at, block_on(client.connect()), client));
        }
        let mut rows: Vec<_> = peers.iter().map(|peer| (&peer.name, Vec::new())).collect();
        for _ in 0..ROUNDS {
            fastrand::shuffle(&mut lanes);
            for (at, connection, client) in &mut lanes {
                let started = Instant::now();
                let text = plain_text(block_on(connection.call(client.request("GET", &path, ""))));
                let (name, samples) = &mut rows[*at];
                samples.push(started.elapsed().as_secs_f64() * 1e3);
                let spelling = if *name == "haproxy" { "4000m" } else { "4" };
                let limit = format!(r#""cpuLimit":"{spelling}""#);
                assert_eq!(memchr::memmem::find_iter(&text, &limit).count(), OBJECTS);
            }
        }
        crate::table(
            &format!("List of 10,000 objects, with {encoding}, p50"),
            "ms",
            rows,
        );
    }
}

fn create_share(space: &Space<'_>, first: usize) {
    let admin = &space.cluster.admin;
    let mut connection = block_on(admin.connect());
    for n in (first..OBJECTS).step_by(WORKERS) {
        let widget = json!({"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": format!("w{n}")}, "spec": crate::spec(18)});
        let request = admin.request("POST", &space.widgets(), widget.to_string());
        block_on(connection.call(request)).expect_success();
    }
}

/// Whoever inflates the list, that counts towards its time.
fn plain_text(reply: Reply) -> bytes::Bytes {
    if !reply.headers.contains_key("content-encoding") {
        return reply.body;
    }
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(&reply.body[..])
        .read_to_end(&mut text)
        .unwrap();
    text.into()
}
