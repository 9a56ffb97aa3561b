use super::*;
use crate::kube::wire::json::Document;
use crate::objects::json;

/// A struct with one field for each way in which Go leaves a value out.
fn program() -> Program {
    let fields = json!([
    {"name": "always", "form": 0, "omit": "never"},
    {"name": "number", "form": 0, "omit": "empty"},
    {"name": "pointer", "form": 1, "omit": "nil"},
    {"name": "list", "form": 2, "omit": "empty"},
    {"name": "amount", "form": 3, "omit": "never"},
    {"name": "own", "form": 4, "omit": "unknown"},
    ]);
    let forms = json!([{"scalar": "integer"}, {"pointer": 0}, {"list": 0}, {"opaque": "quantity"}, {"opaque": "unknown"}, {"struct": fields}]);
    let kinds = json!([{"name": "Thing", "package": "example.test/api/v1", "form": 5}]);
    let program = json!({"name": "manager", "go": "go1.24", "kinds": kinds, "forms": forms});
    let file = json!({"format": "putpatch-types", "version": 1, "programs": [program]});
    saved::read(file.to_string().as_bytes()).unwrap().remove(0)
}

#[test]
fn a_field_says_what_go_leaves_out_and_what_it_writes_unasked() {
    use Answer::{No, Unknown, Yes};
    let program = program();
    let thing = program.kinds().next().unwrap().root;
    // The field, a value, whether Go omits that, and whether Go writes it for an unset field.
    let cases = [
        ("always", "0", Encoding::Json, No, Yes),
        ("always", "1", Encoding::Json, No, No),
        ("number", "0", Encoding::Json, Yes, No),
        ("number", "0", Encoding::Protobuf, No, Yes),
        ("number", "1", Encoding::Json, No, No),
        ("pointer", "0", Encoding::Json, No, No),
        ("pointer", "null", Encoding::Json, Yes, No),
        ("list", "[]", Encoding::Json, Yes, No),
        ("list", "[0]", Encoding::Json, No, No),
        ("amount", "\"0\"", Encoding::Json, No, Yes),
        ("own", "{}", Encoding::Json, Unknown, Unknown),
    ];
    for (name, value, encoding, omits, writes) in cases {
        let member = thing.member(name).unwrap();
        let document = Document::parse(value.as_bytes()).unwrap();
        let found = (
            member.omits(document.root(), encoding),
            member.writes_for_unset(document.root(), encoding),
        );
        assert_eq!(found, (omits, writes), "{name} {value} {encoding:?}");
    }
}

#[test]
fn only_a_package_that_is_named_like_a_version_is_another_version() {
    for (name, wanted) in [
        ("v1", true),
        ("v2beta1", true),
        ("v1alpha", false),
        ("version", false),
        ("types", false),
    ] {
        assert_eq!(is_api_version(name), wanted, "{name}");
    }
}
