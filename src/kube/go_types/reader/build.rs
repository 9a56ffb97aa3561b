//! Turns descriptors into forms.

use std::collections::HashMap;

use super::descriptor::{Descriptors, ReflectKind};
use super::fields::{self, VisibleField};
use super::{ReadError, Result};
use crate::kube::go_types::{Id, KindEntry, Layout, Omit, Opaque, Primitive, StructField};

/// Bounds the result. Kubernetes' own programs take a twentieth of it.
const MAX_BYTES: usize = 8 << 20;
const UNKNOWN: Layout = Layout::Opaque(Opaque::Unknown);
const FIRST_WITH_OMITZERO: u32 = 24;

pub(super) fn build(
    descriptors: &mut Descriptors<'_>,
    addresses: &[u64],
) -> Result<(Vec<KindEntry>, Vec<Layout>)> {
    let mut builder = FormBuilder {
        descriptors,
        forms: Vec::new(),
        ids: HashMap::new(),
        shared: HashMap::new(),
        pending: Vec::new(),
        bytes: 0,
    };
    let mut kinds = Vec::new();
    for address in addresses {
        kinds.extend(builder.kind(*address)?);
    }
    while let Some((descriptor, id)) = builder.pending.pop() {
        builder.forms[id as usize] = builder.container(descriptor)?;
    }
    kinds.sort();
    builder.forms.shrink_to_fit();
    Ok((kinds, builder.forms))
}

struct FormBuilder<'a, 'b> {
    descriptors: &'a mut Descriptors<'b>,
    forms: Vec<Layout>,
    /// By descriptor.
    ids: HashMap<u64, Id>,
    /// The forms that many types have in common.
    shared: HashMap<Layout, Id>,
    /// Containers that have an id but no form yet, since they may hold themselves.
    pending: Vec<(u64, Id)>,
    bytes: usize,
}

