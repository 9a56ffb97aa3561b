//! What reading and using a controller's Go types costs.

use std::hint::black_box;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use putpatch::kube::api::{Encoding, Query, Target};
use putpatch::kube::go_types::{Programs, reader};
use putpatch::rules::config::Settings;
use putpatch::rules::decision::{Basis, Reason, Write, decide};

use crate::peers::mebibytes;
use crate::support::*;

pub(crate) fn run() {
    reading();
    deciding();
}

fn reading() {
    let folder = Folder::new();
    let saved = putpatch()
        .args(["types", &tool_path("operator")])
        .output()
        .unwrap()
        .stdout;
    let saved = folder.write("saved", saved);
    let start = |flags: &[&str]| {
        let proxy = cluster().proxy_with(flags);
        ["VmHWM", "RssAnon"].map(|line| mebibytes(&proxy.process, line))
    };
    let [plain_peak, plain_heap] = start(&[]);
    for program in ["prometheus", "kube-controller-manager", "operator"].map(tool_path) {
        let seconds = |_| {
            let started = Instant::now();
            assert!(
                putpatch()
                    .args(["types", &program])
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
            started.elapsed().as_secs_f64()
        };
        let file = PathBuf::from(&program);
        println!(
            "  {} ({} MB): read in {:.2} s, with a peak of {:.1} MiB against {plain_peak:.1} without types",
            file.file_name().unwrap().display(),
            file.metadata().unwrap().len() / 1_000_000,
            crate::median(&Vec::from_iter((0..5).map(seconds))),
            start(&["--types", &program])[0],
        );
    }
    let more = start(&["--types", &saved])[1] - plain_heap;
    println!("  A sidecar with the operator's saved types keeps {more:.2} MiB more");
}

/// As the operator's type writes it.
fn widget(parts: usize, finalizers: &str, is_sent: bool) -> String {
    let part = |n: usize| match (is_sent, n % 4) {
        (true, _) => {
            format!(r#"{{"name":"tier-{n}","version":"1.10.3-rc.1","cpu":"2","tls":{{}}}}"#)
        }
        (false, 0) => format!(r#"{{"cpu":"2000m","name":"tier-{n}","version":"1.10.3-rc.1"}}"#),
        (false, _) => format!(r#"{{"cpu":"2","name":"tier-{n}","version":"1.10.3-rc.1"}}"#),
    };
    let tiers = Vec::from_iter((0..parts).map(part)).join(",");
    let metadata = format!(r#"{{"name":"w","namespace":"n","resourceVersion":"7"{finalizers}}}"#);
    let spec = format!(r#"{{"resources":{{}},"zones":["a"],"tls":{{}},"tiers":[{tiers}]}}"#);
    format!(
        r#"{{"kind":"Widget","apiVersion":"legacy.test/v1","metadata":{metadata},"spec":{spec},"status":{{}}}}"#
    ) + "\n"
}

fn deciding() {
    let mut file = std::fs::File::open(tool_path("operator")).unwrap();
    let types = Programs::from_iter([Arc::new(reader::read("operator", &mut file).unwrap())]);
    for (parts, rounds) in [(22, 10_000), (780, 500)] {
        let sent = widget(parts, r#","finalizers":["a.test/b"]"#, true);
        let write = Write {
            target: &Target::parse("/apis/legacy.test/v1/namespaces/n/widgets/w").unwrap(),
            query: &Query::default(),
            manager: "me",
            encoding: Encoding::Json,
            body: sent.as_bytes(),
            settings: &Settings::default(),
        };
        let plain = Basis {
            stored: widget(parts, "", false).into(),
            schemas: Some(crate::decision::schemas()),
            ..Basis::default()
        };
        let typed = Basis {
            types: types.clone(),
            ..plain.clone()
        };
        let mut rows = [("without types", Vec::new()), ("with types", Vec::new())];
        for _ in 0..rounds {
            for (basis, (_, samples)) in [&plain, &typed].into_iter().zip(&mut rows) {
                let started = Instant::now();
                let verdict = decide(black_box(write), black_box(basis));
                samples.push(started.elapsed().as_secs_f64() * 1e6);
                // Only types prove that the empty structs are noise.
                let reason = if basis.types.is_empty() {
                    Reason::Empties
                } else {
                    Reason::Finalizers
                };
                assert_eq!(verdict.reason, reason);
                assert_eq!(verdict.go_type.is_some(), !basis.types.is_empty());
            }
        }
        crate::table(&format!("A decision on {parts} elements"), "us", rows);
    }
}
