//! Reads files as people save them: configs, kubeconfigs and manifests, in YAML or JSON.
//!
//! [`text`] turns bytes into documents, and [`objects`] finds the Kubernetes objects in those.
//! Opening the files is up to `crate::files`.

pub mod objects;
pub mod text;
