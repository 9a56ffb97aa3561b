use super::*;

/// Each line is `stored spec | sent spec | rule | the causes of the differences | outcome [|
/// repaired spec]`, in YAML. A `+` before the sent spec adds a finalizer too.
pub(super) fn check(table: &str) {
    check_with(table, |stored| stored);
}

fn check_with(table: &str, prepare: impl Fn(Value) -> Value) {
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let spec = |cell: &str| yaml(&format!("{{{}}}", cell.trim_start_matches('+'))).remove(0);
        let stored = prepare(widget(spec(cells[0])));
        let mut sent = edited(&stored, json!({"/spec": spec(cells[1])}));
        if cells[1].starts_with('+') {
            sent = with_finalizers(&sent, &[MINE]);
        }
        let verdict = judge(&stored, &sent, cells[2]);
        let causes: Vec<_> = verdict
            .differences
            .iter()
            .map(|found| found.cause.into_str())
            .filter(|cause| *cause != "finalizers")
            .collect();
        assert_eq!(
            (causes.join(" ").as_str(), outcome(&verdict).as_str()),
            (cells[3], cells[4]),
            "{line}"
        );
        assert_eq!(
            repaired(&verdict),
            cells
                .get(5)
                .map(|cell| edited(&sent, json!({"/spec": spec(cell)}))),
            "{line}"
        );
    }
}

/// For texts that a `Value` would respell.
fn judge_texts(stored: &str, sent: &str) -> Verdict {
    verdict(
        WIDGET,
        Encoding::Json,
        stored.as_bytes(),
        sent.as_bytes(),
        "",
    )
}

#[test]
fn a_spelling_that_no_serializer_is_known_to_make_is_meant() {
    check(
        "
        cpuLimit: 1Gi  | +cpuLimit: 1024Mi | | changed  | forward edit
        cpuLimit: '4'  | +cpuLimit: 4000m  | | changed  | forward edit
        cpuLimit: '4'  | +cpuLimit: 4      | | changed  | forward edit
        timeout: 90s   | timeout: 1m30s    | | changed  | forward edit
        timeout: 90s   | +timeout: 1m30s   | | duration | patch finalizers
        ",
    );
}

#[test]
fn respellings_are_noise() {
    check(
        "
        image: a                                       | image: a                                  | |          | patch noop
        cpuLimit: 4000m                                | +cpuLimit: '4'                            | | quantity | patch finalizers
        resources: {limits: {cpu: 1}}                  | resources: {limits: {cpu: '1'}}           | | quantity | patch noop
        cpuLimit: '0.0000000001'                       | cpuLimit: 1n                              | | quantity | patch noop
        steps: [{cpu: '0.5'}]                          | steps: [{cpu: 500m}]                      | | quantity | patch noop
        template: {a: [{resources: {requests: {x: 0.5}}}]} | template: {a: [{resources: {requests: {x: 500m}}}]} | | quantity | patch noop
        interval: 90s                                  | interval: 1m30s                           | | duration | patch noop
        since: '2026-01-01T02:00:00+02:00'             | since: '2026-01-01T00:00:00.000Z'         | | time     | patch noop
        ratio: 2                                       | ratio: 2.0                                | | number   | patch noop
        ",
    );
}

