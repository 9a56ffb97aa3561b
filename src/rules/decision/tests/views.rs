//! Protobuf writes by a caller whose types are known, and stale ones with and without types.

use super::protobuf::{field, object};
use super::*;
use crate::kube::go_types::saved;
use crate::kube::object::ObjectMeta;
use crate::rules::decision::merge::Merge;
use crate::rules::decision::rebase::rebase;
use crate::rules::decision::{Awareness, UnseenChanges};

const POD: &str = "/api/v1/namespaces/n/pods/p";

/// Its spec has `image` (1) and `node` (2), and its status has `phase` (1).
const PROGRAM: &str = "
name: manager
go: go1.24
kinds: [{name: Pod, package: core/v1, form: 0}]
forms:
  - struct:
      - {name: metadata, form: 2, omit: never, number: 1}
      - {name: spec, form: 4, omit: never, number: 2}
      - {name: status, form: 5, omit: never, number: 3}
  - {scalar: string}
  - struct:
      - {name: name, form: 1, omit: empty, number: 1}
      - {name: namespace, form: 1, omit: empty, number: 3}
      - {name: uid, form: 1, omit: empty, number: 5}
      - {name: resourceVersion, form: 1, omit: empty, number: 6}
      - {name: finalizers, form: 3, omit: empty, number: 14}
      - {name: managedFields, form: 6, omit: empty, number: 17}
  - {list: 1}
  - struct: [{name: image, form: 1, omit: empty, number: 1}, {name: node, form: 1, omit: empty, number: 2}]
  - struct: [{name: phase, form: 1, omit: empty, number: 1}]
  - {list: 7}
  - struct:
      - {name: manager, form: 1, omit: empty, number: 1}
      - {name: fieldsV1, form: 8, omit: nil, number: 7}
      - {name: subresource, form: 1, omit: empty, number: 8}
  - {pointer: 9}
  - {opaque: fieldsV1}
";

