//! A Kubernetes Secret with its values decoded.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

/// The label that says what a Secret describes: `cluster`, `repository` or `repo-creds`.
pub const TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";

/// `kubectl apply` copies the whole Secret, values included, into this annotation.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub data: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SecretError {
    #[error("the object is not a Secret")]
    Malformed,
    #[error("the key {key:?} of Secret {name:?} is not base64")]
    NotBase64 { name: String, key: String },
}

#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
    data: Option<BTreeMap<String, Option<String>>>,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Secret {
    /// Reads a Secret as the API server returns it.
    pub fn from_json(json: &[u8]) -> Result<Self, SecretError> {
        // serde's messages quote values, so they are dropped.
        let Stored { metadata, data } = serde_json::from_slice(json).map_err(|_| SecretError::Malformed)?;
        let data = data
            .into_iter()
            .flatten()
            .map(|(key, value)| match STANDARD.decode(value.unwrap_or_default()) {
                Ok(bytes) => Ok((key, String::from_utf8_lossy(&bytes).into_owned())),
                Err(_) => Err(SecretError::NotBase64 { name: metadata.name.clone(), key }),
            })
            .collect::<Result<_, _>>()?;
        let mut annotations = metadata.annotations.unwrap_or_default();
        annotations.remove(LAST_APPLIED);
        Ok(Self { name: metadata.name, labels: metadata.labels.unwrap_or_default(), annotations, data })
    }

    /// The value of a key, or the empty string.
    pub fn value(&self, key: &str) -> &str {
        self.data.get(key).map_or("", String::as_str)
    }

    /// The value of [`TYPE_LABEL`], or the empty string.
    pub fn secret_type(&self) -> &str {
        self.labels.get(TYPE_LABEL).map_or("", String::as_str)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").field("name", &self.name).field("keys", &self.data.keys()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn decodes_values_and_never_shows_them() {
        let stored = json!({
            "metadata": {"name": "a", "labels": {TYPE_LABEL: "cluster"}, "annotations": {LAST_APPLIED: "hunter2"}},
            "data": {"password": STANDARD.encode("hunter2"), "empty": null},
        });
        let secret = Secret::from_json(stored.to_string().as_bytes()).unwrap();
        assert_eq!((secret.value("password"), secret.value("empty"), secret.secret_type()), ("hunter2", "", "cluster"));
        assert!(secret.annotations.is_empty());
        assert!(!format!("{secret:?}").contains("hunter2"));
    }

    #[test]
    fn errors_quote_no_value() {
        for data in [json!("hunter2!"), json!({"password": "hunter2!"})] {
            let stored = json!({"metadata": {"name": "a"}, "data": data}).to_string();
            assert!(!Secret::from_json(stored.as_bytes()).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
