//! How much memory this process may have, and giving it back after a peak.

/// Where a container sees its own limit, under cgroup v2 and v1:
/// <https://docs.kernel.org/admin-guide/cgroup-v2.html#memory-interface-files>.
const LIMIT_FILES: [&str; 2] = [
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
];

/// The limit that the kernel enforces. That may be a LimitRange's default, which `inject` never saw.
pub(crate) fn container_limit() -> Option<usize> {
    LIMIT_FILES
        .iter()
        .find_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
}

/// By itself, glibc returns only what is free at the very end of its heap:
/// <https://man7.org/linux/man-pages/man3/malloc_trim.3.html>.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "there is no safe wrapper")]
pub(super) fn give_back() {
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn give_back() {}
