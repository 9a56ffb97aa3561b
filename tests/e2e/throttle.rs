//! The rule `throttle`.

use crate::support::*;

const RULE: &str = "resources: [{resource: '*', throttle: [/status/conditions/*/lastProbeTime, /metadata/annotations/stamp]}]";

/// What a controller wants in one pass.
fn wish(subresource: &str, turn: u32, state: &str) -> Value {
    let time = format!("2026-01-01T00:00:{turn:02}Z");
    match subresource {
        "" => json!({"metadata": {"annotations": {"stamp": time, "state": state}}}),
        _ => {
            json!({"status": {"conditions": [{"type": "Ready", "status": state, "lastProbeTime": time}]}})
        }
    }
}

#[test]
fn with_any_verb_a_stamp_is_held_back_until_a_real_change_takes_it_along() {
    let space = cluster().space();
    let proxy = cluster().proxy(RULE);
    for subresource in ["", "/status"] {
        for verb in [
            "put",
            "merge-patch+json",
            "json-patch+json",
            "apply-patch+yaml",
        ] {
            let (path, _) = space.widget(json!({"image": "a"}), &[]);
            let url = format!("{path}{subresource}?fieldManager=me");
            let client = proxy
                .client
                .with("content-type", &format!("application/{verb}"));
            let write = |turn, state| {
                let wish = wish(subresource, turn, state);
                let mut object = space.get(&path);
                json_patch::merge(&mut object, &wish);
                let part = if subresource.is_empty() {
                    "/metadata/annotations"
                } else {
                    "/status"
                };
                let manifest = edited(
                    &wish,
                    json!({"/apiVersion": object["apiVersion"], "/kind": object["kind"], "/metadata/name": object["metadata"]["name"]}),
                );
                let reply = match verb {
                    "put" => proxy.client.put(&url, &object),
                    "merge-patch+json" => client.call("PATCH", &url, wish.to_string()),
                    "json-patch+json" => client.call(
                        "PATCH",
                        &url,
                        json!([{"op": "add", "path": part, "value": wish.pointer(part)}])
                            .to_string(),
                    ),
                    _ => client.call(
                        "PATCH",
                        &format!("{url}&force=true"),
                        format!("# YAML\n{manifest}"),
                    ),
                };
                assert_eq!(
                    reply.expect_success(),
                    space.get(&path),
                    "{verb} {subresource}"
                );
                (
                    reply.json(),
                    object.pointer(part) == reply.json().pointer(part),
                )
            };

            let arrived = [(0, "a"), (1, "a"), (2, "a"), (3, "b"), (4, "b")]
                .map(|(turn, state)| write(turn, state));
            assert_eq!(
                arrived.each_ref().map(|(_, arrived)| *arrived),
                [true, false, false, true, false],
                "{verb} {subresource}"
            );
            assert_eq!(arrived[0].0, arrived[2].0, "{verb} {subresource}");
        }
    }
}

#[test]
fn a_held_write_is_still_the_servers_to_refuse() {
    let space = cluster().space();
    let proxy = cluster().proxy(RULE);
    let (path, _) = space.widget(json!({}), &[]);
    let read = proxy.client.merge(&path, wish("", 0, "a"));
    let stamped = edited(&read, json!({"/metadata/annotations/stamp": "next"}));
    assert_eq!(proxy.client.user("reader").put(&path, &stamped).code, 403);
    cluster()
        .admin
        .merge(&path, json!({"spec": {"image": "b"}}));
    assert_eq!(proxy.client.put(&path, &stamped).code, 409);
}
