//! Absent, null and empty are one value in Argo CD's resources.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(crate) fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads `{}` as absent.
pub(crate) fn none_if_empty<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    Ok(Option::<T>::deserialize(deserializer)?.filter(|value| !is_empty(value)))
}

pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            // In Helm values, a null removes one of the chart's defaults.
            if name != "valuesObject" {
                drop_nulls(field);
            }
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Declares a struct whose fields may all be absent, and are left out when empty.
/// Fields under `required` are always written, because Argo CD's schema demands them.
/// What the struct does not name is kept in `unknown`.
macro_rules! record {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }
        $(required { $($(#[$required_meta:meta])* pub $required:ident: $required_type:ty,)* })?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, serde::Serialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $($($(#[$required_meta])* pub $required: $required_type,)*)?
            $(
                $(#[$field_meta])*
                #[serde(skip_serializing_if = "crate::empty::is_empty")]
                pub $field: $type,
            )*
            /// Fields that this version does not know.
            #[serde(flatten)]
            pub unknown: serde_json::Map<String, serde_json::Value>,
        }
    };
}
pub(crate) use record;
