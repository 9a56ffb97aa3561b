//! What a Go struct leaves out and adds by itself, told from what its program means.

use super::*;
use crate::kube::go_types::{Programs, saved};
use crate::rules::decision::merge::Merge;
use crate::rules::decision::ownership::Owned;
use crate::rules::decision::{Cause, Typing};

const PROGRAM: &str = "
name: manager
go: go1.24
kinds: [{name: Widget, package: api/v1, form: 0}]
forms:
  - struct: # 0: the object
      - {name: kind, form: 1, omit: empty}
      - {name: apiVersion, form: 1, omit: empty}
      - {name: metadata, form: 2, omit: never}
      - {name: spec, form: 3, omit: never}
  - {scalar: string} # 1
  - {opaque: unknown} # 2
  - struct: # 3: its spec
      - {name: image, form: 1, omit: empty}
      - {name: retries, form: 4, omit: empty}
      - {name: replicas, form: 5, omit: nil}
      - {name: prune, form: 13, omit: empty}
      - {name: args, form: 6, omit: empty}
      - {name: packages, form: 9, omit: empty}
      - {name: steps, form: 11, omit: empty}
      - {name: template, form: 14, omit: nil}
      - {name: pool, form: 20, omit: nil}
  - {scalar: integer} # 4
  - {pointer: 4} # 5
  - {list: 1} # 6
  - struct: [{name: secret, form: 1, omit: empty}] # 7
  - struct: [{name: version, form: 1, omit: never}, {name: tls, form: 7, omit: never}] # 8
  - {map: 8} # 9
  - struct: [{name: name, form: 1, omit: empty}, {name: weight, form: 4, omit: empty}, {name: tls, form: 12, omit: nil}] # 10
  - {list: 10} # 11
  - {pointer: 7} # 12
  - {scalar: bool} # 13
  - {pointer: 15} # 14
  - struct: [{name: amount, form: 16, omit: unknown}, {name: wait, form: 17, omit: unknown}, {name: at, form: 18, omit: unknown}] # 15
  - {opaque: quantity} # 16
  - {opaque: duration} # 17
  - {opaque: time} # 18
  - struct: [{name: extra, form: 4, omit: never}] # 19
  - {pointer: 19} # 20
";

fn programs(program: &Value) -> Programs {
    let file = json!({"format": "putpatch-types", "version": 1, "programs": [program]});
    saved::read(file.to_string().as_bytes())
        .unwrap()
        .into_iter()
        .map(Arc::new)
        .collect()
}

/// An object with this text as its `part`, as the program's encoder frames it.
fn encoded(stored: &Value, part: &str, text: &str) -> String {
    let start = r#""kind":"Widget","apiVersion":"legacy.test/v1""#;
    let metadata = &stored["metadata"];
    format!("{{{start},\"metadata\":{metadata},\"{part}\":{text}}}\n")
}

/// Decides a write whose spec is this text.
fn written(program: &Value, stored: &Value, spec: &str, (query, rule): (&str, &str)) -> Verdict {
    let sent = encoded(stored, "spec", spec);
    let stored = stored.to_string();
    with_write(
        &format!("{WIDGET}?{query}"),
        Encoding::Json,
        (stored.as_bytes(), sent.as_bytes()),
        rule,
        |write, basis| {
            let mut basis = basis.clone();
            if !program.is_null() {
                basis.types = programs(program);
            }
            decide(write, &basis)
        },
    )
}

