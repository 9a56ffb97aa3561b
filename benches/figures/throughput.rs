//! The CPU time that passing traffic through costs each contender.

use bytes::Bytes;
use http_body_util::BodyExt;

use crate::peers::{Peer, Upstream};
use crate::support::*;

const STREAMED: usize = 250_000_000;

/// GETs of one object, on one connection if that is HTTP/2, as client-go sends them.
#[derive(Clone, Copy)]
struct Load<'a> {
    path: &'a str,
    requests: usize,
    at_once: usize,
}

/// The machine's speed varies, so the contenders take many short turns.
pub(crate) fn before_the_real_server() {
    const ROUNDS: usize = 25;
    let ca = cluster().ca_file();
    let peers = Upstream {
        port: cluster().admin.port,
        ca: &ca,
        buffers: Some(64),
    }
    .all();
    let (path, _) = cluster().space().widget(crate::spec(18), &[]);
    for at_once in [1, 16] {
        let load = Load {
            path: &path,
            requests: 320,
            at_once,
        };
        let title = format!("CPU per GET of 3 KB from kube-apiserver, {at_once} at once");
        measure_requests(&title, &peers, ROUNDS, load);
    }
}

/// An upstream that does no work keeps the processor's caches warm, which no real one does. So this
/// shows only what the code itself costs, and what copying and encryption do.
pub(crate) fn before_an_idle_upstream() {
    const ROUNDS: usize = 7;
    let small = Bytes::from(vec![b' '; 3000]);
    let chunk = Bytes::from(vec![b' '; 250_000]);
    let server = Scripted::start(Http::Two, move |seen| {
        if !seen.path.ends_with("/list") {
            return std::future::ready(answer(200, small.clone()));
        }
        let (sender, response) = stream();
        let chunk = chunk.clone();
        tokio::spawn(async move {
            for _ in 0..STREAMED / chunk.len() {
                sender.send(Ok(chunk.clone())).await.unwrap();
            }
        });
        std::future::ready(response)
    });
    let peers = Upstream {
        port: server.port,
        ca: &server.folder.path("ca.crt"),
        buffers: Some(64),
    }
    .all();
    let load = Load {
        path: "/unrecorded/object",
        requests: 16_000,
        at_once: 16,
    };
    let title = "CPU per 3 KB request to an idle upstream, 16 at once";
    measure_requests(title, &peers, ROUNDS, load);
    measure(
        "CPU per streamed GB",
        "ms",
        &peers,
        (ROUNDS, 1e12 / STREAMED as f64),
        |at| {
            let mut body = block_on(peers[at].client.streams("/unrecorded/list", 1)).remove(0);
            let mut received = 0;
            block_on(async {
                while let Some(frame) = body.frame().await {
                    received += frame.unwrap().into_data().unwrap().len();
                }
            });
            assert_eq!(received, STREAMED);
        },
    );
}

/// A controller keeps its connection, so the handshake is not a part of a request's cost.
fn measure_requests(title: &str, peers: &[Peer], rounds: usize, load: Load<'_>) {
    let connections: Vec<_> = peers
        .iter()
        .map(|peer| block_on(peer.client.connect()))
        .collect();
    let scale = 1e6 / load.requests as f64;
    measure(title, "us", peers, (rounds, scale), |at| {
        load.send(&peers[at].client, &connections[at])
    });
}

/// Prints the median of each peer's CPU seconds in a round, times `scale`. `load` is given its index.
fn measure(
    title: &str,
    unit: &str,
    peers: &[Peer],
    (rounds, scale): (usize, f64),
    load: impl Fn(usize),
) {
    let mut rows: Vec<_> = peers.iter().map(|peer| (&peer.name, Vec::new())).collect();
    for _ in 0..rounds {
        for (at, (peer, (_, samples))) in peers.iter().zip(&mut rows).enumerate() {
            let before = peer.cpu();
            load(at);
            samples.push((peer.cpu() - before) * scale);
        }
    }
    crate::table(title, unit, rows);
}

impl Load<'_> {
    fn send(self, client: &Client, shared: &Connection) {
        let mut workers = Vec::new();
        for _ in 0..self.at_once {
            let connection = shared.share().unwrap_or_else(|| block_on(client.connect()));
            let work = get_repeatedly(
                client.clone(),
                connection,
                self.path.to_owned(),
                self.requests / self.at_once,
            );
            workers.push(RUNTIME.spawn(work));
        }
        for worker in workers {
            block_on(worker).unwrap();
        }
    }
}

async fn get_repeatedly(client: Client, mut connection: Connection, path: String, times: usize) {
    for _ in 0..times {
        let reply = connection.call(client.request("GET", &path, "")).await;
        assert!(reply.code == 200 && reply.body.len() > 2500);
    }
}
