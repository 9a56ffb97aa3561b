//! Conversations about a caller's own PATCH.

use crate::api::{Encoding, Target};
use crate::config::Config;
use crate::decision::patches::PatchKind;
use crate::objects::*;
use crate::update::{Heading, Miss, PatchEvent, PatchForm, PatchStep, Patching};

/// `replies` are the statuses of the sends, in order. With `moves`, each read finds a new version.
fn converse(config: &str, patch: Value, replies: &[u16], moves: bool) -> String {
    let target = Target::parse("/api/v1/namespaces/n/configmaps/c").unwrap();
    let settings = Config::parse(config).unwrap().settings(&target.resource);
    let heading = Heading::new(target, settings, "", Ok(Encoding::Json), "me", false).unwrap();
    let original = PatchForm {
        kind: PatchKind::Merge,
        body: patch.to_string().into(),
    };
    let mut patching = Patching::new(heading, original.clone()).unwrap();

    let mut replies = replies.iter();
    let mut version = 7;
    let mut said = Vec::new();
    let mut step = PatchStep::ReadLive;
    loop {
        let event = match step {
            PatchStep::ReadLive if patch.get("forbidden").is_some() => {
                PatchEvent::Live(Err(Miss::Forbidden), None)
            }
            PatchStep::ReadLive => {
                let managers =
                    json!([{"manager": "mesh", "fieldsV1": {"f:data": {"f:theirs": {}}}}]);
                let metadata = json!({"name": "c", "resourceVersion": version.to_string(), "managedFields": managers});
                let live = json!({"metadata": metadata, "data": {"theirs": "1", "mine": "1"}});
                version += u32::from(moves);
                PatchEvent::Live(Ok(live.to_string().into()), None)
            }
            PatchStep::DryRun(_) => panic!("a merge patch needs no dry run"),
            PatchStep::Send(form) => {
                said.push(match form.kind {
                    _ if form == original => "original",
                    PatchKind::Json => "composed",
                    _ => "locked",
                });
                PatchEvent::Replied(*replies.next().unwrap())
            }
            PatchStep::Finish => {
                return format!("{}: {}", said.join(" "), patching.outcome.into_str());
            }
        };
        step = patching.handle(event);
    }
}

#[test]
fn a_patch_is_locked_repeated_and_given_up_only_where_that_is_safe() {
    let erasing = json!({"data": null});
    let harmless = json!({"data": {"mine": null}});
    let at = |version: &str| json!({"data": null, "metadata": {"resourceVersion": version}});
    let cases: [(&Value, &[u16], &str); 10] = [
        (&harmless, &[200], "locked: harmless"),
        (&harmless, &[422], "locked: harmless"),
        (&erasing, &[200], "composed: composed"),
        (&erasing, &[500], "composed: composed"),
        (&erasing, &[429], "composed: composed"),
        (&erasing, &[409, 200], "composed composed: composed"),
        (&erasing, &[422, 200], "composed original: refused"),
        (&at("7"), &[409], "composed: composed"),
        (&at("6"), &[409], "original: passed"),
        (
            &json!({"forbidden": null}),
            &[200],
            "original: lookup_forbidden",
        ),
    ];
    for (patch, replies, wanted) in cases {
        assert_eq!(
            converse("others: keep", patch.clone(), replies, true),
            wanted,
            "{patch} {replies:?}"
        );
    }

    let observed = converse(
        "{others: keep, mode: observe}",
        erasing.clone(),
        &[409],
        true,
    );
    assert_eq!(observed, "original: composed");
    let not_for_the_lock = converse("others: keep", erasing.clone(), &[409, 409], false);
    assert_eq!(not_for_the_lock, "composed original: passed");
    let crowded = converse("others: keep", erasing, &[409; 10], true);
    assert_eq!(crowded, "composed ".repeat(9) + "original: unprotected");
}
