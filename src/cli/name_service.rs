//! Keeps a static binary from loading the host's libraries.

/// For a name lookup, glibc loads each module that the host's `nsswitch.conf` names, such as `myhostname`.
/// That brings the host's own glibc into a static binary, which then dies. `files` and `dns` are built in
/// since 2.34, and this call overrules the file: `__nss_configure_lookup` in
/// <https://sourceware.org/git/?p=glibc.git;a=blob;f=nss/nss_database.c;hb=glibc-2.36>.
#[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
#[allow(unsafe_code, reason = "there is no safe wrapper")]
pub(super) fn use_only_what_is_built_in() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // The user's entry is read to find a home folder.
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that live for ever, and no other thread has started.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static")))]
pub(super) fn use_only_what_is_built_in() {}
