//! Where quantities are found, and how a stream is respelled.

use std::sync::Arc;

use super::*;
use crate::kube::go_types::saved;
use crate::kube::schema::Schemas;
use crate::kube::wire::json::Document;
use crate::objects::{json, yaml};

const PROGRAM: &str = "
name: manager
go: go1.24
kinds:
  - {name: Thing, package: api/v1, form: 0}
  - {name: Thing, package: api/v2, form: 8}
  - {name: Plain, package: api/v1, form: 8}
  - {name: Twin, package: one/v1, form: 0}
  - {name: Twin, package: other/v1, form: 8}
  - {name: Service, package: k8s.io/api/core/v1, form: 0}
forms:
  - struct: [{name: spec, form: 1, omit: never}, {name: status, form: 1, omit: never}] # 0
  - struct: # 1
      - {name: cpu, form: 2, omit: never}
      - {name: text, form: 3, omit: empty}
      - {name: limits, form: 4, omit: empty}
      - {name: parts, form: 5, omit: empty}
      - {name: packages, form: 6, omit: empty}
  - {opaque: quantity} # 2
  - {scalar: string} # 3
  - {map: 2} # 4
  - {list: 1} # 5
  - {opaque: unknown} # 6
  - struct: [{name: cpu, form: 3, omit: never}] # 7
  - struct: [{name: spec, form: 7, omit: never}] # 8
";

const CRD: &str = "
spec:
  names: {plural: things}
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                text: &quantity {x-kubernetes-int-or-string: true, pattern: '[KMGTPE]i'}
                packages:
                  type: object
                  additionalProperties: {type: object, properties: {cpu: *quantity, version: {type: string}}}
";

pub(crate) fn quantities(kind: &str, version: &str) -> Arc<Quantities> {
    let file = json!({"format": "putpatch-types", "version": 1, "programs": yaml(PROGRAM)});
    let programs = saved::read(file.to_string().as_bytes())
        .unwrap()
        .into_iter()
        .map(Arc::new)
        .collect();
    let crd = yaml(CRD)[0].to_string();
    let schemas = Schemas::from_crd(Document::parse(crd.as_bytes()).unwrap().root(), "v1").unwrap();
    Quantities::of(
        &programs,
        kind,
        version,
        SchemaPlace::root_of(schemas.kind("things")),
    )
    .into()
}

#[test]
fn a_quantity_is_where_every_type_says_so_or_the_schema_does_inside_a_decoder() {
    for (kind, version, path, wanted) in [
        ("Thing", "v1", "spec/cpu", true),
        ("Thing", "v1", "spec/parts/0/parts/3/limits/any", true),
        ("Thing", "v1", "spec/packages/p/cpu", true),
        ("Thing", "v1", "spec/packages/p/version", false),
        ("Thing", "v1", "spec/text", false),
        ("Thing", "v2", "spec/cpu", false),
        ("Twin", "v1", "spec/cpu", false),
        ("Twin", "v1", "spec/limits/any", true),
    ] {
        let quantities = quantities(kind, version);
        let holder = quantities.at(path.split('/'));
        assert_eq!(
            holder.is_some_and(|holder| quantities.is_quantity(holder)),
            wanted,
            "{kind} {version} {path}"
        );
    }
    for kind in ["Plain", "Service", "Unknown"] {
        assert_eq!(quantities(kind, "v1").root(), None, "{kind}");
    }
}

#[test]
fn only_quantities_change_wherever_the_pieces_are_cut() {
    // `Q` stands for each spelling in turn.
    let object = r#"{"cpu":"4000m","spec":{"args":[],"cpu":Q,"limits":{"a\"}":Q, "b" : Q,"c":null,"d":"no"},"other":{"cpu":"4000m"},"packages":{"p":{"cpu":Q,"version":"1.10"}},"parts":[{},{"cpu":Q}],"text":"4000m\\"}}"#;
    let long = format!("\"{}1\"", "0".repeat(300));
    for (stored, shown) in [
        ("\"4000m\"", "\"4\""),
        ("1", "\"1\""),
        ("0.5", "\"500m\""),
        ("\"1Gi\"", "\"1Gi\""),
        (&long, &long),
    ] {
        for (payload, around) in [
            (BodyShape::Object, "O\n"),
            (BodyShape::List, r#"{"items":[O,O],"spec":{"cpu":"4000m"}}"#),
            (
                BodyShape::WatchEvent,
                "{\"type\":\"X\",\"object\":O}\n{\"object\":O}\n",
            ),
        ] {
            let [input, wanted] =
                [stored, shown].map(|text| around.replace('O', &object.replace('Q', text)));
            let quantities = quantities("Thing", "v1");
            for size in (1..40).chain([input.len()]) {
                let mut respeller = Respeller::new(Arc::clone(&quantities), payload);
                let pieces = input.as_bytes().chunks(size);
                let output: Vec<_> = pieces
                    .flat_map(|piece| respeller.respell(piece).unwrap_or(piece.to_vec()))
                    .collect();
                assert_eq!(
                    String::from_utf8(output).unwrap(),
                    wanted,
                    "in pieces of {size}"
                );
            }
        }
    }
}
