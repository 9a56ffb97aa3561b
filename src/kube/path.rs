//! A path in an object, with the form of it that may be shown.

use super::managed_fields::Step;
use super::schema::SchemaPlace;
use super::wire::json::push_step;

/// The fields that are named where there is no schema to ask. No other key is shown there, so a map's
/// key can give away no more than that it is one of these words.
const COMMON_FIELDS: &str = "annotations conditions containers creationTimestamp env finalizers image \
    labels limits metadata replicas requests resources spec template volumes";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldPath {
    /// A JSON pointer. In protobuf without types, the steps outside metadata are field numbers.
    pub pointer: String,
    /// The same with `*` for map keys, list indexes and field numbers. Keys can be data, so only this
    /// form is logged or reported.
    pub masked: String,
}

impl FieldPath {
    /// A path of `managedFields`, in which no element has an index.
    pub(crate) fn of_steps(steps: &[Step], mut place: SchemaPlace<'_>) -> Self {
        let mut path = Self::default();
        for step in steps {
            place = step.beneath(place);
            match step.name() {
                Some(key) => path.push_key(key, place),
                None => path.push_masked("*"),
            }
        }
        path
    }

    /// Adds the key of the member at `place`. It is shown if it is the name of a field.
    pub fn push_key(&mut self, key: &str, place: SchemaPlace<'_>) {
        let is_field = match place {
            _ if super::go_types::protobuf::is_unnamed(key) => false,
            SchemaPlace::Property(_) | SchemaPlace::Undeclared => true,
            SchemaPlace::Entry(_) => false,
            // With no schema to ask, only what every object has is taken for a field.
            SchemaPlace::Schemaless | SchemaPlace::Unknown => {
                matches!(&*self.masked, "" | "/metadata")
                    || COMMON_FIELDS.split(' ').any(|own| own == key)
            }
        };
        if is_field {
            self.push_field(key)
        } else {
            self.push_masked(key)
        }
    }

    /// Adds a key that is known to be the name of a field.
    pub fn push_field(&mut self, name: &str) {
        push_step(&mut self.pointer, name);
        push_step(&mut self.masked, name);
    }

    /// Adds an index, a field number or a map's key.
    pub fn push_masked(&mut self, step: &str) {
        push_step(&mut self.pointer, step);
        self.masked.push_str("/*");
    }

    /// The memory that its texts take.
    pub fn bytes(&self) -> usize {
        self.pointer.capacity() + self.masked.capacity()
    }
}
