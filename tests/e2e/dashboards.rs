//! The metrics, the alerts and the dashboard, with a real Prometheus.

use std::collections::BTreeSet;

use strum::VariantArray;

use crate::support::*;

fn read(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

#[test]
fn the_metrics_pass_promtool_and_are_those_of_the_reference() {
    let space = cluster().space();
    let proxy =
        cluster().proxy("resources: [{resource: '*', ignore: [/spec/image], empties: drop}]");
    let (path, stored) = space.widget(json!({"image": "a"}), &[]);
    let noise = json!({"/spec/image": "b", "/spec/template/metadata/creationTimestamp": null});
    let stored = cluster()
        .admin
        .put(
            &path,
            &edited(&stored, json!({"/spec/template/metadata": {}})),
        )
        .expect_success();
    proxy
        .client
        .put(&path, &edited(&with_finalizers(&stored, &[MINE]), noise))
        .expect_success();
    let text = proxy.admin("/metrics").1;
    let manual = read("docs/metrics.md");
    run(tool("promtool").args(["check", "metrics"]), &text).expect_success();

    let exported = text
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE putpatch_")?.split_once(' '))
        .map(|(name, kind)| {
            let sample = text
                .lines()
                .find(|line| line.starts_with(&format!("putpatch_{name}")))
                .unwrap();
            let labels = sample
                .split(['{', ','])
                .skip(1)
                .filter_map(|label| Some(label.split_once('=')?.0))
                .filter(|label| *label != "le");
            format!(
                "| `putpatch_{name}` | {kind} | {}",
                labels.collect::<Vec<_>>().join(", ")
            )
            .trim_end()
            .to_owned()
        });
    let documented = manual
        .lines()
        .filter(|line| line.starts_with("| `putpatch_"))
        .map(|row| {
            row.split('|')
                .take(4)
                .collect::<Vec<_>>()
                .join("|")
                .trim_end()
                .to_owned()
        });
    assert_eq!(exported.collect::<BTreeSet<_>>(), documented.collect());

    let reasons = manual
        .split_once("## Reasons")
        .unwrap()
        .1
        .lines()
        .filter_map(|row| row.strip_prefix("- `")?.split('`').next());
    assert!(
        reasons.eq(putpatch::rules::decision::Reason::VARIANTS
            .iter()
            .map(|reason| reason.into_str())),
        "the table of reasons is out of step"
    );
}

#[test]
fn the_alerts_fire_when_they_should_and_each_has_an_entry() {
    run(
        tool("promtool")
            .args(["test", "rules"])
            .arg(project("tests/data/alerts_test.yaml")),
        "",
    )
    .expect_success();
    for rule in yaml(&read("deploy/monitoring/alerts.yaml"))[0]["groups"][0]["rules"]
        .as_array()
        .unwrap()
    {
        let name = rule["alert"].as_str().unwrap();
        assert!(
            read("docs/alerts.md").contains(&format!("## {name}\n"))
                && read("tests/data/alerts_test.yaml").contains(name),
            "{name}"
        );
    }
}

#[test]
fn the_demo_tells_its_story_and_fills_every_panel() {
    let folder = Folder::new();
    let admin = format!("127.0.0.1:{}", free_port());
    let web = free_port();
    let config = json!({"global": {"scrape_interval": "100ms"}, "scrape_configs": [{"job_name": "putpatch", "static_configs": [{"targets": [admin]}]}]});
    let mut prometheus = tool("prometheus");
    prometheus.args([
        "--config.file",
        &folder.write("prometheus.yaml", config.to_string()),
        "--storage.tsdb.path",
        &folder.path("data"),
    ]);
    let _prometheus =
        Process::start(prometheus.arg(format!("--web.listen-address=127.0.0.1:{web}")));
    let query = |expression: &str, range: &[&str]| {
        run(
            tool("promtool")
                .arg("query")
                .args(range)
                .args([&format!("http://127.0.0.1:{web}"), expression]),
            "",
        )
    };
    wait_until("the first scrape", || {
        query("up", &["instant"]).out.contains("putpatch")
    });

    let started = jiff::Timestamp::now().as_second().to_string();
    let scratch = Folder::new();
    let mut demo = std::process::Command::new(project("scripts/demo.sh"));
    let shown = run(
        demo.arg(env!("CARGO_BIN_EXE_putpatch"))
            .env("DEMO_ADMIN_LISTEN", &admin)
            .env("TMPDIR", scratch.path("")),
        "",
    )
    .expect_success();
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for story in [
        "applied as 4000m 4 4000m",
        "conflicts applied",
        "applied as false true false",
        "lacks (gone) newer",
        "finalizers stored, of 20 20 20",
        "Paths protected",
        "took /spec/image from gitops",
        "gave 4 fields back to gitops",
        "(gone) hello",
        "Pattern timestamp",
        "Nothing keeps changing",
        "in the manifest: applied",
    ] {
        assert!(shown.contains(story), "{story} is not in: {shown}");
    }
    // Through putpatch, a controller gets a 409 only where it repeats its own change from a late cache.
    let conflicts = shown
        .split("409s that the controllers got ")
        .nth(1)
        .unwrap()
        .split(' ');
    let conflicts: Vec<u32> = conflicts.map_while(|count| count.parse().ok()).collect();
    assert!(conflicts[1] < conflicts[0], "{conflicts:?}");
    assert_eq!(
        std::fs::read_dir(scratch.path("")).unwrap().count(),
        0,
        "the demo cleans up"
    );

    // The demo has no failures, and with types it has no empty values to guess at.
    let quiet = [
        "Lookups failed",
        "Respelled anyway",
        "Repeated writes",
        "Restarts",
        "Upstream errors",
        "empty values",
    ];
    for (title, expression) in queries(".*") {
        if !quiet.iter().any(|name| title.contains(name)) {
            // CPU time is counted in whole seconds, and on a fast machine the demo takes less.
            let above = if title.contains("CPU") { ">=" } else { ">" };
            let points = query(
                &format!("({expression}) {above} 0"),
                &["range", "--step=200ms", "--start", &started],
            );
            assert!(
                points.expect_success().contains(" @["),
                "no data for {title}"
            );
        }
    }
}

/// Each with its panel's title and its legend.
fn queries(pod: &str) -> Vec<(String, String)> {
    let dashboard = read("deploy/monitoring/dashboard.json");
    let dashboard = dashboard
        .replace("$cluster", ".*")
        .replace("$namespace", ".*")
        .replace("$pod", pod)
        .replace("$__range", "30m");
    let mut queries = Vec::new();
    for panel in yaml(&dashboard)[0]["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let title = format!("{} {}", panel["title"], target["legendFormat"]);
            queries.push((title, target["expr"].as_str().unwrap().to_owned()));
        }
    }
    queries
}

