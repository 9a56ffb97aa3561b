//! Decides a PUT of `sent` over `stored`, and checks what is composed for it.

use putpatch::kube::api::{Encoding, Query, Target};
use putpatch::kube::object::ObjectMeta;
use putpatch::rules::config::Config;
use putpatch::rules::decision::{Basis, Class, Decision, Write, decide, rebase::rebase};

pub fn check(encoding: Encoding, stored: &[u8], sent: &[u8], known: Basis) {
    static CONFIG: std::sync::LazyLock<Config> = std::sync::LazyLock::new(|| {
        let rules = "{empties: drop, resources: [{resource: '*', ignore: [/spec/*/i, /spec/l/*/i, /metadata/labels/i]}]}";
        Config::parse(rules).expect("valid rules")
    });
    let target = Target::parse("/api/v1/things/a").expect("a valid path");
    let query = &Query::default();
    let settings = &CONFIG.settings(&target.resource);
    let write = Write {
        target: &target,
        query,
        manager: "m",
        encoding,
        body: sent,
        settings,
    };
    encoding.codec().only_item(stored, sent);
    let basis = Basis {
        stored: stored.to_vec().into(),
        ..known
    };
    let verdict = decide(write, &basis);
    let edits = |verdict: &putpatch::rules::decision::Verdict| -> Vec<String> {
        let edits = verdict
            .differences
            .iter()
            .filter(|difference| difference.cause.class() == Class::Edit);
        let mut paths: Vec<_> = edits
            .map(|difference| difference.path.pointer.clone())
            .collect();
        paths.sort();
        paths
    };
    match &verdict.decision {
        Decision::Forward => {}
        Decision::Repair(body) => {
            let again = decide(Write { body, ..write }, &basis);
            assert_eq!(edits(&again), edits(&verdict), "a repair keeps every edit");
        }
        Decision::Patch(patch) => {
            rebase(write, &basis, &verdict, patch, sent);
            if let Some(put) = patch.applied_to(encoding, stored) {
                let finalizers =
                    |object| ObjectMeta::read(encoding, object).map(|head| head.finalizers);
                assert_eq!(finalizers(&put), finalizers(sent));
            }
        }
    }
}
