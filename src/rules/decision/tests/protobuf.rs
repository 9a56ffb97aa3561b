use crate::kube::object::ObjectMeta;
use crate::kube::wire::protobuf::Message;

use super::*;

pub(super) fn field(number: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    Message::default().with(number, &[content])
}

pub(super) fn object(metadata: &[Vec<u8>], rest: &[Vec<u8>]) -> Vec<u8> {
    let metadata = [
        field(1, "p"),
        field(3, "n"),
        field(6, "7"),
        metadata.concat(),
    ]
    .concat();
    let kind = field(1, [field(1, "v1"), field(2, "Pod")].concat());
    [
        b"k8s\0".to_vec(),
        kind,
        field(2, [field(1, metadata), rest.concat()].concat()),
    ]
    .concat()
}

fn decided(stored: &[u8], sent: &[u8], rule: &str) -> Verdict {
    verdict(
        "/api/v1/namespaces/n/pods/p",
        Encoding::Protobuf,
        stored,
        sent,
        rule,
    )
}

#[test]
fn metadata_that_the_server_ignores_is_noise() {
    let stored = object(
        &[
            field(5, "u"),
            vec![7 << 3, 2],
            field(8, [8, 1]),
            field(17, field(1, "gitops")),
        ],
        &[],
    );
    let cases = [
        (vec![], "patch noop"),
        (
            vec![field(5, ""), vec![7 << 3, 0], field(8, ""), field(15, "")],
            "patch noop",
        ),
        (vec![field(14, MINE)], "patch finalizers"),
        (vec![field(17, "")], "forward edit"),
        (vec![field(2, "generated-")], "forward edit"),
        (vec![field(11, field(1, "label"))], "forward edit"),
        (vec![field(5, "other")], "forward mismatch"),
        (vec![field(6, "8")], "forward malformed"),
        (
            vec![field(
                12,
                field(1, "control-plane.alpha.kubernetes.io/leader"),
            )],
            "forward exempt",
        ),
    ];
    for (metadata, wanted) in cases {
        assert_eq!(
            outcome(&decided(&stored, &object(&metadata, &[]), "")),
            wanted,
            "{metadata:?}"
        );
    }
    assert_eq!(
        outcome(&decided(&stored, &stored[..stored.len() - 1], "")),
        "forward malformed"
    );
}