/// In the pod `burst`, every series is at 20 when it is first scraped. The pod `routine` only
/// observes, and renews a Lease.
#[test]
fn every_panel_shows_a_first_burst_and_otherwise_zero() {
    let burst = |name: &str, labels: &str, values: &str| json!({"series": format!("{name}{{pod='burst',{labels}}}"), "values": values});
    let mut series = vec![
        burst("process_start_time_seconds", "", "_x55 1 2 2 2 2"),
        burst("process_cpu_seconds_total", "", "_x55 1+1x4"),
        burst("process_resident_memory_bytes", "", "_x55 1+1x4"),
        json!({"series": "putpatch_updates_total{pod='routine',reason='exempt'}", "values": "0+9x60"}),
        json!({"series": "putpatch_rewrites_total{pod='routine',effect='protected',mode='observe'}", "values": "0+9x60"}),
    ];
    series.push(burst(
        "putpatch_write_patterns_total",
        "pattern='noop'",
        "_x57 20+0x3",
    ));
    let labels =
        "mode='rewrite',effect='protected',outcome='absorbed',result='failed',pattern='stamp'";
    for row in read("docs/metrics.md")
        .lines()
        .filter(|row| row.starts_with("| `putpatch_"))
    {
        let name = row.split('`').nth(1).unwrap();
        if row.contains("| histogram |") {
            series.extend(
                ["le='1'", "le='+Inf'"]
                    .map(|bucket| burst(&format!("{name}_bucket"), bucket, "_x57 20+0x3")),
            );
        } else {
            series.push(burst(name, labels, "_x57 20+0x3"));
        }
    }

    let check = |expression: String| json!({"expr": format!("count({expression})"), "eval_time": "59m", "exp_samples": [{"labels": "{}", "value": 1}]});
    let mut checks = Vec::from_iter(
        queries("burst")
            .iter()
            .map(|(_, query)| check(format!("({query}) > 0"))),
    );
    checks.extend(
        queries("absent")
            .iter()
            .map(|(_, query)| check(format!("({query}) == 0"))),
    );
    for (title, query) in queries("routine") {
        if title.contains("Writes protected") || title.contains("PUTs") {
            checks.push(check(format!("max({query}) == 0")));
        }
    }
    let test =
        json!({"tests": [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]});
    let folder = Folder::new();
    run(
        tool("promtool").args([
            "test",
            "rules",
            &folder.write("test.json", test.to_string()),
        ]),
        "",
    )
    .expect_success();
}
