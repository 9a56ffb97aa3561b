//! The figures in docs/performance.md. Run with `make bench`, or `make bench ONLY="latency cpu"`
//! for some sections.
//!
//! Contenders take turns within each section, so only ratios within one run mean anything. All load
//! is on loopback, and bounded in count.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed run")]

mod budgets;
mod burst;
mod conflicts;
mod decision;
mod flood;
mod latency;
mod list;
mod loops;
mod memory;
mod peers;
mod scan;
mod start_up;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
mod throughput;
mod training;
mod types;

use support::{Value, json};

/// The last six are run only when named.
const SECTIONS: [(&str, fn()); 22] = [
    ("decision", decision::run),
    ("types", types::run),
    ("latency", latency::run),
    ("status", latency::status_write),
    ("list", list::run),
    ("others", latency::keeping_others),
    ("cpu", throughput::before_the_real_server),
    ("idle", throughput::before_an_idle_upstream),
    ("start-up", start_up::run),
    ("watch", latency::watch_delay),
    ("memory", memory::run),
    ("operator", memory::beside_the_operator),
    ("conflicts", conflicts::run),
    ("loops", loops::run),
    ("burst", burst::run),
    ("scan", scan::run),
    ("soak", memory::soak),
    ("budgets", budgets::run),
    ("flood", flood::run),
    ("stress", stress),
    ("training-reads", training::reads),
    ("training-writes", training::writes),
];

fn main() {
    support::raise_file_limit();
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let names = SECTIONS.map(|(name, _)| name);
    assert!(
        wanted.iter().all(|name| names.contains(&&**name)),
        "the sections are {names:?}"
    );
    for (at, (name, run)) in SECTIONS.into_iter().enumerate() {
        if wanted.iter().any(|wanted| wanted == name)
            || wanted.is_empty() && at < SECTIONS.len() - 6
        {
            println!("\n== {name}");
            run();
        }
    }
}

fn median(samples: &[f64]) -> f64 {
    let mut samples = samples.to_vec();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Prints each row's median, and its ratio to the first row's and to haproxy's.
fn table(
    title: &str,
    unit: &str,
    rows: impl IntoIterator<Item = (impl std::fmt::Display, Vec<f64>)>,
) {
    println!("{title}");
    let rows: Vec<_> = rows
        .into_iter()
        .map(|(name, samples)| (name.to_string(), samples))
        .collect();
    let first = median(&rows[0].1);
    let haproxy = rows.iter().find(|(name, _)| name == "haproxy");
    for (name, samples) in &rows {
        let value = median(samples);
        print!(
            "  {name:<48} {value:>9.1} {unit:<4} {:>6.2}x",
            value / first
        );
        if let Some((_, theirs)) = haproxy {
            let (lowest, highest) = spread(samples, theirs);
            let ratio = value / median(theirs);
            print!(" {ratio:>6.2}x haproxy ({lowest:.2} to {highest:.2})");
        }
        println!();
    }
}

/// The lowest and the highest ratio of the medians, among the five fifths of the rounds.
fn spread(ours: &[f64], theirs: &[f64]) -> (f64, f64) {
    let fifth = ours.len().div_ceil(5);
    let mut ratios = Vec::new();
    for (ours, theirs) in ours.chunks(fifth).zip(theirs.chunks(fifth)) {
        ratios.push(median(ours) / median(theirs));
    }
    ratios.sort_by(f64::total_cmp);
    (ratios[0], ratios[ratios.len() - 1])
}

/// A widget's spec as a user writes it. With 20 parts the stored object is 3 KB.
fn spec(parts: usize) -> Value {
    let part = |n| json!({"name": format!("tier-{n}"), "version": "1.10.3-rc.1", "cpu": if n % 4 == 0 { "2000m" } else { "2" }});
    json!({"image": "example.com/widget:1.0", "cpuLimit": "4000m", "memoryLimit": "8192Mi", "tiers": (0..parts).map(part).collect::<Vec<_>>()})
}

/// The object as a Go client sends it back, with its finalizer toggled.
fn toggled(stored: &Value) -> String {
    let finalizers: &[&str] = if stored["metadata"]["finalizers"].is_array() {
        &[]
    } else {
        &[support::MINE]
    };
    let sent = support::edited(
        &support::with_finalizers(stored, finalizers),
        json!({"/spec/tls": {}}),
    );
    sent.to_string()
        .replace("\"4000m\"", "\"4\"")
        .replace("\"2000m\"", "\"2\"")
        .replace("8192Mi", "8Gi")
}

fn stress() {
    memory::stress();
    flood::run();
    budgets::run();
}
