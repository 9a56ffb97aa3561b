//! A Go program's struct types, as far as they decide what it writes.
//!
//! [`reader`] takes a [`Program`] from an executable, and [`saved`] from a file. A program has
//! [`GoKind`]s, and each of those a [`Type`]. `fit` says whether a type wrote a body, and `value`
//! what it would write for a stored value. Finding the executable is up to `type_sources`.
//!
//! The rules are those of <https://github.com/golang/go/blob/go1.26.0/src/encoding/json/encode.go>.

mod describe;
mod fingerprint;
mod fit;
mod place;
pub mod protobuf;
pub mod reader;
pub mod saved;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kube::api::Encoding;
pub(crate) use place::GoPlace;
pub use value::Answer;

/// An index into a program's layouts.
type Id = u32;

/// The kinds of one executable, with every type that they hold.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The executable's file name.
    pub name: String,
    /// Such as `go1.22.5`.
    pub go: String,
    kinds: Vec<KindEntry>,
    forms: Vec<Layout>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct KindEntry {
    name: Box<str>,
    package: Box<str>,
    form: Id,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Layout {
    Scalar(Primitive),
    /// A scalar with the `,string` option.
    Quoted(Primitive),
    Bytes,
    /// Never to another pointer. An interface is a pointer to something opaque.
    Pointer(Id),
    List(Id),
    Map(Id),
    /// With embedded structs flattened, in the order in which Go writes them.
    Struct(Box<[StructField]>),
    /// It has a marshaller or an unmarshaller of its own.
    Opaque(Opaque),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Primitive {
    Bool,
    Integer,
    Float,
    String,
}

/// All but `Unknown` are apimachinery's, whose habits are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Opaque {
    Quantity,
    Duration,
    Time,
    IntOrString,
    RawExtension,
    FieldsV1,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct StructField {
    /// In JSON.
    name: Box<str>,
    form: Id,
    omit: Omit,
    /// The embedded pointers that lead to it, outermost first, each by a number of its own. It is
    /// written only if they are set.
    #[serde(default, skip_serializing_if = "<[u16]>::is_empty")]
    pointers: Box<[u16]>,
    /// In protobuf.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    number: Option<u16>,
    /// The number of the embedded struct that holds it, which in protobuf is a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    within: Option<u16>,
}

/// When the encoder leaves a field out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Omit {
    Never,
    Nil,
    /// A zero scalar, or a list or map without entries.
    Empty,
    /// A struct whose fields are all zero.
    Zero,
    /// The type's own code decides.
    Unknown,
}

/// The programs that may have made a write.
#[derive(Debug, Clone, Default)]
pub struct Programs(Arc<[Arc<Program>]>);

impl FromIterator<Arc<Program>> for Programs {
    fn from_iter<I: IntoIterator<Item = Arc<Program>>>(programs: I) -> Self {
        let mut distinct: Vec<Arc<Program>> = Vec::new();
        for program in programs {
            if !distinct.contains(&program) {
                distinct.push(program);
            }
        }
        Self(distinct.into())
    }
}

impl Programs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Program>> {
        self.0.iter()
    }

    /// Tells these programs from any others, for as long as they live.
    pub fn addresses(&self) -> Vec<usize> {
        self.iter()
            .map(|program| Arc::as_ptr(program).addr())
            .collect()
    }

    /// The structs of this name.
    pub fn kinds<'a>(&'a self, name: &str) -> impl Iterator<Item = GoKind<'a>> {
        let all = self.0.iter().flat_map(|program| program.kinds());
        all.filter(move |kind| kind.name == name)
    }
}

impl Program {
    pub fn kinds(&self) -> impl Iterator<Item = GoKind<'_>> {
        self.kinds.iter().map(|kind| GoKind {
            name: &kind.name,
            package: &kind.package,
            root: Type::at(&self.forms, kind.form),
        })
    }
}

/// A struct that embeds ObjectMeta.
#[derive(Debug, Clone, Copy)]
pub struct GoKind<'a> {
    pub name: &'a str,
    package: &'a str,
    pub root: Type<'a>,
}

