//! Reaching the apiserver: [`upstream_config`] says who it is, and [`upstream`] connects to it.

pub(crate) mod upstream;
pub(crate) mod upstream_config;
