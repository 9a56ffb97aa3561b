use crate::kube::api::{Encoding, Query, Target, field_manager, is_watch};

#[test]
fn paths_name_what_the_server_takes_them_for() {
    let cases = [
        ("/api/v1/namespaces/n/pods/p", Some("pods|n|p|")),
        ("/api/v1/namespaces/n", Some("namespaces||n|")),
        (
            "/api/v1/namespaces/n/finalize",
            Some("namespaces||n|finalize"),
        ),
        ("/api/v1/namespaces/n/pods", Some("pods|n||")),
        (
            "/api/v1/namespaces/n/pods/p/proxy/a/b",
            Some("pods|n|p|proxy/a/b"),
        ),
        (
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab",
            Some("clusterroles.rbac.authorization.k8s.io||a:b|"),
        ),
        ("/api/v1/namespaces/n/pods/p/", None),
        ("/api/v1/namespaces/n/pods/p%2Fstatus", None),
        ("/api/v1/namespaces/n/pods/..", None),
        ("/api/v1/namespaces/../pods/p", None),
        ("/api/v1/watch/pods", None),
        ("/apis/apps/v1", None),
        ("//api/v1/pods", None),
    ];
    for (path, wanted) in cases {
        let found = Target::parse(path).map(|t| {
            format!(
                "{}|{}|{}|{}",
                t.resource, t.namespace, t.name, t.subresource
            )
        });
        assert_eq!(found.as_deref(), wanted, "{path}");
    }
}

#[test]
fn a_name_is_escaped_in_a_field_selector() {
    let path = Target::parse("/api/v1/nodes/a,b=c").unwrap().path_at("1&x");
    assert_eq!(
        path,
        "/api/v1/nodes?fieldSelector=metadata.name%3Da%5C%2Cb%5C%3Dc&resourceVersion=1%26x&resourceVersionMatch=Exact"
    );
}

#[test]
fn only_known_query_parameters_are_understood() {
    let query =
        Query::parse("dryRun=All&fieldManager=a+b%2F&fieldValidation=Strict&timeout=1m&pretty")
            .unwrap();
    assert_eq!(
        (
            query.dry_run,
            query.strict,
            &*query.field_manager,
            query.timeout.unwrap().as_secs()
        ),
        (true, true, "a b/", 60)
    );
    for query in [
        "force=true",
        "dryRun=None",
        "timeout=soon",
        "fieldManager=a&fieldManager=b",
        "fieldManager=a;b",
        "fieldManager=%zz",
    ] {
        assert_eq!(Query::parse(query), None, "{query}");
    }
}

#[test]
fn the_field_manager_is_the_servers() {
    assert_eq!(
        field_manager(&Query::default(), "manager/v0.0.0 (linux/amd64)"),
        "manager"
    );
    assert_eq!(
        field_manager(&Query::parse("fieldManager=named").unwrap(), "manager/v0"),
        "named"
    );
    assert_eq!(
        field_manager(&Query::default(), &"é".repeat(100)),
        "é".repeat(64)
    );
}

#[test]
fn media_types_and_watches_are_recognized() {
    let types = [
        "",
        "Application/JSON; charset=UTF-8",
        "application/vnd.kubernetes.protobuf",
        "application/yaml",
        "application/json;as=Table",
    ];
    assert_eq!(
        types.map(Encoding::of),
        [
            Some(Encoding::Json),
            Some(Encoding::Json),
            Some(Encoding::Protobuf),
            None,
            None
        ]
    );
    let urls = [
        ("/api/v1/pods", "a=b&watch=1"),
        ("/apis/apps/v1/watch/deployments", ""),
        ("/api/v1/pods", "watch=False"),
        ("/api/v1/nodes/watch", ""),
    ];
    assert_eq!(
        urls.map(|(path, query)| is_watch(path, query)),
        [true, true, false, false]
    );
}
