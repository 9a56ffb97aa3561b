//! Closed sets of names: enums whose variants are also config values or metric labels.

/// Declares an enum with `label`, `ALL`, `Display` and serde support, all from one list of names.
macro_rules! labels {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $label:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        $visibility enum $name {
            $($(#[$doc])* #[serde(rename = $label)] $variant,)*
        }

        impl $name {
            #[allow(dead_code, reason = "not every set is ever listed")]
            $visibility const ALL: &[Self] = &[$(Self::$variant),*];

            $visibility fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.label())
            }
        }
    };
}

pub(crate) use labels;
