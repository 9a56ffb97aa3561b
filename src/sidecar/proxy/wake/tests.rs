//! The splicer and the wakes that it draws on, without any socket.

use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use hyper::HeaderMap;

use super::expected::Informer;
use super::splicer::Watch;
use super::*;
use crate::kube::api::Encoding;
use crate::objects::{MINE, Value, edited, json};
use crate::rules::config::Config;
use crate::sidecar::live_config::LiveConfig;
use crate::sidecar::proxy::stage::Stage;

fn wakes(places: usize) -> Arc<Wakes> {
    let config = Arc::new(LiveConfig::new(Config::default(), None, false));
    Arc::new(Wakes::new(
        Arc::new(Telemetry::new(config).unwrap()),
        Capacity::new(places),
    ))
}

fn audience() -> Audience {
    (Principal::of(&HeaderMap::new()), "things.t.test".into())
}

fn splicer(wakes: &Arc<Wakes>, informer: u64) -> Splicer {
    Splicer::new(Watch {
        wakes: Arc::clone(wakes),
        audience: audience(),
        informer: Informer(informer),
        encoding: Encoding::Json,
    })
}

/// The write, from version 7 to 8, adds a finalizer.
fn thing(version: u64) -> Value {
    let finalizers = if version > 7 { vec![MINE] } else { vec![] };
    json!({"metadata": {"uid": "u", "generation": 1, "resourceVersion": version.to_string(), "finalizers": finalizers}})
}

fn expect(wakes: &Arc<Wakes>, before: &Value) -> Result<Option<Pending>, NoRoom> {
    wakes.expect(
        &audience(),
        OwedWake::new(before.to_string().as_bytes()).unwrap(),
    )
}

fn events(objects: &[Value]) -> Vec<u8> {
    let lines = objects
        .iter()
        .map(|object| format!("{{\"type\":\"MODIFIED\",\"object\":{object}}}\n"));
    String::from_iter(lines).into()
}

/// What comes out for `input`, when that arrives in pieces of this size.
fn relayed(splicer: &mut Splicer, input: &[u8], size: usize) -> Vec<u8> {
    let mut output = Vec::new();
    for piece in input.chunks(size) {
        splicer.feed(Bytes::copy_from_slice(piece));
        while let Poll::Ready(Some(part)) =
            splicer.poll_output(&mut Context::from_waker(Waker::noop()))
        {
            output.extend(part.unwrap());
        }
    }
    output
}

/// The version and the generation of each event, such as `7/0 8/1`.
fn shown(stream: &[u8]) -> String {
    let events = serde_json::Deserializer::from_slice(stream).into_iter::<Value>();
    let metadata = events.map(|event| event.unwrap()["object"]["metadata"].clone());
    Vec::from_iter(metadata.map(|own| {
        format!(
            "{}/{}",
            own["resourceVersion"].as_str().unwrap(),
            own["generation"]
        )
    }))
    .join(" ")
}

#[test]
fn the_extra_event_goes_before_the_writes_own_wherever_the_pieces_are_cut() {
    let input = events(&[thing(7), thing(8), thing(9)]);
    for size in 1..=input.len() {
        let wakes = wakes(8);
        assert!(matches!(expect(&wakes, &thing(7)), Ok(Some(_))));
        assert_eq!(
            shown(&relayed(&mut splicer(&wakes, 1), &input, size)),
            "7/1 7/0 8/1 9/1",
            "in pieces of {size}"
        );
    }
}

#[test]
fn an_event_that_was_passing_before_the_write_goes_on_as_it_is() {
    let wakes = wakes(8);
    let mut splicer = splicer(&wakes, 1);
    let input = events(&[thing(7), thing(8)]);
    let mut output = relayed(&mut splicer, &input[..20], 20);
    assert_eq!(output, input[..20]);
    expect(&wakes, &thing(7)).ok();
    output.extend(relayed(&mut splicer, &input[20..], 20));
    assert_eq!(shown(&output), "7/1 7/0 8/1");
}

#[test]
fn a_watch_that_missed_the_writes_event_gets_the_extra_one_before_the_next_and_only_once() {
    let wakes = wakes(8);
    expect(&wakes, &thing(7))
        .ok()
        .flatten()
        .unwrap()
        .expected
        .set_version(8);
    let later = events(&[thing(9), thing(10)]);
    for (informer, wanted) in [(1, "7/0 9/1 10/1"), (1, "9/1 10/1"), (2, "7/0 9/1 10/1")] {
        assert_eq!(
            shown(&relayed(&mut splicer(&wakes, informer), &later, 999)),
            wanted
        );
    }
}

#[test]
fn each_generation_is_woken_once() {
    let wakes = wakes(8);
    expect(&wakes, &thing(7)).ok();
    assert!(
        matches!(expect(&wakes, &thing(8)), Ok(None)),
        "while the first is on its way"
    );
    relayed(&mut splicer(&wakes, 1), &events(&[thing(8)]), 999);
    lock(&wakes.listeners).clear();
    assert!(
        matches!(expect(&wakes, &thing(8)), Ok(None)),
        "after it has been forgotten"
    );
    assert!(matches!(
        expect(
            &wakes,
            &edited(&thing(9), json!({"/metadata/generation": 2}))
        ),
        Ok(Some(_))
    ));
}

#[test]
fn an_event_that_has_no_room_passes_whole_and_the_wake_waits_for_the_next() {
    let wakes = wakes(1);
    let large = edited(
        &thing(8),
        json!({"/metadata/annotations/a": "x".repeat(40_000)}),
    );
    assert!(matches!(expect(&wakes, &large), Err(NoRoom)));
    expect(&wakes, &thing(7)).ok();
    assert_eq!(
        shown(&relayed(
            &mut splicer(&wakes, 1),
            &events(&[large, thing(9)]),
            1000
        )),
        "8/1 7/0 9/1"
    );
}
