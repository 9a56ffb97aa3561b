//! The running proxy. [`app`] wires it together, and [`proxy`] takes each request.

pub(crate) mod app;
pub(crate) mod copies;
pub(crate) mod live_config;
pub(crate) mod lookup;
pub(crate) mod own_credentials;
pub(crate) mod proxy;
pub(crate) mod telemetry;
pub(crate) mod type_sources;
