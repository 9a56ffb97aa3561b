use super::*;
use crate::kube::wire::json::Document;
use crate::objects::*;

const PROPERTIES: &str = "
count: {type: integer, default: 3}
cpu:
  anyOf: [{type: integer}, {type: string}]
  pattern: '^(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))))?$'
  x-kubernetes-int-or-string: true
port: {x-kubernetes-int-or-string: true}
since: {type: string, format: date-time, nullable: true}
values: {type: object, x-kubernetes-preserve-unknown-fields: true}
labels: {type: object, additionalProperties: {type: string}}
sizes: {type: object, additionalProperties: {type: integer, default: 1}}
selector: {type: object, x-kubernetes-map-type: atomic}
ports:
  type: array
  x-kubernetes-list-type: map
  x-kubernetes-list-map-keys: [port]
  items: {type: object, properties: {port: {type: integer}}}
";

fn schemas(properties: &Value) -> Schemas {
    let schema = json!({"type": "object", "properties": properties});
    let version = json!({"name": "v1", "schema": {"openAPIV3Schema": schema}});
    let crd = json!({"spec": {"names": {"plural": "things"}, "versions": [version]}}).to_string();
    Schemas::from_crd(Document::parse(crd.as_bytes()).unwrap().root(), "v1").unwrap()
}

/// `*` stands for a list's element.
fn place<'a>(schemas: &'a Schemas, path: &str) -> SchemaPlace<'a> {
    let mut place = SchemaPlace::Property(schemas.kind("things").unwrap().root);
    for step in path.split('/') {
        place = if step == "*" {
            place.element()
        } else {
            place.member(step)
        };
    }
    place
}

#[test]
fn each_place_is_declared_or_says_why_not() {
    let schemas = schemas(&yaml(PROPERTIES)[0]);
    // The path, what is there, and whether the server takes a null there for an absent value.
    let cases = [
        ("count", "property Plain", true),
        ("cpu", "property Quantity", true),
        ("port", "property IntOrString", true),
        ("since", "property Time", false),
        ("labels/any", "entry String", true),
        ("sizes/any", "entry Plain", false),
        ("ports/*/port", "property Plain", true),
        ("values/a/*/b", "schemaless", false),
        ("absent", "undeclared", false),
        ("absent/inner", "unknown", false),
    ];
    for (path, wanted, prunes_null) in cases {
        let place = place(&schemas, path);
        let found = match place {
            SchemaPlace::Property(field) => format!("property {:?}", field.shape()),
            SchemaPlace::Entry(field) => format!("entry {:?}", field.shape()),
            other => format!("{other:?}").to_lowercase(),
        };
        assert_eq!(
            (found.as_str(), place.prunes_null()),
            (wanted, prunes_null),
            "{path}"
        );
    }
}

#[test]
fn defaults_and_the_marks_for_merging_are_kept() {
    let schemas = schemas(&yaml(PROPERTIES)[0]);
    assert_eq!(
        place(&schemas, "count").field().unwrap().default(),
        Some("3")
    );
    assert_eq!(place(&schemas, "ports").list_keys(), ["port".into()]);
    assert!(place(&schemas, "selector").field().unwrap().is_atomic());
    assert!(!place(&schemas, "labels").field().unwrap().is_atomic());
    assert!(schemas.kind("others").is_none());
}

#[test]
fn the_fingerprint_follows_the_rules_and_not_the_descriptions() {
    let properties = yaml(PROPERTIES).remove(0);
    let fingerprint = schemas(&properties).fingerprint;
    for (change, is_same) in [
        (json!({"/count/description": "How many"}), true),
        (json!({"/count/default": 4}), false),
        (json!({"/since/nullable": false}), false),
    ] {
        let changed = schemas(&edited(&properties, change.clone()));
        assert_eq!(changed.fingerprint == fingerprint, is_same, "{change}");
    }
}
