//! Writes in protobuf, by a caller whose types are not known.

use super::*;
use crate::kube::wire::protobuf::{Message, numbers};

fn field(number: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    Message::default().with(number, &[content])
}

fn encoded(finalizers: &[&str], content: &str) -> Bytes {
    let metadata = [
        field(numbers::NAME, "a"),
        field(numbers::VERSION, "7"),
        Message::default().with(numbers::FINALIZERS, finalizers),
    ];
    let object = [
        field(numbers::METADATA, metadata.concat()),
        field(2, content),
    ];
    [b"k8s\0".to_vec(), field(2, object.concat())]
        .concat()
        .into()
}

/// A write to an object of which there is a copy, with no finalizers and the content `old`.
fn write(finalizers: &[&str], content: &str) -> Conversation {
    let mut case = Conversation::of(encoded(finalizers, content)).with_copy(true);
    case.encoding = Encoding::Protobuf;
    case.known.copy.as_mut().unwrap().object = encoded(&[], "old");
    case
}

#[test]
fn it_needs_no_schema_and_an_invalid_patch_gives_way_to_the_stored_object() {
    for (conversation, wanted) in [
        ("patch > 200", "patch finalizers"),
        ("patch > 429", "patch finalizers"),
        ("patch > 422, stored > 200", "repair raw_bytes"),
    ] {
        let (update, _) = write(&[MINE], "old").after(conversation);
        let summary = update.summary();
        assert_eq!(format!("{} {}", summary.action, summary.reason), wanted);
    }
}

#[test]
fn an_edit_gets_past_every_rule_that_is_in_force_for_it() {
    let rule = "resources: [{resource: '*', ignore: [/spec/image]}]";
    let with_finalizers = "resources: [{resource: '*', ignoreWithFinalizers: [/spec/image]}]";
    let cases = [
        (write(&[], "new").config(rule), "original", true),
        (write(&[MINE], "old").config(rule), "patch", false),
        (
            write(&[MINE], "new").config(with_finalizers),
            "original",
            true,
        ),
        (write(&[], "new").config(with_finalizers), "original", false),
        (write(&[MINE], "new"), "original", false),
    ];
    for (at, (case, form, wanted)) in cases.into_iter().enumerate() {
        let (update, _) = case.after(&format!("{form} > 200"));
        assert_eq!(update.summary().bypasses_ignore, wanted, "case {at}");
    }
}