#[derive(Clone, Copy, Default)]
struct ViewedPod {
    version: &'static str,
    uid: &'static str,
    finalizer: Option<&'static str>,
    /// Who owns what in the spec, and through which subresource.
    manager: Option<[&'static str; 3]>,
    image: &'static str,
    node: &'static str,
    /// Field 9 of the spec, which the type lacks.
    newer: Option<&'static str>,
    phase: &'static str,
}

const READ: ViewedPod = ViewedPod {
    version: "7",
    uid: "u",
    finalizer: None,
    manager: None,
    image: "a",
    node: "n",
    newer: None,
    phase: "",
};

impl ViewedPod {
    fn encoded(self) -> Vec<u8> {
        let mut metadata = vec![
            field(1, "p"),
            field(3, "n"),
            field(5, self.uid),
            field(6, self.version),
        ];
        metadata.extend(self.finalizer.map(|name| field(14, name)));
        if let Some([name, owned, subresource]) = self.manager {
            let fields = format!(r#"{{"f:spec":{{"f:{owned}":{{}}}}}}"#);
            metadata.push(field(
                17,
                [
                    field(1, name),
                    field(7, field(1, fields)),
                    field(8, subresource),
                ]
                .concat(),
            ));
        }
        let mut spec = vec![field(1, self.image), field(2, self.node)];
        spec.extend(self.newer.map(|value| field(9, value)));

        let parts = [
            field(1, metadata.concat()),
            field(2, spec.concat()),
            field(3, field(1, self.phase)),
        ];
        let like = object(&[], &[]);
        crate::kube::wire::protobuf::Envelope::parse(&like)
            .unwrap()
            .around(&parts.concat())
    }
}

fn with_pods<T>(
    stored: ViewedPod,
    sent: ViewedPod,
    rule: &str,
    work: impl FnOnce(Write<'_>, &Basis) -> T,
) -> T {
    let file = json!({"format": "putpatch-types", "version": 1, "programs": yaml(PROGRAM)});
    let programs = saved::read(file.to_string().as_bytes()).unwrap();
    with_write(
        POD,
        Encoding::Protobuf,
        (&stored.encoded(), &sent.encoded()),
        rule,
        |write, basis| {
            let mut basis = basis.clone();
            basis.types = programs.into_iter().map(Arc::new).collect();
            work(write, &basis)
        },
    )
}

fn repair_of(pod: ViewedPod) -> Decision {
    Decision::Repair(pod.encoded().into())
}

#[test]
fn a_field_that_the_type_lacks_is_put_back_unless_the_caller_may_own_it() {
    for (manager, is_put_back) in [
        (["other", "newer", ""], true),
        (["me", "image", ""], true),
        (["me", "newer", ""], false),
    ] {
        let stored = ViewedPod {
            newer: Some("x"),
            manager: Some(manager),
            ..READ
        };
        let sent = ViewedPod {
            newer: None,
            image: "b",
            ..stored
        };
        let wanted = if is_put_back {
            repair_of(ViewedPod {
                image: "b",
                ..stored
            })
        } else {
            Decision::Forward
        };
        assert_eq!(
            with_pods(stored, sent, "", decide).decision,
            wanted,
            "{manager:?}"
        );
    }
}

#[test]
fn a_zero_in_protobuf_is_a_removal_and_the_write_is_locked() {
    let stored = ViewedPod {
        manager: Some(["scheduler", "node", ""]),
        ..READ
    };
    for version in ["7", ""] {
        let sent = ViewedPod {
            version,
            uid: "",
            image: "b",
            node: "",
            ..stored
        };
        assert_eq!(
            with_pods(stored, sent, "others: keep", decide).decision,
            repair_of(ViewedPod {
                uid: "",
                image: "b",
                ..stored
            })
        );
    }
    let unlocked = ViewedPod {
        version: "",
        ..stored
    };
    assert_eq!(
        outcome(&with_pods(
            stored,
            unlocked,
            "others: keep, types: ignore",
            decide
        )),
        "forward no_version"
    );
}

#[test]
fn a_new_value_in_protobuf_replaces_anothers() {
    let stored = ViewedPod {
        manager: Some(["scheduler", "node", ""]),
        ..READ
    };
    let verdict = with_pods(
        stored,
        ViewedPod {
            node: "m",
            ..stored
        },
        "others: keep",
        decide,
    );
    assert_eq!(outcome(&verdict), "forward edit");
}

#[test]
fn a_merge_works_on_the_view() {
    let sent = ViewedPod { image: "b", ..READ };
    let moved = ViewedPod {
        version: "8",
        node: "m",
        ..READ
    };
    for (live, wanted) in [
        (
            moved,
            Some(repair_of(ViewedPod {
                image: "b",
                ..moved
            })),
        ),
        (
            ViewedPod {
                image: "c",
                ..moved
            },
            None,
        ),
    ] {
        let merged = with_pods(READ, sent, "rebase: merge", |write, basis| {
            Merge {
                write,
                basis,
                verdict: &decide(write, basis),
            }
            .onto(&live.encoded())
        });
        assert_eq!(merged, wanted);
    }
}

#[test]
fn a_finalizer_is_rebased_over_the_same_changes_with_and_without_types() {
    let tracked = ViewedPod {
        manager: Some(["kubelet", "node", "status"]),
        version: "8",
        ..READ
    };
    let cases = [
        (
            ViewedPod {
                finalizer: Some(THEIRS),
                ..tracked
            },
            "rebase: finalizers",
            true,
        ),
        (
            ViewedPod {
                phase: "Running",
                ..tracked
            },
            "rebase: finalizers",
            false,
        ),
        (
            ViewedPod {
                phase: "Running",
                ..tracked
            },
            "rebase: auto",
            false,
        ),
        (
            ViewedPod {
                image: "b",
                ..tracked
            },
            "rebase: auto",
            false,
        ),
    ];
    for (live, level, wanted) in cases {
        for types in ["use", "ignore"] {
            assert_eq!(
                is_rebased(live, &format!("{level}, types: {types}")),
                wanted,
                "{level} {types}"
            );
        }
    }
}

fn is_rebased(live: ViewedPod, rule: &str) -> bool {
    with_pods(
        READ,
        ViewedPod {
            finalizer: Some(MINE),
            ..READ
        },
        rule,
        |write, basis| {
            let verdict = decide(write, basis);
            let Decision::Patch(patch) = &verdict.decision else {
                panic!("not a patch")
            };
            rebase(write, basis, &verdict, patch, &live.encoded()).is_some()
        },
    )
}

#[test]
fn what_a_rebase_skipped_is_known_in_protobuf_too() {
    let sent = ViewedPod {
        finalizer: Some(MINE),
        ..READ
    };
    let only_newer = ViewedPod {
        version: "9",
        ..sent
    };
    let result = ViewedPod {
        image: "theirs",
        ..only_newer
    };
    let skipped = |result: ViewedPod| {
        with_pods(READ, sent, "", |write, basis| {
            UnseenChanges::between(write, basis, &result.encoded())
        })
    };
    assert!(skipped(only_newer).is_none());

    for (next, wanted) in [
        (only_newer, Awareness::Undoes),
        (
            ViewedPod {
                node: "m",
                ..result
            },
            Awareness::Aware,
        ),
    ] {
        let skipped = skipped(result).unwrap();
        assert_eq!(
            with_pods(result, next, "", |write, _| skipped.judge(write)),
            wanted
        );
    }
}

#[test]
fn identity_is_read_and_set_by_field_number() {
    let owner = |is_controller: u8| {
        field(
            13,
            [field(5, "a.test/v1"), vec![6 << 3, is_controller]].concat(),
        )
    };
    for (flag, group) in [(1, "a.test"), (0, "")] {
        let child = object(&[vec![7 << 3, 2], vec![10 << 3, flag], owner(flag)], &[]);
        let child = Encoding::Protobuf
            .codec()
            .with_version(&child, "8")
            .unwrap();
        let meta = ObjectMeta::read(Encoding::Protobuf, &child).unwrap();
        assert_eq!(
            (meta.is_child, &*meta.controller_group, meta.has_no_grace),
            (flag == 1, group, flag == 0)
        );
        assert_eq!((meta.generation, &*meta.version), (2, "8"));
    }
}

#[test]
fn two_types_that_agree_decide_as_one() {
    let both = [PROGRAM.to_owned(), PROGRAM.replace("core/v1", "copy/v1")].map(|text| yaml(&text));
    let file = json!({"format": "putpatch-types", "version": 1, "programs": both.concat()});
    let programs = saved::read(file.to_string().as_bytes()).unwrap();
    let stored = ViewedPod {
        newer: Some("x"),
        ..READ
    };
    let verdict = with_pods(stored, READ, "", |write, basis| {
        let types = programs.into_iter().map(Arc::new).collect();
        decide(
            write,
            &Basis {
                types,
                ..basis.clone()
            },
        )
    });
    assert_eq!(outcome(&verdict), "patch noop");
}