#[test]
fn lookalikes_are_edits() {
    check(
        "
        memoryLimit: 1G                    | +memoryLimit: 1Gi                   | | changed | forward edit
        memoryLimit: 8Ei                   | memoryLimit: 8192Pi                 | | changed | forward edit
        cpuLimit: 500m                     | cpuLimit: 0.5                       | | changed | forward edit
        image: '1.10'                      | image: '1.1'                        | | changed | forward edit
        port: 80                           | port: '80'                          | | changed | forward edit
        template: {limits: {cpu: 1000m}}   | template: {limits: {cpu: '1'}}      | | changed | forward edit
        env: {WAIT: 1h}                    | env: {WAIT: 1h0m0s}                 | | changed | forward edit
        waits: [1h]                        | waits: [1h0m0s]                     | | changed | forward edit
        template: {wait: 1h}               | template: {wait: 1h0m0s}            | | changed | forward edit
        interval: 1m30s                    | interval: 90s                       | | changed | forward edit
        since: '2026-01-01T00:00:00.5Z'    | since: '2026-01-01T00:00:00Z'       | | changed | forward edit
        image: '2026-01-01T00:00:00+00:00' | image: '2026-01-01T00:00:00Z'       | | changed | forward edit
        replicas: 9007199254740993         | replicas: 9007199254740992          | | changed | forward edit
        replicas: 9007199254740993         | replicas: 9007199254740992.0        | | changed | forward edit
        args: [a, b]                       | args: [b, a]                        | | changed changed | forward edit
        tiers: [{name: a}, {name: b}]      | tiers: [{name: b}, {name: a}]       | | reordered | forward edit
        ",
    );
}

#[test]
fn defaults_and_nulls_follow_the_server() {
    check(
        "
        prune: true                | | | default | patch noop
        prune: true                | prune: null        | | default | patch noop
        backoff: {limit: 3}        |                    | | default | patch noop
        backoff: {limit: 3}        | backoff: {}        | | default | patch noop
        backoff: {limit: 4}        | +                  | | removed | forward edit
        retryOn: [{code: 500}]     |                    | | default | patch noop
        retryOn: [{code: 400}]     | +                  | | removed | forward edit
        retryOn: [{code: 500}, {code: 500}] | +         | | removed | forward edit
        serial: true               | +                  | | removed | forward edit
                                   | args: null         | | null    | patch noop
        env: {}                    | env: {A: null}     | | null    | patch noop
        sizes: {}                  | +sizes: {a: null}  | | added   | forward edit
        image: a                   | +image: null       | | removed | forward edit
        note: a                    | +note: null        | | changed | forward edit
        template: {}               | +template: {a: null} | | added | forward edit
        args: [a]                  | +args: [a, null]   | | added   | forward edit
        ",
    );
}

#[test]
fn empty_values_depend_on_the_setting() {
    check(
        "
                         | +tls: {secret: ''}, args: [], note: null | | empty_appears empty_appears empty_appears | forward empties
        paused: false, replicas: 0, tls: {} | + | | empty_vanishes empty_vanishes empty_vanishes | forward empties
        prune: false     | +                      |                | empty_vanishes | forward empties
        args: []         | +args: null            |                | empty_vanishes | forward empties
        template: {}     | +template: {metadata: {creationTimestamp: null}} | | empty_appears | forward empties
        template: {}     | +template: {metadata: {}} | | empty_appears | forward empties
        template: {a: {spec: 1}} | +template: {a: {spec: 1, metadata: {}}} | | empty_appears | forward empties
        template: {a: {b: 1}}    | +template: {a: {b: 1, metadata: {}}}    | | added         | forward edit
                         | tls: {}                |                | empty_appears  | forward empties
                         | +tls: {}               | empties: keep  | empty_appears  | forward empties
                         | tls: {}                | empties: drop  | empty_appears  | patch noop
                         | +tls: {}               | empties: drop_untyped | empty_appears | patch finalizers
                         | +tls: {}, image: b     |                | added empty_appears | forward edit
        cpuLimit: 1      | tls: {}, cpuLimit: '1' |                | quantity empty_appears | repair empties | tls: {}, cpuLimit: 1
        paused: false    | tls: {}, image: b      | empties: drop  | added empty_vanishes empty_appears | repair edit | paused: false, image: b
        ",
    );
}

#[test]
fn an_empty_struct_is_sent_if_the_server_fills_in_a_value_beneath_it() {
    check(
        "
        cpuLimit: 1 | +cpuLimit: '1', scaling: {}, login: {} | empties: drop | quantity empty_appears fills_defaults | repair defaults | cpuLimit: 1, scaling: {}
        cpuLimit: 1 | cpuLimit: '1', scaling: {} | edits: forward | quantity fills_defaults | repair defaults | cpuLimit: 1, scaling: {}
                    | +scaling: {workers: null}  |                | fills_defaults | forward defaults
                    | +pool: {}                  | empties: drop  | fills_defaults | forward defaults
                    | +login: {}                 |                | empty_appears  | forward empties
                    | +profile: {name: ''}       |                | empty_appears  | forward empties
                    | +scaling: {}               | ignore: [/spec/scaling/workers] | empty_appears | forward empties
        ",
    );
}

