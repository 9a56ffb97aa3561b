//! What is kept of replies and watches, and who gets it back, without any socket.

use hyper::{Request, Response};

use super::*;
use crate::kube::api::{Encoding, JSON};
use crate::objects::{Value, json};
use crate::sidecar::lookup::Caller;

const MAPS: &str = "/api/v1/namespaces/n/configmaps";

/// A request such as `GET /path`, and its reply.
fn exchange(line: &str, user: &str) -> (Parts, Response<()>) {
    let (method, path) = line.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path);
    let request = request.header("authorization", user).body(()).unwrap();
    let response = Response::builder().header("content-type", JSON);
    (request.into_parts().0, response.body(()).unwrap())
}

fn key(collection: &str, user: &str) -> Key {
    Key {
        caller: Caller::of(&exchange("GET /", user).0.headers).identity,
        target: Target::parse(&format!("{collection}/a")).unwrap(),
        encoding: Encoding::Json,
    }
}

/// A cache in which `me` has had a lookup allowed.
fn after_lookup(collection: &str) -> (Arc<Copies>, Key) {
    let copies = Arc::new(Copies::new(1 << 20, Arc::default()));
    let key = key(collection, "me");
    copies.note_lookup(key.caller, &key.target, true);
    (copies, key)
}

fn object(version: u32) -> Value {
    json!({"metadata": {"namespace": "n", "name": "a", "resourceVersion": version.to_string()}})
}

fn relay(copies: &Arc<Copies>, line: &str, version: u32) {
    let (request, response) = exchange(line, "me");
    if let Some(wanted) = copies.want(&request, &response) {
        wanted.keep(object(version).to_string().into());
    }
}

fn held(copies: &Copies, key: &Key) -> Option<Value> {
    serde_json::from_slice(&copies.get(key)?.object).ok()
}

#[test]
fn only_a_whole_stored_object_that_is_no_secret_is_kept() {
    let secrets = "/api/v1/namespaces/n/secrets";
    for (method, collection, rest, is_written) in [
        ("GET", MAPS, "/a", Some(false)),
        ("PATCH", MAPS, "/a/status", Some(true)),
        ("POST", MAPS, "", Some(true)),
        ("PUT", MAPS, "/a?dryRun=All", None),
        ("GET", MAPS, "/a/scale", None),
        ("GET", secrets, "/a", None),
    ] {
        let (copies, key) = after_lookup(collection);
        let line = format!("{method} {collection}{rest}");
        relay(&copies, &line, 7);
        let copy = copies.get(&key);
        assert_eq!(copy.map(|copy| copy.written), is_written, "{line}");
    }
}

#[test]
fn a_copy_is_only_for_its_own_caller_while_that_may_get_it() {
    let (copies, mine) = after_lookup(MAPS);
    let theirs = key(MAPS, "other");
    copies.note_lookup(theirs.caller, &theirs.target, true);
    relay(&copies, &format!("GET {MAPS}/a"), 7);
    assert_eq!(held(&copies, &mine), Some(object(7)));
    assert_eq!(held(&copies, &theirs), None);
    copies.note_lookup(mine.caller, &mine.target, false);
    assert_eq!(held(&copies, &mine), None);
}

#[test]
fn an_event_is_kept_wherever_it_is_cut_unless_a_reply_is_newer() {
    let event = json!({"type": "MODIFIED", "object": object(8)}).to_string() + "\n";
    let (request, response) = exchange(&format!("GET {MAPS}?watch=true"), "me");
    for cut in 0..event.len() {
        for (replied, wanted) in [(7, 8), (9, 9)] {
            let (copies, key) = after_lookup(MAPS);
            relay(&copies, &format!("PUT {MAPS}/a"), replied);
            let mut tap = Tap::of(&copies, &request, &response).unwrap();
            tap.feed(&event.as_bytes()[..cut]);
            tap.feed(&event.as_bytes()[cut..]);
            assert_eq!(held(&copies, &key), Some(object(wanted)), "at {cut}");
        }
    }
}