/// Each line is `stored spec | sent spec | rule | causes | outcome`.
const TABLE: &str = r#"
{retries: 0}                        | {}                                               | | type_omits | patch noop
{retries: 1}                        | {}                                               | | removed | forward edit
{replicas: 0}                       | {}                                               | | removed | forward edit
{replicas: 0}                       | {}                                               | empties: drop | empty_vanishes | patch noop
{}                                  | {"replicas":0}                                   | | added | forward edit
{args: []}                          | {}                                               | | type_omits | patch noop
{note: newer}                       | {}                                               | | type_lacks | patch noop
{note: newer}                       | {"image":"b"}                                    | | added type_lacks | repair edit
{packages: {a: {}}}                 | {"packages":{"a":{"version":"","tls":{}}}}       | | type_adds type_adds | patch noop
{packages: {a: {version: null}}}    | {"packages":{"a":{"version":"","tls":{}}}}       | | type_adds type_adds | patch noop
{packages: {a: {version: null}}}    | {"packages":{"a":{"version":"1","tls":{}}}}      | | type_adds changed | repair edit
{packages: {a: {version: b}}}       | {"packages":{"a":{"version":"","tls":{}}}}       | | type_adds changed | repair edit
{packages: {a: {version: b}}}       | {"packages":{"a":{"version":"b","tls":{"secret":"s"}}}} | | added | forward edit
{packages: {a: {version: b}}}       | {"packages":{"a":{"version":"b","tls":{"secret":"s"}}}} | ignore: [/spec/packages/*/tls/secret] | rule type_adds | patch noop
{packages: {a: null}}               | {"packages":{"a":{"version":"","tls":{}}}}       | | type_adds | patch noop
{packages: {}}                      | {"packages":{"a":{"version":"","tls":{}}}}       | | added | forward edit
{steps: [{name: a}]}                | {"steps":[{"name":"a","tls":{}}]}                | | added | forward edit
{steps: [{weight: 0}, {weight: 1}]} | {"steps":[{},{"weight":1}]}                      | | type_omits | patch noop
{args: [a]}                         | {"args":["a",""]}                                | | added | forward edit
{args: [null]}                      | {"args":[""]}                                    | | type_adds | patch noop
{args: [a, b]}                      | {"args":["b","a"]}                               | | changed changed | forward edit
{steps: [{weight: 1}, {weight: 2, version: x}]} | {"steps":[{"weight":2}]}             | | type_lacks removed | repair edit
{steps: [{version: x}, {version: y}]} | {"steps":[{},{},{"weight":1}]}                 | | type_lacks type_lacks added | repair edit
{steps: [{version: x}, {version: x}]} | {"steps":[{}]}                                 | | type_lacks removed | repair edit
{steps: [{version: x}, {version: y}]} | {"steps":[{}]}                                 | | type_lacks removed | forward edit
{template: {amount: 4000m}}         | {"template":{"amount":"4"}}                      | | quantity | patch noop
{template: {amount: 4000m}}         | {"template":{"amount":"5"}}                      | | changed | forward edit
{template: {wait: 90s}}             | {"template":{"wait":"1m30s"}}                    | | duration | patch noop
{template: {wait: 90s}}             | {"template":{"wait":"2m0s"}}                     | | changed | forward edit
{template: {at: '2026-01-01T01:00:00+01:00'}} | {"template":{"at":"2026-01-01T00:00:00Z"}} | | time | patch noop
{template: {at: '2026-01-01T01:00:00Z'}}      | {"template":{"at":"2026-01-01T00:00:00Z"}} | | changed | forward edit
"#;

#[test]
fn a_type_explains_its_own_habits_and_nothing_else() {
    let program = yaml(PROGRAM).remove(0);
    for line in TABLE.trim().lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let verdict = written(
            &program,
            &widget(yaml(cells[0]).remove(0)),
            cells[1],
            ("", cells[2]),
        );
        assert_eq!(verdict.typing, Typing::Fitted, "{line}");
        assert_eq!(
            (causes(&verdict).as_str(), outcome(&verdict).as_str()),
            (cells[3], cells[4]),
            "{line}"
        );
    }
}

#[test]
fn a_zero_that_the_schema_lacks_is_pruned_unless_validation_is_strict() {
    let program = yaml(PROGRAM).remove(0);
    let stored = widget(json!({"pool": {}}));
    let lax = written(&program, &stored, r#"{"pool":{"extra":0}}"#, ("", ""));
    assert_eq!(
        (causes(&lax).as_str(), lax.withheld().count()),
        ("type_adds", 0)
    );
    let strict = written(
        &program,
        &stored,
        r#"{"pool":{"extra":0}}"#,
        ("fieldValidation=Strict", ""),
    );
    assert_eq!(causes(&strict), "undeclared");
}

#[test]
fn a_struct_that_is_always_written_is_sent_for_the_defaults_beneath_it() {
    let mut program = yaml(PROGRAM).remove(0);
    program["forms"][3]["struct"] = json!([{"name": "scaling", "form": 7, "omit": "never"}]);
    let verdict = written(&program, &widget(json!({})), r#"{"scaling":{}}"#, ("", ""));
    assert_eq!(
        (causes(&verdict).as_str(), outcome(&verdict).as_str()),
        ("fills_defaults", "forward defaults")
    );
    assert_eq!(verdict.blocking().count(), 0);
}

/// Each line is `the spec's one field | stored spec | sent spec | causes`. Form 21 is a struct whose
/// `secret` has an encoder of its own.
const ODD_FIELDS: &str = r#"
{name: interval, form: 17, omit: unknown}            | {interval: ''} | {"interval":null}      | removed
{name: retries, form: 4, omit: never}                | {}             | {"retries":0}          | type_adds
{name: retries, form: 4, omit: never, pointers: [1]} | {}             | {"retries":0}          | added
{name: tls, form: 7, omit: unknown}                  | {}             | {"tls":{}}             | added
{name: tls, form: 21, omit: never}                   | {}             | {"tls":{"secret":""}}  | empty_appears empty_appears
"#;

#[test]
fn a_zero_is_the_types_only_if_it_would_always_write_it() {
    let mut program = yaml(PROGRAM).remove(0);
    let opaque = json!({"struct": [{"name": "secret", "form": 2, "omit": "never"}]});
    program["forms"].as_array_mut().unwrap().push(opaque);
    for line in ODD_FIELDS.trim().lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        program["forms"][3]["struct"] = json!(yaml(cells[0]));
        let verdict = written(
            &program,
            &widget(yaml(cells[1]).remove(0)),
            cells[2],
            ("", ""),
        );
        assert_eq!(
            (verdict.typing, &*causes(&verdict)),
            (Typing::Fitted, cells[3]),
            "{line}"
        );
    }
}

#[test]
fn a_json_key_that_looks_like_a_field_number_has_its_own_owner() {
    let program = yaml(PROGRAM).remove(0);
    let entry = json!({"manager": "me", "apiVersion": "legacy.test/v1", "fieldsV1": {"f:spec": {"f:note": {}}}});
    let stored = edited(
        &widget(json!({"#9": 1})),
        json!({"/metadata/managedFields": [entry]}),
    );
    assert_eq!(
        causes(&written(&program, &stored, "{}", ("", ""))),
        "type_lacks"
    );
}

#[test]
fn what_the_caller_wrote_itself_is_not_left_out_by_its_type() {
    let program = yaml(PROGRAM).remove(0);
    for (manager, wanted) in [("me", "withdrawn"), ("gitops", "type_omits")] {
        let entry = json!({"manager": manager, "apiVersion": "legacy.test/v1", "fieldsV1": {"f:spec": {"f:retries": {}}}});
        let stored = edited(
            &widget(json!({"retries": 0})),
            json!({"/metadata/managedFields": [entry]}),
        );
        assert_eq!(causes(&written(&program, &stored, "{}", ("", ""))), wanted);
    }
}

#[test]
fn a_verdict_says_what_part_types_had_and_whether_they_would_help() {
    let program = yaml(PROGRAM).remove(0);
    let stored = widget(json!({"note": "newer"}));
    let cases = [
        (&program, "{}", "", Typing::Fitted, false),
        (&program, r#"{"paused":true}"#, "", Typing::Unfitted, false),
        (&program, "{}", "types: ignore", Typing::Ignored, false),
        (&Value::Null, "{}", "", Typing::None, true),
        (
            &Value::Null,
            r#"{"note":"newer","retries":0}"#,
            "",
            Typing::None,
            true,
        ),
        (
            &Value::Null,
            r#"{"note":"newer","retries":1}"#,
            "",
            Typing::None,
            false,
        ),
        (&Value::Null, r#"{"note":"other"}"#, "", Typing::None, false),
    ];
    for (program, spec, rule, typing, wants_types) in cases {
        let verdict = written(program, &stored, spec, ("", rule));
        assert_eq!(
            (verdict.typing, verdict.wants_types),
            (typing, wants_types),
            "{spec} {rule}"
        );
    }
    // A map has its keys sorted, so no Go struct wrote this.
    assert!(!judge(&stored, &widget(json!({})), "").wants_types);
}

#[test]
fn only_a_cause_that_is_the_types_names_it() {
    assert_eq!(
        Cause::TypeLacks.explain(Some("v1.W")),
        "the Go type v1.W lacks this field"
    );
    assert_eq!(
        Cause::TypeLacks.explain(None),
        "the Go type lacks this field"
    );
    assert_eq!(Cause::Removed.explain(Some("v1.W")), "removed");
}

#[test]
fn the_key_of_a_map_is_no_field_that_the_type_lacks() {
    let types = programs(&yaml(PROGRAM).remove(0));
    let root = types.kinds("Widget").next().unwrap().root;
    for (field, is_lacking) in [("f:version", false), ("f:weight", true)] {
        let fields = json!({"f:spec": {"f:packages": {"f:a": {field: {}}}}});
        let stored =
            json!({"metadata": {"managedFields": [{"manager": "me", "fieldsV1": fields}]}});
        let text = stored.to_string();
        let document = Document::parse(text.as_bytes()).unwrap();
        let owned = Owned::by("me", document.root(), "");
        assert_eq!(owned.exceeds(root), is_lacking, "{field}");
    }
}

/// The schema may require those zeros, and a status write that is not stale would store them.
#[test]
fn a_merged_status_keeps_the_zeros_that_its_type_adds() {
    let mut program = yaml(PROGRAM).remove(0);
    program["forms"][0]["struct"][3] = json!({"name": "status", "form": 19, "omit": "never"});
    program["forms"][19]["struct"] = json!([
        {"name": "phase", "form": 1, "omit": "never"},
        {"name": "observedGeneration", "form": 4, "omit": "never"},
    ]);
    let read = edited(
        &widget(Value::Null),
        json!({"/spec": "DROP", "/status/phase": "a"}),
    );
    let later = edited(&read, json!({"/metadata/resourceVersion": "9"}));
    let status = r#"{"phase":"b","observedGeneration":0}"#;
    let sent = encoded(&read, "status", status);

    let merged = with_write(
        &format!("{WIDGET}/status"),
        Encoding::Json,
        (read.to_string().as_bytes(), sent.as_bytes()),
        "rebase: merge",
        |write, basis| {
            let basis = &Basis {
                types: programs(&program),
                ..basis.clone()
            };
            let verdict = &decide(write, basis);
            assert_eq!(causes(verdict), "type_adds changed");
            Merge {
                write,
                basis,
                verdict,
            }
            .onto(later.to_string().as_bytes())
        },
    );
    let Some(Decision::Repair(body)) = merged else {
        panic!("a status is PUT")
    };
    let merged: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!(
        merged["status"],
        json!({"phase": "b", "observedGeneration": 0})
    );
}

#[test]
fn a_key_is_shown_where_the_type_says_that_it_is_a_field() {
    let program = yaml(PROGRAM).remove(0);
    let stored = widget(json!({"template": {"amount": "1"}}));
    let verdict = written(
        &program,
        &stored,
        r#"{"template":{"amount":"2"}}"#,
        ("", ""),
    );
    assert_eq!(verdict.differences[0].path.masked, "/spec/template/amount");
}