#[test]
fn only_some_protected_values_read_differently() {
    let stored = widget(
        json!({"args": [], "cpuLimit": "4000m", "paused": false, "prune": false, "image": "a"}),
    );
    let spec = json!({"cpuLimit": "4", "tls": {}, "login": {}, "image": "b"});
    let sent = edited(&with_finalizers(&stored, &[MINE]), json!({"/spec": spec}));
    let verdict = judge(&stored, &sent, "ignore: [/spec/image], empties: drop");
    let changed = verdict.withheld().filter(|found| found.changes_reading);
    assert_eq!(
        Vec::from_iter(changed.map(|found| found.path.pointer.as_str())),
        ["/spec/args", "/spec/image", "/spec/login", "/spec/prune"]
    );
}

#[test]
fn only_declared_properties_can_be_empty() {
    check(
        "
                             | +replicas: 0        | empties: drop | added      | forward edit
                             | +paused: false      | empties: drop | added      | forward edit
                             | +env: {A: ''}       | empties: drop | added      | forward edit
                             | +replicas: ''       | empties: drop | added      | forward edit
                             | +bogus: {}          | empties: drop | undeclared | forward edit
                             | +tls: {bogus: ''}   | empties: drop | added      | forward edit
        env: {A: '', B: b}   | +env: {B: b}        | empties: drop | removed    | forward edit
        packages: {}         | +packages: {p: {}}  | empties: drop | added      | forward edit
        steps: [{}]          | +steps: [{}, {}]    | empties: drop | added      | forward edit
        template: {a: 0}     | +template: {}       | empties: drop | removed    | forward edit
        tls: {secret: ''}    | +                   | empties: drop | removed    | forward edit
        cpuLimit: 0          | +                   | empties: drop | removed    | forward edit
        port: 0              | +                   | empties: drop | removed    | forward edit
        ",
    );
}