#[test]
fn only_empty_fields_that_a_newer_server_writes_count_as_empty_values() {
    let a = field(3, "a");
    let empty = |number| field(number, "");
    let spec = |fields: &[Vec<u8>]| field(2, fields.concat());
    let entry = |value: Vec<u8>| spec(&[field(1, "key"), field(2, value)]);
    let cases = [
        (
            "a newer field",
            spec(&[a.clone(), empty(9)]),
            field(2, &a),
            "forward empties",
        ),
        (
            "beside a status, with which the object could pass for a map's entry",
            [spec(&[a.clone(), empty(9)]), empty(3)].concat(),
            [field(2, &a), empty(3)].concat(),
            "forward empties",
        ),
        (
            "a nested one",
            spec(&[field(4, [a.clone(), empty(9)].concat())]),
            spec(&[field(4, &a)]),
            "forward empties",
        ),
        (
            "a field that the sender knows",
            spec(&[empty(2), a.clone()]),
            field(2, &a),
            "forward edit",
        ),
        (
            "a list's empty element",
            spec(&[a.clone(), empty(3)]),
            field(2, &a),
            "forward edit",
        ),
        (
            "a number that is zero",
            spec(&[a.clone(), vec![9 << 3, 0]]),
            field(2, &a),
            "forward edit",
        ),
        (
            "a field that appears",
            field(2, &a),
            spec(&[a.clone(), empty(9)]),
            "forward edit",
        ),
        (
            "a secret that looks like a message",
            entry([a.clone(), empty(9)].concat()),
            entry(a.clone()),
            "forward edit",
        ),
        (
            "a second field that is no map's value",
            spec(&[
                field(1, "key"),
                field(2, [a.clone(), empty(9)].concat()),
                a.clone(),
            ]),
            spec(&[field(1, "key"), field(2, &a), a.clone()]),
            "forward empties",
        ),
        (
            "field 3, which is not always status",
            field(3, "Opaque"),
            field(3, "other"),
            "forward edit",
        ),
    ];
    for (what, stored, sent, wanted) in cases {
        assert_eq!(
            outcome(&decided(
                &object(&[], &[stored]),
                &object(&[field(14, MINE)], &[sent]),
                ""
            )),
            wanted,
            "{what}"
        );
    }
    let new = [spec(&[a.clone(), empty(9)])];
    let old = [field(2, &a)];
    assert_eq!(
        outcome(&decided(&object(&[], &new), &object(&[], &old), "")),
        "forward edit",
        "in a no-op"
    );
    assert_eq!(
        outcome(&decided(
            &object(&[], &new),
            &object(&[field(14, MINE)], &old),
            "empties: keep"
        )),
        "forward empties"
    );
    let own = field(
        17,
        [field(1, "me"), field(7, field(1, r#"{"f:spec":{}}"#))].concat(),
    );
    assert_eq!(
        outcome(&decided(
            &object(&[own], &new),
            &object(&[field(14, MINE)], &old),
            ""
        )),
        "forward edit",
        "the caller's own"
    );
}

#[test]
fn the_put_in_place_of_a_patch_changes_only_finalizers() {
    let rest = [field(2, field(3, "a"))];
    let stored = object(&[field(14, THEIRS), field(17, "")], &rest);
    let sent = object(&[field(14, MINE), field(17, "")], &rest);
    let Decision::Patch(patch) = decided(&stored, &sent, "").decision else {
        panic!("not a patch")
    };
    let put = patch.applied_to(Encoding::Protobuf, &stored).unwrap();
    assert_eq!(
        (
            ObjectMeta::read(Encoding::Protobuf, &put)
                .unwrap()
                .finalizers,
            put
        ),
        (vec![MINE.to_owned()], sent)
    );
}

#[test]
fn a_client_from_before_subresources_makes_no_edit() {
    let entry = |more: Vec<u8>| field(17, [field(1, "a"), more].concat());
    let stored = object(&[entry(field(8, "status"))], &[]);
    for (more, wanted) in [(vec![], "patch noop"), (field(8, ""), "forward edit")] {
        assert_eq!(
            outcome(&decided(&stored, &object(&[entry(more)], &[]), "")),
            wanted
        );
    }
}

#[test]
fn bytes_that_json_would_change_are_found() {
    let entry = |value: &[u8]| [field(1, "key"), field(2, value)].concat();
    let cases = [
        ("configmaps", field(2, entry("café".as_bytes())), true),
        ("configmaps", field(2, entry(br#"{"b":1,"a":2}"#)), true),
        ("configmaps", field(2, entry(b"caf\xe9")), false),
        ("configmaps", field(3, entry(b"caf\xe9")), true),
        ("secrets", field(2, entry(b"caf\xe9")), true),
        ("configmaps", field(2, field(1, "no value")), true),
        ("configmaps", field(2, field(2, b"\x08\x80\x01")), false),
        ("pods", field(2, field(4, field(1, "1"))), true),
        ("pods", field(2, field(4, field(1, "{ no JSON"))), true),
        (
            "pods",
            field(2, field(4, [field(1, "{}"), field(2, "a")].concat())),
            true,
        ),
        // As a message, this text would be field 5 with the byte 0xc3, and then a number.
        (
            "pods",
            field(2, field(3, format!("* {}é!12345678", "a".repeat(31)))),
            true,
        ),
        ("pods", field(3, entry(b"caf\xe9")), false),
        ("pods", field(2, field(2, entry(b"caf\xe9"))), false),
        (
            "pods",
            field(2, field(4, field(1, r#"{"b":1,"a":2}"#))),
            false,
        ),
    ];
    for (plural, content, wanted) in cases {
        let resource = Target::parse(&format!("/api/v1/{plural}"))
            .unwrap()
            .resource;
        let stored = object(&[], &[content]);
        assert_eq!(
            Encoding::Protobuf
                .codec()
                .survives_patch(&stored, &resource),
            wanted,
            "{plural} {stored:?}"
        );
    }
}

#[test]
fn an_annotation_that_is_not_text_rules_a_patch_out() {
    let resource = Target::parse("/api/v1/pods").unwrap().resource;
    for (value, wanted) in [(&b"text"[..], true), (b"\x08\x80\x01", false)] {
        let stored = object(
            &[
                field(12, [field(1, "key"), field(2, value)].concat()),
                field(17, field(7, field(1, "{}"))),
            ],
            &[],
        );
        assert_eq!(
            Encoding::Protobuf
                .codec()
                .survives_patch(&stored, &resource),
            wanted
        );
    }
}

#[test]
fn an_object_with_more_fields_than_any_type_is_not_compared() {
    for (count, wanted) in [(256, "forward edit"), (257, "forward too_complex")] {
        let fields = Vec::from_iter((0..count).map(|at| field(at + 2, "a")));
        let verdict = decided(&object(&[], &[]), &object(&[], &fields), "");
        assert_eq!(outcome(&verdict), wanted);
    }
}

#[test]
fn types_are_wanted_for_a_difference_outside_metadata() {
    let stored = object(&[], &[]);
    let label = object(&[field(11, field(1, "label"))], &[]);
    assert!(!decided(&stored, &label, "").wants_types);
    assert!(decided(&stored, &object(&[], &[field(2, "a")]), "").wants_types);
}

#[test]
fn bytes_that_are_nested_too_deeply_to_look_at_must_be_text() {
    let resource = Target::parse("/api/v1/pods").unwrap().resource;
    for (levels, wanted) in [(32, true), (33, false)] {
        // The number 128 is no text.
        let mut content = vec![1 << 3, 0x80, 1];
        for _ in 0..levels {
            content = field(2, content);
        }
        assert_eq!(
            Encoding::Protobuf
                .codec()
                .survives_patch(&object(&[], &[content]), &resource),
            wanted,
            "{levels}"
        );
    }
}

#[test]
fn a_watchs_frame_gives_its_objects_identity() {
    let event = [field(1, "MODIFIED"), field(2, field(1, object(&[], &[])))].concat();
    let frame = [&(event.len() as u32).to_be_bytes()[..], &event].concat();
    let (_, meta) = ObjectMeta::of_event(Encoding::Protobuf, &frame).unwrap();
    assert_eq!(meta.name, "p");
}
