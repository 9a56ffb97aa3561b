#![no_main]

use putpatch::kube::api::{Query, Target, encode, field_manager, is_watch};

libfuzzer_sys::fuzz_target!(|url: &str| {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    is_watch(path, query);
    assert!(field_manager(&Query::parse(query).unwrap_or_default(), path).len() <= 128);
    // A lookup must name the very object that the PUT does.
    if let Some(target) = Target::parse(path)
        .filter(|target| !target.name.is_empty() && target.subresource.is_empty())
    {
        assert_eq!(
            Target::parse(&format!(
                "{}/{}",
                target.collection_path(),
                encode(&target.name)
            )),
            Some(target)
        );
    }
});