impl GoKind<'_> {
    /// Such as `k8s.io/api/apps/v1.Deployment`.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.package, self.name)
    }

    /// Whether it is one of Kubernetes' own. A custom kind may have the same name, as Knative's Service does.
    pub fn is_built_in(&self) -> bool {
        self.package.contains("k8s.io/api/")
    }

    /// Whether its package is named like an API version, such as `v1beta1`, and not like this one.
    pub fn is_of_another_version(&self, version: &str) -> bool {
        let package = self.package.rsplit('/').next().unwrap_or_default();
        package != version && is_api_version(package)
    }
}

/// The pattern is `kubeVersionRegex` in
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/version/helpers.go>.
fn is_api_version(name: &str) -> bool {
    let Some(rest) = name.strip_prefix('v') else {
        return false;
    };
    match rest.split_once("alpha").or(rest.split_once("beta")) {
        Some((major, minor)) => major.parse::<u32>().is_ok() && minor.parse::<u32>().is_ok(),
        None => rest.parse::<u32>().is_ok(),
    }
}

/// One Go type, with the means to reach those that it holds.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    forms: &'a [Layout],
    form: &'a Layout,
}

impl std::fmt::Debug for Type<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.form.fmt(f)
    }
}

/// A struct's field.
#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    field: &'a StructField,
    pub of_type: Type<'a>,
}

impl<'a> Type<'a> {
    fn at(forms: &'a [Layout], id: Id) -> Self {
        Self {
            forms,
            form: &forms[id as usize],
        }
    }

    fn sibling(self, id: Id) -> Self {
        Self::at(self.forms, id)
    }

    /// Tells this type from every other, for as long as its program lives.
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.form).addr()
    }

    /// What a pointer points to. Any other type is itself.
    pub fn pointee(self) -> Self {
        match self.form {
            Layout::Pointer(target) => self.sibling(*target),
            _ => self,
        }
    }

    pub fn is_struct(self) -> bool {
        matches!(self.form, Layout::Struct(_))
    }

    /// Whether this is a Go `string` with no marshaller, which is written exactly as it was read.
    pub fn is_plain_string(self) -> bool {
        matches!(self.form, Layout::Scalar(Primitive::String))
    }

    pub fn is_container(self) -> bool {
        matches!(
            self.form,
            Layout::Struct(_) | Layout::List(_) | Layout::Map(_)
        )
    }

    pub fn opaque(self) -> Option<Opaque> {
        match self.form {
            Layout::Opaque(opaque) => Some(*opaque),
            _ => None,
        }
    }

    /// The type of a list's elements, or of a map's values.
    pub fn entries(self) -> Option<Self> {
        match self.form {
            Layout::List(inner) | Layout::Map(inner) => Some(self.sibling(*inner)),
            _ => None,
        }
    }

    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        let fields: &[StructField] = match self.form {
            Layout::Struct(fields) => fields,
            _ => &[],
        };
        fields.iter().map(move |field| Member {
            field,
            of_type: self.sibling(field.form),
        })
    }

    pub fn member(self, name: &str) -> Option<Member<'a>> {
        self.members().find(|member| *member.field.name == *name)
    }
}

impl<'a> Member<'a> {
    /// In JSON.
    pub fn name(self) -> &'a str {
        &self.field.name
    }

    /// When this field is left out. Generated protobuf code takes no notice of JSON's options.
    fn omit(self, encoding: Encoding) -> Omit {
        match (encoding, self.of_type.form) {
            (Encoding::Json, _) => self.field.omit,
            (Encoding::Protobuf, Layout::Pointer(_) | Layout::Bytes) => Omit::Nil,
            (Encoding::Protobuf, Layout::List(_) | Layout::Map(_)) => Omit::Empty,
            (Encoding::Protobuf, _) => Omit::Never,
        }
    }

    pub fn is_always_written(self, encoding: Encoding) -> bool {
        self.omit(encoding) == Omit::Never
    }
}
