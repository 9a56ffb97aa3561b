//! How `others: keep` reads lists, nulls and templates, with a CRD's schema and with none.

use super::*;

/// Each line is `stored spec | what the caller owns | what another owns | sent spec | the spec that
/// is written`, in YAML.
fn check(url: &str, object: &Value, table: &str) {
    for line in table.trim().lines() {
        let cells: Vec<_> = line
            .split('|')
            .map(|cell| yaml(&format!("{{{cell}}}")).remove(0))
            .collect();
        let managers = json!([
            {"manager": "me", "fieldsV1": {"f:spec": cells[1]}},
            {"manager": "mesh", "fieldsV1": {"f:spec": cells[2]}},
        ]);
        let stored = edited(
            object,
            json!({"/spec": cells[0], "/metadata/managedFields": managers}),
        );
        let sent = rebuilt(&stored, json!({"/spec": cells[3]}));
        let composed = judge_at(url, &stored, &sent, "others: keep").composed;
        let written = composed.map_or(sent, |text| serde_json::from_str(&text).unwrap());
        assert_eq!(written["spec"], cells[4], "{line}");
    }
}

fn check_custom(table: &str) {
    check(WIDGET, &widget(json!({})), table);
}

fn check_without_schema(table: &str) {
    check(CONFIG_MAP, &config_map(json!({})), table);
}

#[test]
fn a_key_that_is_left_out_has_its_default() {
    check_without_schema(
        r#"
        l: [{protocol: TCP, via: x}] | | f:l: {'k:{"protocol":"TCP"}': {f:via: {}}} | l: [{}]             | l: [{via: x}]
        l: [{protocol: TCP, via: x}] | | f:l: {'k:{"protocol":"TCP"}': {f:via: {}}} | l: [{protocol: ''}] | l: [{protocol: '', via: x}]
        "#,
    );
    check_custom(
        r#"
        routes: [{zone: a, via: x}] | | f:routes: {'k:{"zone":"a"}': {f:via: {}}} | routes: [{}] | routes: [{via: x}]
        ports: [{protocol: TCP}]    | | f:ports: {'k:{"protocol":"TCP"}': {}}     | ports: [{}]  | ports: [{protocol: TCP}, {}]
        "#,
    );
}

#[test]
fn a_built_in_kinds_schema_need_not_name_the_default_protocol() {
    let body = json!({"content": {"*/*": {"schema": {"$ref": "#/components/schemas/Kind"}}}});
    let port = json!({"type": "object", "properties": {"protocol": {"type": "string"}}});
    let kind = json!({"type": "object", "properties": {"ports": {"type": "array", "items": port}}});
    let document = json!({
        "paths": {"/api/v1/namespaces/{namespace}/configmaps/{name}": {"put": {"requestBody": body}}},
        "components": {"schemas": {"Kind": kind}},
    });
    let schemas = Schemas::from_openapi(document.to_string().as_bytes(), "configmaps").unwrap();
    assert!(!schemas.is_empty());

    let owned = json!({"f:ports": {r#"k:{"protocol":"TCP"}"#: {}}});
    let stored = config_map(json!({
        "/ports": [{"protocol": "TCP"}],
        "/metadata/managedFields": [{"manager": "mesh", "fieldsV1": owned}],
    }));
    let [stored, sent] =
        [&stored, &rebuilt(&stored, json!({"/ports": [{}]}))].map(Value::to_string);
    let texts = (stored.as_bytes(), sent.as_bytes());
    let verdict = with_write(
        CONFIG_MAP,
        Encoding::Json,
        texts,
        "others: keep",
        |write, basis| {
            let schemas = Some(schemas.into());
            decide(
                write,
                &Basis {
                    schemas,
                    ..basis.clone()
                },
            )
        },
    );
    assert_eq!(verdict.kept, []);
}

#[test]
fn anothers_element_stays_with_its_keys() {
    check_without_schema(
        r#"
        l: [{name: '', via: x}] |                                       | f:l: {'k:{"name":""}': {.: {}, f:via: {}}}  | l: [] | l: [{name: '', via: x}]
        l: [{name: a, via: x}]  | f:l: {'k:{"name":"a"}': {f:name: {}}} | f:l: {'k:{"name":"a"}': {.: {}, f:via: {}}} | l: [] | l: [{name: a, via: x}]
        "#,
    );
}

#[test]
fn nothing_is_put_into_an_element_whose_key_is_stored_twice() {
    check_without_schema(
        r#"l: [{name: a}, {name: a, via: x}] | | f:l: {'k:{"name":"a"}': {f:via: {}}} | l: [{name: a}] | l: [{name: a}]"#,
    );
}

#[test]
fn a_null_is_a_removal_only_where_the_server_prunes_it() {
    check_custom(
        "
        image: a         | | f:image: {}           | image: null         | image: a
        note: a          | | f:note: {}            | note: null          | note: null
        template: {a: 1} | | f:template: {f:a: {}} | template: {a: null} | template: {a: null}
        ",
    );
    check_without_schema("a: 1 | | f:a: {} | a: null | a: 1");
}

#[test]
fn what_nobody_owns_stays_only_in_metadata() {
    check_without_schema(
        "
        labels: {a: x}             | f:mine: {} |                            | labels: {}             | labels: {}
        metadata: {labels: {a: x}} | f:mine: {} |                            | metadata: {}           | metadata: {labels: {a: x}}
        metadata: {labels: {a: x}} | f:mine: {} |                            |                        | metadata: {labels: {a: x}}
        metadata: {labels: {a: x}} | f:mine: {} | f:metadata: {f:labels: {}} | metadata: {labels: {}} | metadata: {labels: {a: x}}
        ",
    );
}

#[test]
fn a_struct_that_is_owned_as_a_whole_stays_whole() {
    check_without_schema("selector: {a: x} | | f:selector: {} | | selector: {a: x}");
}

#[test]
fn kubernetes_own_groups_give_no_right_to_a_label() {
    for (group, is_kept) in [
        ("apps", true),
        ("networking.k8s.io", true),
        ("node.kubernetes.io", true),
        ("parent.test", false),
    ] {
        let owner = json!({"apiVersion": format!("{group}/v1"), "controller": true});
        let stored = config_map(json!({
            "/metadata/labels": {format!("{group}/a"): "x"},
            "/metadata/ownerReferences": [owner],
            "/metadata/managedFields": [{"manager": "me", "fieldsV1": {"f:data": {}}}],
        }));
        let sent = edited(&stored, json!({"/metadata/labels": {}}));
        let verdict = judge_at(CONFIG_MAP, &stored, &sent, "others: keep");
        assert_eq!(!verdict.kept.is_empty(), is_kept, "{group}");
    }
}

#[test]
fn a_kept_path_shows_fields_and_no_keys() {
    let owned = json!({"f:spec": {"f:env": {"f:secret": {}}}});
    let content = json!({
        "/spec/env/secret": "x",
        "/metadata/labels/secret": "x",
        "/metadata/managedFields": [{"manager": "mesh", "fieldsV1": owned}],
    });
    for (url, object) in [
        (WIDGET, widget(json!({}))),
        (CONFIG_MAP, config_map(json!({}))),
    ] {
        let stored = edited(&object, content.clone());
        let sent = rebuilt(&stored, json!({"/spec/env": {}, "/metadata/labels": {}}));
        let verdict = judge_at(url, &stored, &sent, "others: keep");
        assert_eq!(
            Vec::from_iter(verdict.kept.iter().map(|kept| &*kept.path.masked)),
            ["/metadata/labels/*", "/spec/env/*"]
        );
    }
}
