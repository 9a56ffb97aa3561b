//! How many writes get a 409, with reads that are 20 ms old.

use std::time::Duration;

use crate::support::*;

pub(crate) fn run() {
    toggles();
    beside_another_writer();
}

fn toggles() {
    let space = cluster().space();
    let workloads = [
        (
            "Four controllers toggle their own finalizers",
            4,
            None,
            "auto",
        ),
        (
            "One controller, 50 status writes a second",
            1,
            Some(Pace::Exact),
            "always",
        ),
    ];
    for (title, controllers, churn, level) in workloads {
        println!("{title}");
        let proxies: Vec<_> = (0..controllers)
            .map(|_| cluster().proxy(&format!("rebase: {level}")))
            .collect();
        let through = |user| {
            proxies
                .iter()
                .map(|proxy| proxy.client.user(user))
                .collect::<Vec<_>>()
        };
        let lanes = [
            (
                "direct".to_owned(),
                vec![cluster().admin.user("operator"); controllers],
            ),
            (format!("rebase: {level}"), through("operator")),
            (
                format!("rebase: {level}, without the patch verb"),
                through("update-only"),
            ),
        ];
        for (name, callers) in lanes {
            let result = race(&space, &callers, 600 / controllers, churn);
            let share = 100.0 * result.conflicts.len() as f64 / result.writes as f64;
            println!(
                "  {name:<44} {share:>5.1}% of {} writes got 409; {} finalizers lost or brought back",
                result.writes, result.wrong
            );
        }
    }
}

/// One kind of write, beside 50 of another kind each second.
struct Workload {
    title: &'static str,
    config: &'static str,
    /// The subresource and the merge patch of the other writer's nth write.
    other: (&'static str, fn(usize) -> Value),
    /// The subresource and the changes of the nth write that is counted.
    own: (&'static str, fn(usize) -> Value),
}

fn beside_another_writer() {
    const WRITES: usize = 400;
    let workloads = [
        Workload {
            title: "Finalizer additions beside 50 status writes a second",
            config: "rebase: always",
            other: ("/status", |n| json!({"status": {"observedGeneration": n}})),
            own: ("", |_| json!({"/metadata/finalizers": [MINE]})),
        },
        Workload {
            title: "Status writes beside 50 spec edits a second",
            config: "rebase: merge",
            other: ("", |n| json!({"spec": {"replicas": n}})),
            own: ("/status", |n| json!({"/status/observedGeneration": n})),
        },
    ];
    let space = cluster().space();
    for Workload {
        title,
        config,
        other,
        own,
    } in workloads
    {
        println!("{title}");
        let proxy = cluster().proxy(config);
        for (name, caller) in [("direct", &cluster().admin), (config, &proxy.client)] {
            let (path, _) = space.widget(json!({"image": "a"}), &[]);
            let churner = churn(
                &cluster().admin,
                format!("{path}{}", other.0),
                other.1,
                Pace::Exact,
            );
            let mut connection = block_on(caller.connect());
            let is_refused = |n: &usize| {
                let read = cluster()
                    .admin
                    .merge(&path, json!({"metadata": {"finalizers": null}}));
                std::thread::sleep(Duration::from_millis(20));
                let body = edited(&read, own.1(*n)).to_string();
                let request = caller.request("PUT", &format!("{path}{}", own.0), body);
                let reply = block_on(connection.call(request));
                assert!(matches!(reply.code, 200 | 409), "{reply:?}");
                reply.code == 409
            };
            let share = 100.0 * (0..WRITES).filter(is_refused).count() as f64 / WRITES as f64;
            churner.abort();
            println!("  {name:<44} {share:>5.1}% of {WRITES} writes got 409");
        }
    }
}