impl FormBuilder<'_, '_> {
    fn kind(&mut self, descriptor: u64) -> Result<Option<KindEntry>> {
        let qualified = self.descriptors.name(descriptor)?;
        let (_, name) = qualified.split_once('.').ok_or(ReadError::Layout)?;
        let is_generic = name.contains('[');
        if is_generic {
            return Ok(None);
        }
        let package = self.descriptors.package(descriptor)?;
        self.charge(size_of::<KindEntry>() + name.len() + package.len())?;
        Ok(Some(KindEntry {
            name: name.into(),
            package: package.into(),
            form: self.id(descriptor)?,
        }))
    }

    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES {
            return Err(ReadError::TooLarge);
        }
        Ok(())
    }

    fn push(&mut self, form: Layout) -> Id {
        self.forms.push(form);
        (self.forms.len() - 1) as Id
    }

    fn share(&mut self, form: Layout) -> Id {
        if let Some(id) = self.shared.get(&form) {
            return *id;
        }
        let id = self.push(form.clone());
        self.shared.insert(form, id);
        id
    }

    fn id(&mut self, descriptor: u64) -> Result<Id> {
        if let Some(id) = self.ids.get(&descriptor) {
            return Ok(*id);
        }
        self.charge(size_of::<Layout>())?;
        let id = match self.simple(descriptor)? {
            Some(form) => self.share(form),
            None => {
                let id = self.push(UNKNOWN);
                self.pending.push((descriptor, id));
                id
            }
        };
        self.ids.insert(descriptor, id);
        Ok(id)
    }

    /// The form of a type that is no container.
    fn simple(&mut self, descriptor: u64) -> Result<Option<Layout>> {
        let kind = self.descriptors.kind(descriptor)?;
        if self.descriptors.methods(descriptor)?.has_codec {
            return Ok(Some(Layout::Opaque(self.opaque(descriptor, kind)?)));
        }
        Ok(Some(match kind {
            ReflectKind::Bool => Layout::Scalar(Primitive::Bool),
            ReflectKind::Byte | ReflectKind::Integer => Layout::Scalar(Primitive::Integer),
            ReflectKind::Float => Layout::Scalar(Primitive::Float),
            ReflectKind::String if self.descriptors.name(descriptor)? == "json.Number" => UNKNOWN,
            ReflectKind::String => Layout::Scalar(Primitive::String),
            ReflectKind::Interface => Layout::Pointer(self.share(UNKNOWN)),
            ReflectKind::Pointer => self.pointer(descriptor)?,
            ReflectKind::Other => UNKNOWN,
            ReflectKind::Map | ReflectKind::Slice | ReflectKind::Struct => return Ok(None),
        }))
    }

    fn pointer(&mut self, descriptor: u64) -> Result<Layout> {
        let target = self.descriptors.element(descriptor)?;
        Ok(Layout::Pointer(match self.descriptors.kind(target)? {
            ReflectKind::Pointer | ReflectKind::Interface => self.share(UNKNOWN),
            _ => self.id(target)?,
        }))
    }

    fn opaque(&mut self, descriptor: u64, kind: ReflectKind) -> Result<Opaque> {
        if kind != ReflectKind::Struct {
            return Ok(Opaque::Unknown);
        }
        let package = self.descriptors.package(descriptor)?;
        if !package.starts_with("k8s.io/apimachinery/") {
            return Ok(Opaque::Unknown);
        }
        Ok(match self.descriptors.name(descriptor)?.as_str() {
            "resource.Quantity" => Opaque::Quantity,
            "v1.Duration" => Opaque::Duration,
            "v1.Time" | "v1.MicroTime" => Opaque::Time,
            "intstr.IntOrString" => Opaque::IntOrString,
            "runtime.RawExtension" => Opaque::RawExtension,
            "v1.FieldsV1" => Opaque::FieldsV1,
            _ => Opaque::Unknown,
        })
    }

    fn container(&mut self, descriptor: u64) -> Result<Layout> {
        let kind = self.descriptors.kind(descriptor)?;
        if kind == ReflectKind::Struct {
            let Some(fields) = fields::visible(self.descriptors, descriptor)? else {
                return Ok(UNKNOWN);
            };
            let fields: Result<_> = fields.into_iter().map(|field| self.field(field)).collect();
            return fields.map(Layout::Struct);
        }

        // A slice's element, or a map's key.
        let first = self.descriptors.element(descriptor)?;
        let has_codec = self.descriptors.methods(first)?.has_codec;
        Ok(match (kind, self.descriptors.kind(first)?) {
            (ReflectKind::Map, _) | (_, ReflectKind::Byte) if has_codec => UNKNOWN,
            (ReflectKind::Map, _) => {
                let value = self.descriptors.map_value(descriptor)?;
                Layout::Map(self.id(value)?)
            }
            (_, ReflectKind::Byte) => Layout::Bytes,
            _ => Layout::List(self.id(first)?),
        })
    }

    fn field(&mut self, field: VisibleField) -> Result<StructField> {
        self.charge(size_of::<StructField>() + field.name.len())?;
        let mut form = self.id(field.descriptor)?;
        if field.tag.is_quoted {
            form = self.quoted(form);
        }

        let pointers = field
            .through
            .iter()
            .filter_map(|embedding| embedding.pointer)
            .collect();
        let omit = self.omit(&field)?;
        let (number, within) = match field.through[..] {
            [] => (field.number, None),
            [only] if only.pointer.is_none() && only.number.is_some() => {
                (field.number, only.number)
            }
            _ => (None, None),
        };
        Ok(StructField {
            name: field.name.into(),
            form,
            omit,
            pointers,
            number,
            within,
        })
    }

    fn quoted(&mut self, id: Id) -> Id {
        match self.forms[id as usize] {
            Layout::Scalar(scalar) => self.share(Layout::Quoted(scalar)),
            Layout::Pointer(target) => {
                let target = self.quoted(target);
                self.share(Layout::Pointer(target))
            }
            _ => id,
        }
    }

    fn omit(&mut self, field: &VisibleField) -> Result<Omit> {
        let kind = self.descriptors.kind(field.descriptor)?;
        let opaque = match self.simple(field.descriptor)? {
            Some(Layout::Opaque(opaque)) => Some(opaque),
            _ => None,
        };
        let omits_empty = field.tag.omits_empty && kind != ReflectKind::Struct;
        let omits_zero = field.tag.omits_zero && self.descriptors.minor >= FIRST_WITH_OMITZERO;

        Ok(match kind {
            _ if !omits_empty && !omits_zero => Omit::Never,
            _ if opaque == Some(Opaque::Time) => Omit::Zero,
            _ if opaque.is_some() => Omit::Unknown,
            _ if omits_zero && self.decides_own_zero(field.descriptor, kind)? => Omit::Unknown,
            ReflectKind::Pointer | ReflectKind::Interface => Omit::Nil,
            ReflectKind::Struct => Omit::Zero,
            ReflectKind::Map | ReflectKind::Slice if !omits_empty => Omit::Nil,
            _ => Omit::Empty,
        })
    }

    fn decides_own_zero(&mut self, descriptor: u64, kind: ReflectKind) -> Result<bool> {
        let owner = match kind {
            ReflectKind::Interface => return Ok(true),
            ReflectKind::Pointer => self.descriptors.element(descriptor)?,
            _ => descriptor,
        };
        Ok(self.descriptors.methods(owner)?.has_is_zero)
    }
}