#[test]
fn a_zero_that_the_caller_wrote_is_left_out_on_purpose() {
    let owning = |manager: &'static str, version: &'static str| {
        let fields = json!({"f:spec": {
            "f:replicas": {}, "f:steps": {}, "f:selector": {}, "f:tls": {},
            "f:tiers": {r#"k:{"name":"a"}"#: {"f:weight": {}}},
            "f:ports": {r#"k:{"protocol":"TCP","port":80}"#: {"f:open": {}}},
        }});
        move |stored: Value| {
            edited(
                &stored,
                json!({"/metadata/managedFields": [{"manager": manager, "apiVersion": version, "fieldsV1": fields}]}),
            )
        }
    };
    let table = "
        replicas: 0                         | +                           | | withdrawn      | forward edit
        steps: [{weight: 0}]                | +steps: [{}]                | | withdrawn      | forward edit
        selector: {all: false, key: k}      | +selector: {key: k}         | | withdrawn      | forward edit
        tiers: [{name: a, weight: 0}]       | +tiers: [{name: a}]         | | withdrawn      | forward edit
        ports: [{port: 80, protocol: TCP, open: false}] | +ports: [{port: 80, protocol: TCP}] | | withdrawn | forward edit
        tiers: [{name: b, weight: 0}]       | +tiers: [{name: b}]         | | empty_vanishes | forward empties
        tls: {secret: ''}                   | +tls: {}                    | | empty_vanishes | forward empties
        paused: false                       | +                           | | empty_vanishes | forward empties
        ";
    check_with(table, owning("me", "legacy.test/v1"));
    check_with(
        "replicas: 0 | + | | empty_vanishes | forward empties",
        owning("gitops", "legacy.test/v1"),
    );
    check_with(
        "paused: false | + | | withdrawn | forward edit",
        owning("me", "legacy.test/v0"),
    );
}

#[test]
fn repair_restores_only_what_it_can_place() {
    check(
        "
        cpuLimit: 1          | cpuLimit: '1', image: b | | quantity added | repair edit | cpuLimit: 1, image: b
        cpuLimit: 1          | cpuLimit: '1', image: b | edits: forward | quantity added | forward edit
        ratio: 2, prune: true | ratio: 2.0, image: b   | | added default number | forward edit
        tiers: [{name: a, cpu: 1}] | tiers: [{name: b, cpu: '1'}, {name: a, cpu: '1'}] | | added quantity | repair edit | tiers: [{name: b, cpu: '1'}, {name: a, cpu: 1}]
        steps: [{name: a, weight: 0}] | steps: [{name: b}, {name: a}] | empties: drop | added empty_vanishes | repair edit | steps: [{name: b}, {name: a, weight: 0}]
        steps: [{cpu: 1, weight: 0}] | steps: [{cpu: '1'}, {}] | empties: drop | quantity empty_vanishes added | repair edit | steps: [{cpu: 1}, {}]
        steps: [{version: a}, {version: b}] | steps: [{version: b}] | ignore: [/spec/steps/*/version] | removed | forward edit
        ",
    );
}

#[test]
fn ignore_rules_cover_what_they_name_and_no_more() {
    check(
        "
        packages: {p: {}}     | +packages: {p: {name: p}}        | ignore: [/spec/packages/*/name] | rule | patch finalizers
        packages: {p: {}}     | packages: {p: {}, q: {name: q}}  | ignore: [/spec/packages/*/name] | added | forward edit
        packages: {p: {name: p}} | packages: {}                  | ignore: [/spec/packages/*/name] | removed | forward edit
        tls: {secret: a}      | +                                | ignore: [/spec/tls/secret] | removed | forward edit
                              | +tls: {secret: a}                | ignore: [/spec/tls/secret] | rule empty_appears | repair empties | tls: {}
        tls: {secret: a}      | image: b                         | ignore: [/spec/tls]        | added rule | repair edit | image: b, tls: {secret: a}
        tls: {secret: a}      | image: b, tls: null              | ignore: [/spec/tls]        | added rule | repair edit | image: b, tls: {secret: a}
        env: {a/b: x, C: z}   |                                  | ignore: [/spec/env/a~1b]   | removed rule | repair edit | env: {a/b: x}
        env: {a/b: x, C: z}   | env: null                        | ignore: [/spec/env/a~1b]   | removed rule | repair edit | env: {a/b: x}
        args: [a]             | args: [b, c]                     | ignore: [/spec/args/*]     | rule | patch noop
        args: [a]             | args: [a, c]                     | ignore: [/spec/args/1]     | added | forward edit
        args: [a, b]          | args: [a, c]                     | ignore: [/spec/args/1]     | rule | patch noop
        steps: [{name: a}]    | steps: [{name: b}]               | ignore: [/spec/steps/*/name] | rule | patch noop
        image: a              | image: b                         | ignore: [/spec/image/*]    | changed | forward edit
        args: [a, b]          | args: [b, a]                     | ignore: [/spec/packages/*/name] | changed changed | forward edit
                              | +scaling: {}                     | ignore: [/spec/tls/secret] | fills_defaults | forward defaults
        template: {labels: {a: x}} | template: {}                | ignore: [/spec/template/labels/a] | removed | forward edit
        image: a              | +image: b                        | ignoreWithFinalizers: [/spec/image] | rule | patch finalizers
        image: a              | image: b                         | ignoreWithFinalizers: [/spec/image] | changed | forward edit
        ",
    );
}

#[test]
fn a_rule_holds_where_edits_are_forwarded() {
    check(
        "
        image: a, cpuLimit: 1 | image: b, cpuLimit: '1', ratio: 2 | ignore: [/spec/image], edits: forward | quantity rule added | repair edit | image: a, cpuLimit: '1', ratio: 2
        image: a              | image: a, ratio: 2                | ignore: [/spec/image], edits: forward | added | forward edit
        ",
    );
}

#[test]
fn a_rule_holds_in_a_list_without_keys_as_far_as_its_elements_can_be_recognised() {
    let rows = [
        "steps: [{weight: 1}, {cpu: 1}] | steps: [{weight: 9}, {cpu: 3}] | RULE | rule changed | repair edit | steps: [{weight: 1}, {cpu: 3}]",
        "steps: [{weight: 1, cpu: 1}] | steps: [{weight: 9, cpu: 3}] | RULE | changed rule | repair edit | steps: [{weight: 1, cpu: 3}]",
        "steps: [{weight: 1, cpu: 1}] | steps: [{cpu: 3}] | RULE | changed rule | repair edit | steps: [{weight: 1, cpu: 3}]",
        "steps: [{weight: 1, cpu: 1000m}] | steps: [{cpu: 3}, {weight: 9, cpu: '1'}] | RULE | added quantity rule | repair edit | steps: [{cpu: 3}, {weight: 1, cpu: 1000m}]",
        "steps: [{weight: 1}, {weight: 2}] | steps: [{weight: 2}, {weight: 1}] | RULE | rule rule | patch noop",
        "steps: [{weight: 1, cpu: 1}, {weight: 2, cpu: 2}] | steps: [{weight: 2, cpu: 2}, {weight: 1, cpu: 1}] | RULE | reordered | forward edit",
        // Either sent element could have come from the stored one.
        "steps: [{weight: 1, cpu: 1}] | steps: [{weight: 9, cpu: 2}, {cpu: 3}] | RULE | changed rule added | forward edit",
    ];
    check(
        &rows
            .join("\n")
            .replace("RULE", "ignore: [/spec/steps/*/weight]"),
    );
}

#[test]
fn metadata_and_status_follow_the_server() {
    let entry =
        json!({"manager": "gitops", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:spec": {}}});
    let stored = edited(
        &widget(json!({})),
        json!({"/metadata/managedFields": [entry], "/metadata/deletionTimestamp": "2026-01-01T00:00:00Z", "/metadata/finalizers": [MINE, THEIRS]}),
    );
    let cases = [
        (
            json!({"/status": {"phase": "x"}, "/metadata/generation": 9, "/metadata/selfLink": "/x", "/metadata/creationTimestamp": null}),
            "patch noop",
        ),
        (
            json!({"/metadata/uid": "DROP", "/metadata/namespace": "DROP", "/metadata/deletionTimestamp": "DROP"}),
            "patch noop",
        ),
        (
            json!({"/metadata/labels": {}, "/metadata/annotations": null, "/metadata/ownerReferences": []}),
            "patch noop",
        ),
        (
            json!({"/metadata/deletionTimestamp": "2026-01-01T00:00:00+00:00", "/metadata/managedFields/0/time": "2026-01-01T00:00:00.000Z"}),
            "patch noop",
        ),
        (json!({"/metadata/managedFields": []}), "patch noop"),
        (
            json!({"/metadata/finalizers": [THEIRS, MINE]}),
            "patch finalizers",
        ),
        (json!({"/metadata/managedFields": [{}]}), "forward edit"),
        (
            json!({"/metadata/managedFields/0/manager": "x"}),
            "forward edit",
        ),
        (
            json!({"/metadata/deletionTimestamp": "2027-01-01T00:00:00Z"}),
            "forward edit",
        ),
        (json!({"/metadata/labels": {"a": ""}}), "forward edit"),
        (json!({"/metadata/labels": {"a": null}}), "forward edit"),
        (json!({"/metadata/generation": "x"}), "forward edit"),
        (json!({"/metadata/finalizers": [1]}), "forward malformed"),
        (json!({"/metadata/name": "x"}), "forward mismatch"),
        (json!({"/metadata/namespace": "x"}), "forward mismatch"),
        (json!({"/metadata/uid": "x"}), "forward mismatch"),
        (json!({"/kind": "Gadget"}), "forward mismatch"),
        (json!({"/kind": "DROP"}), "forward mismatch"),
        (json!({"/apiVersion": "legacy.test/v2"}), "forward mismatch"),
        (json!({"/metadata/resourceVersion": "6"}), "forward stale"),
        (
            json!({"/metadata/resourceVersion": "DROP"}),
            "forward no_version",
        ),
        (
            json!({"/metadata/annotations/control-plane.alpha.kubernetes.io~1leader": "x"}),
            "forward exempt",
        ),
    ];
    for (changes, wanted) in cases {
        assert_eq!(
            outcome(&judge(&stored, &edited(&stored, changes.clone()), "")),
            wanted,
            "{changes}"
        );
    }
}

#[test]
fn strict_validation_is_not_hidden_by_a_patch() {
    let stored = widget(json!({"claim": {"metadata": {}}}));
    let cases = [
        (json!({"/status/bogus": 1}), "forward edit"),
        (json!({"/status/phase": "a"}), "patch finalizers"),
        (
            json!({"/spec/claim/metadata/creationTimestamp": null}),
            "forward edit",
        ),
    ];
    for (changes, when_strict) in cases {
        let sent = edited(&with_finalizers(&stored, &[MINE]), changes.clone());
        let found = ["", "?fieldValidation=Strict"].map(|query| {
            outcome(&judge_at(
                &format!("{WIDGET}{query}"),
                &stored,
                &sent,
                "empties: drop",
            ))
        });
        assert_eq!(found, ["patch finalizers", when_strict], "{changes}");
    }
}

#[test]
fn only_a_default_that_nothing_else_explains_is_relied_on() {
    let cases = [
        (json!({"prune": true}), json!({}), "", true),
        (
            json!({"prune": true}),
            json!({}),
            "ignore: [/spec/prune]",
            false,
        ),
        (
            json!({"login": {"name": ""}}),
            json!({"login": {}}),
            "",
            false,
        ),
    ];
    for (stored, sent, rule, wanted) in cases {
        let verdict = judge(&widget(stored.clone()), &widget(sent), rule);
        assert_eq!(outcome(&verdict), "patch noop");
        assert_eq!(verdict.rests_on_default(), wanted, "{stored} {rule}");
    }
}

#[test]
fn two_floats_are_one_number_only_if_the_server_reads_them_so() {
    for (stored, sent, wanted) in [("1.5", "1.50", "number"), ("1.5", "2.5", "changed")] {
        let object = widget(json!({"ratio": "HOLE"})).to_string();
        let [old, new] = [stored, sent].map(|number| object.replace("\"HOLE\"", number));
        let decided = judge_texts(&old, &new);
        assert_eq!(causes(&decided), wanted, "{stored} {sent}");
    }
}

#[test]
fn a_repair_finds_its_values_after_leading_white_space() {
    let stored = format!("\n {}", widget(json!({"cpuLimit": "4000m"})));
    let sent = widget(json!({"cpuLimit": "4", "image": "b"})).to_string();
    let decided = judge_texts(&stored, &sent);
    assert_eq!(repaired(&decided).unwrap()["spec"]["cpuLimit"], "4000m");
}

#[test]
fn an_escape_is_no_difference() {
    let texts = json!({"/spec/image": "a&b", "/status/phase": "a&b"});
    let stored = edited(&widget(json!({})), texts).to_string();
    let sent = stored.replace('&', r"\u0026");
    let decided = judge_texts(&stored, &sent);
    assert!(decided.differences.is_empty(), "{decided:?}");
}

#[test]
fn without_a_schema_only_the_rules_that_need_none_apply() {
    let stored = widget(json!({"resources": {"limits": {"cpu": 1}}, "paused": false}));
    let cases = [
        (
            json!({"/metadata/finalizers": [MINE], "/metadata/generation": "DROP"}),
            "patch finalizers",
        ),
        (json!({"/spec/resources/limits/cpu": "1"}), "forward edit"),
        (
            json!({"/metadata/finalizers": [MINE], "/spec/paused": "DROP"}),
            "forward edit",
        ),
        (json!({"/status": {}}), "forward edit"),
    ];
    for (changes, wanted) in cases {
        let url = WIDGET.replace("widgets", "unknowns");
        let sent = edited(&stored, changes).to_string();
        assert_eq!(
            outcome(&verdict(
                &url,
                Encoding::Json,
                stored.to_string().as_bytes(),
                sent.as_bytes(),
                ""
            )),
            wanted,
            "{sent}"
        );
    }
}

#[test]
fn composed_writes_keep_every_other_value_as_it_was_written() {
    let stored = widget(json!({"cpuLimit": "4000m", "template": "HUGE"}))
        .to_string()
        .replace(
            "\"HUGE\"",
            "{\"n\":123456789012345678901234567890,\"f\":1.50}",
        );
    let sent = stored.replace("4000m\"", "4\",\"image\":\"b\"");
    let decided = |sent: &str| judge_texts(&stored, sent);
    assert_eq!(
        decided(&sent).decision,
        Decision::Repair(sent.replace("\"4\"", "\"4000m\"").into())
    );
    assert_eq!(
        outcome(&decided(&stored.replace("567890,", "567891,"))),
        "forward edit"
    );

    let sent = stored.replacen("},", r#","finalizers":["a/b"]},"#, 1);
    let Decision::Patch(patch) = decided(&sent).decision else {
        panic!("not a patch")
    };
    assert_eq!(
        patch.body(),
        br#"{"metadata":{"finalizers":["a/b"],"resourceVersion":"7"}}"#
    );
    assert_eq!(
        patch.applied_to(Encoding::Json, stored.as_bytes()).unwrap(),
        sent.as_bytes()
    );
}

#[test]
fn differences_that_would_fill_memory_are_not_listed() {
    let long = |value: u8| widget(json!({"template": {"k".repeat(100_000): vec![value; 1000]}}));
    assert_eq!(
        outcome(&judge(&long(0), &long(1), "")),
        "forward too_complex"
    );
}

#[test]
fn managed_fields_are_read_as_the_server_reads_them() {
    let entries = json!([{"manager": "a"}, {"manager": "b", "subresource": "status"}]);
    let stored = edited(
        &widget(json!({})),
        json!({"/metadata/managedFields": entries}),
    );
    let old_client = edited(
        &stored,
        json!({"/metadata/managedFields/1/subresource": "DROP"}),
    );
    assert_eq!(outcome(&judge(&stored, &old_client, "")), "patch noop");
    let moved = edited(
        &old_client,
        json!({"/metadata/managedFields/0/subresource": "status"}),
    );
    assert_eq!(outcome(&judge(&stored, &moved, "")), "forward edit");

    let built_in = edited(&stored, json!({"/apiVersion": "v1", "/kind": "Pod"}));
    let reset = edited(&built_in, json!({"/metadata/managedFields": []}));
    let [built_in, reset] = [built_in, reset].map(|object| object.to_string().into_bytes());
    let decided = verdict(
        "/api/v1/namespaces/n/pods/w",
        Encoding::Json,
        &built_in,
        &reset,
        "",
    );
    assert_eq!(outcome(&decided), "forward edit");
}

#[test]
fn an_edit_is_moot_only_in_the_write_that_deletes_the_object() {
    let cases: [(Value, &[&str], &str); 4] = [
        (json!(0), &[], "patch finalizers"),
        (json!(0), &[THEIRS], "forward edit"),
        (json!(30), &[], "forward edit"),
        (json!("DROP"), &[], "forward edit"),
    ];
    for (grace, left, wanted) in cases {
        let deletion = json!({
            "/metadata/deletionTimestamp": "2026-01-01T00:00:00Z",
            "/metadata/deletionGracePeriodSeconds": grace,
            "/metadata/finalizers": [MINE, THEIRS],
        });
        let stored = edited(&widget(json!({"image": "a"})), deletion);
        let sent = edited(&with_finalizers(&stored, left), json!({"/spec/image": "b"}));
        assert_eq!(
            outcome(&judge(&stored, &sent, "")),
            wanted,
            "{grace} {left:?}"
        );
    }
}
