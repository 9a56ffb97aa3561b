//! A config file that changes while putpatch runs.

use std::os::unix::fs::symlink;

use crate::support::*;

/// A folder that is updated as the kubelet updates a ConfigMap's: by moving a link.
struct Mounted(Folder);

impl Mounted {
    fn new() -> Self {
        let folder = Folder::new();
        symlink("..data/config.yaml", folder.path("config.yaml")).unwrap();
        Self(folder)
    }

    fn publish(&self, text: &str) {
        let version = unique("..version-");
        self.0.write(&format!("{version}/config.yaml"), text);
        symlink(version, self.0.path("..next")).unwrap();
        std::fs::rename(self.0.path("..next"), self.0.path("..data")).unwrap();
    }

    fn proxy(&self, flags: &[&str]) -> Proxy {
        cluster().proxy_with(&[&["--config", &self.0.path("config.yaml")], flags].concat())
    }
}

fn is_protected(space: &Space<'_>, proxy: &Proxy) -> bool {
    let (path, stored) = space.widget(json!({"cpuLimit": "4000m"}), &[]);
    let noisy = edited(
        &with_finalizers(&stored, &[MINE]),
        json!({"/spec/cpuLimit": "4"}),
    );
    proxy.client.put(&path, &noisy).expect_success()["spec"]["cpuLimit"] == "4000m"
}

fn wait_for_reloads(proxy: &Proxy, result: &str, count: u64) {
    wait_until("the file to be read", || {
        proxy.metric("config_reloads_total", &format!("result={result}")) == count
    });
}

#[test]
fn a_good_version_comes_into_force_and_a_bad_one_leaves_it() {
    let space = cluster().space();
    let mounted = Mounted::new();
    mounted.publish("mode: rewrite");
    let proxy = mounted.proxy(&["--preset=rabbitmq"]);
    assert!(is_protected(&space, &proxy));

    mounted.publish("\u{feff}mode: observe # for now\r\n");
    wait_for_reloads(&proxy, "ok", 1);
    assert!(!is_protected(&space, &proxy));
    assert!(
        proxy.report("config").contains("rabbitmqclusters"),
        "the preset stays"
    );

    let huge = "#\n".repeat(1 << 20);
    let bad = [
        ("mode: sideways", "sideways"),
        ("\n", "no settings"),
        ("# For the trial.\n---\n", "no settings"),
        (&huge, "larger than 1024 KiB"),
    ];
    for (failures, (text, cause)) in (1..).zip(bad) {
        mounted.publish(text);
        wait_for_reloads(&proxy, "failed", failures);
        proxy.wait_for_log(cause);
        assert_eq!(proxy.metric("config_refused", ""), 1);
        assert!(!is_protected(&space, &proxy), "{cause}");
    }

    mounted.publish("{}");
    wait_for_reloads(&proxy, "ok", 2);
    assert_eq!(proxy.metric("config_refused", ""), 0);
    assert!(is_protected(&space, &proxy));
}

#[test]
fn the_mode_flag_overrules_every_version() {
    let mounted = Mounted::new();
    mounted.publish("send: put");
    let proxy = mounted.proxy(&["--mode=observe"]);
    mounted.publish("mode: rewrite");
    wait_for_reloads(&proxy, "ok", 1);
    assert!(!is_protected(&cluster().space(), &proxy));
}

#[test]
fn a_sidecar_without_its_file_observes_until_that_comes() {
    let space = cluster().space();
    let mounted = Mounted::new();
    let proxy = mounted.proxy(&["--observe-without-config"]);
    proxy.wait_for_log("observing until it is mended");
    assert!(!is_protected(&space, &proxy));

    mounted.publish("mode: rewrite");
    wait_for_reloads(&proxy, "ok", 1);
    assert!(is_protected(&space, &proxy));
}
