//! Decisions with the caller's Go types.

use super::*;
use crate::kube::go_types::{Programs, saved};
use crate::rules::decision::typing::agree;
use crate::rules::decision::{Cause, Difference};

const STRING: u32 = 0;
const DURATION: u32 = 1;
const OWN_ENCODER: u32 = 2;

/// A program whose `Widget`, in this package, has a spec with these fields. Each may be left out.
fn program(package: &str, spec: &[(&str, u32)]) -> Value {
    let mut spec_fields = Vec::new();
    for (name, form) in spec {
        let omit = if *form == STRING { "empty" } else { "unknown" };
        spec_fields.push(json!({"name": name, "form": form, "omit": omit}));
    }
    json!({
        "name": "manager",
        "go": "go1.24",
        "kinds": [{"name": "Widget", "package": package, "form": 4}],
        "forms": [
            {"scalar": "string"},
            {"opaque": "duration"},
            {"opaque": "unknown"},
            {"struct": spec_fields},
            {"struct": [
                {"name": "kind", "form": STRING, "omit": "empty"},
                {"name": "apiVersion", "form": STRING, "omit": "empty"},
                {"name": "metadata", "form": OWN_ENCODER, "omit": "never"},
                {"name": "spec", "form": 3, "omit": "never"},
            ]},
        ],
    })
}

fn programs(each: &[Value]) -> Programs {
    let file = json!({"format": "putpatch-types", "version": 1, "programs": each});
    let programs = saved::read(file.to_string().as_bytes()).unwrap();
    programs.into_iter().map(Arc::new).collect()
}

/// Decides a write by a Go struct that adds a finalizer and has this spec.
fn typed(types: Programs, seen: &[&str], stored: Value, spec: &str) -> Verdict {
    let stored = widget(stored);
    let metadata = &with_finalizers(&stored, &[MINE])["metadata"];
    let start = r#""kind":"Widget","apiVersion":"legacy.test/v1""#;
    let sent = format!("{{{start},\"metadata\":{metadata},\"spec\":{spec}}}\n");
    let stored = stored.to_string();
    with_write(
        WIDGET,
        Encoding::Json,
        (stored.as_bytes(), sent.as_bytes()),
        "",
        |write, basis| {
            let mut basis = basis.clone();
            basis.types = types;
            basis.keys_beyond_type = seen.iter().map(|key| key.to_string()).collect();
            decide(write, &basis)
        },
    )
}

#[test]
fn a_duration_is_respelled_only_if_every_type_that_counts_says_so() {
    let cases: [(&[(&str, u32)], &str); 6] = [
        (&[("api/v1", DURATION)], "patch finalizers"),
        (&[("api/v1", STRING)], "forward edit"),
        (
            &[("api/v1", DURATION), ("api/v1beta1", STRING)],
            "patch finalizers",
        ),
        (&[("api/v1", STRING), ("api/v2", DURATION)], "forward edit"),
        (
            &[("api/v1", DURATION), ("own/widgets", STRING)],
            "forward edit",
        ),
        (
            &[("api/v1", DURATION), ("own/vault", STRING)],
            "forward edit",
        ),
    ];
    for (packages, wanted) in cases {
        let each = packages
            .iter()
            .map(|(package, form)| program(package, &[("interval", *form)]));
        let types = programs(&Vec::from_iter(each));
        let verdict = typed(
            types,
            &[],
            json!({"interval": "90s"}),
            r#"{"interval":"1m30s"}"#,
        );
        assert_eq!(outcome(&verdict), wanted, "{packages:?}");
    }
}

#[test]
fn an_empty_value_inside_a_type_with_its_own_encoder_is_sent() {
    let types = programs(&[program("api/v1", &[("selector", OWN_ENCODER)])]);
    let stored = json!({"selector": {"all": false, "key": "k"}});
    let verdict = typed(types, &[], stored, r#"{"selector":{"key":"k"}}"#);
    assert_eq!(outcome(&verdict), "forward empties");
}

#[test]
fn a_field_that_the_caller_was_seen_to_write_is_not_lacking() {
    let types = programs(&[program("api/v1", &[("image", STRING)])]);
    let stored = json!({"note": "n"});
    let echo = typed(types.clone(), &[], stored.clone(), r#"{"note":"n"}"#);
    assert_eq!(Vec::from_iter(echo.keys_beyond_type), ["note"]);

    for (seen, wanted) in [(&[][..], Cause::TypeLacks), (&["note"], Cause::Removed)] {
        let removal = typed(types.clone(), seen, stored.clone(), "{}");
        assert_eq!(removal.differences.last().unwrap().cause, wanted);
    }
}

#[test]
fn drop_untyped_leaves_an_empty_value_to_the_types_where_they_fit() {
    let stored = widget(json!({"tls": {}})).to_string();
    let metadata = &widget(json!({}))["metadata"];
    let sent = format!(
        "{{\"kind\":\"Widget\",\"apiVersion\":\"legacy.test/v1\",\"metadata\":{metadata},\"spec\":{{}}}}\n"
    );
    let fitting = programs(&[program("a/v1", &[("tls", OWN_ENCODER)])]);
    for (types, is_sent) in [(fitting, true), (Programs::default(), false)] {
        let texts = (stored.as_bytes(), sent.as_bytes());
        let verdict = with_write(
            WIDGET,
            Encoding::Json,
            texts,
            "empties: drop_untyped",
            |write, basis| {
                decide(
                    write,
                    &Basis {
                        types: types.clone(),
                        ..basis.clone()
                    },
                )
            },
        );
        assert_eq!(verdict.withheld().next().is_none(), is_sent);
    }
}

/// Differences with these causes, each at its offset in the sent text.
fn differences(causes: &[(usize, Cause)]) -> Vec<Difference> {
    let mut differences = Vec::new();
    for &(at, cause) in causes {
        let mut difference = Difference::new(Default::default(), cause);
        difference.sent = Some(at..at + 1);
        differences.push(difference);
    }
    differences
}

#[test]
fn an_edit_that_only_the_second_type_finds_counts_and_its_noise_does_not() {
    let ours = differences(&[(0, Cause::Changed)]);
    let theirs = differences(&[(0, Cause::Changed), (1, Cause::Added), (2, Cause::TypeAdds)]);
    let agreed = agree(ours, theirs);
    assert_eq!(
        Vec::from_iter(agreed.iter().map(|difference| difference.cause)),
        [Cause::Changed, Cause::Added]
    );
}

#[test]
fn an_element_that_has_lost_a_known_field_inherits_no_unknown_one() {
    let mut types = program("v1", &[("steps", 6)]);
    let fields =
        ["name", "version"].map(|name| json!({"name": name, "form": STRING, "omit": "empty"}));
    types["forms"]
        .as_array_mut()
        .unwrap()
        .extend([json!({"struct": fields}), json!({"list": 5})]);
    types["forms"][3]["struct"][0]["omit"] = json!("empty");
    for (sent, inherits) in [
        (r#"{"name":"a","version":"2"}"#, true),
        (r#"{"name":"a"}"#, false),
    ] {
        let stored = json!({"steps": [{"name": "a", "version": "1", "weight": 3}]});
        let verdict = typed(
            programs(&[types.clone()]),
            &[],
            stored,
            &format!(r#"{{"steps":[{sent}]}}"#),
        );
        assert_eq!(verdict.withheld().count(), usize::from(inherits), "{sent}");
    }
}
