//! A cluster that is logged in to with a cloud's identity, for which Argo CD runs `argocd-k8s-auth`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Exec, SecretFault};

const PROGRAM: &str = "argocd-k8s-auth";

#[derive(Clone, PartialEq, Eq)]
pub struct CloudIdentity {
    pub cloud: Cloud,
    /// Laid over the process's variables, for this cluster alone.
    pub env: BTreeMap<String, String>,
}

/// Holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Cloud {
    Aws(Eks),
    Gcp,
    Azure,
}

/// Text that is not set is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Eks {
    pub cluster_name: String,
    pub role_arn: String,
    pub profile: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AzureLogin {
    WorkloadIdentity,
    ClientSecret,
    ManagedIdentity,
}

impl CloudIdentity {
    pub(super) fn aws(eks: Eks, env: BTreeMap<String, String>) -> Result<Self, SecretFault> {
        if eks.cluster_name.is_empty() {
            return Err(SecretFault::Cloud("AWS needs the cluster's name, in `clusterName` or --cluster-name"));
        }
        Ok(Self { cloud: Cloud::Aws(eks), env })
    }

    /// `None` for any other program.
    pub(super) fn of(Exec { command, args, env, .. }: &Exec) -> Result<Option<Self>, SecretFault> {
        if command.rsplit('/').next() != Some(PROGRAM) {
            return Ok(None);
        }
        let cloud = match args.split_first().map(|(cloud, flags)| (cloud.as_str(), flags)) {
            Some(("aws", flags)) => return Self::aws(Eks::from_flags(flags)?, env.clone()).map(Some),
            Some(("gcp", [])) => Cloud::Gcp,
            Some(("azure", [])) => {
                AzureLogin::choose(|name| env.get(name).cloned())?;
                Cloud::Azure
            }
            _ => {
                return Err(SecretFault::Cloud(
                    "argocd-k8s-auth takes `aws` with its flags, or `gcp` or `azure` alone",
                ));
            }
        };
        Ok(Some(Self { cloud, env: env.clone() }))
    }
}

impl Eks {
    fn from_flags(flags: &[String]) -> Result<Self, SecretFault> {
        let bad = SecretFault::Cloud("argocd-k8s-auth aws takes --cluster-name, --role-arn and --profile, with values");
        let (mut eks, mut words) = (Self::default(), flags.iter().map(String::as_str));
        while let Some(word) = words.next() {
            let (field, value) = match word.split_once('=').or_else(|| Some((word, words.next()?))) {
                Some(("--cluster-name", value)) => (&mut eks.cluster_name, value),
                Some(("--role-arn", value)) => (&mut eks.role_arn, value),
                Some(("--profile", value)) => (&mut eks.profile, value),
                _ => return Err(bad),
            };
            value.clone_into(field);
        }
        Ok(eks)
    }
}

impl AzureLogin {
    /// By the variables of kubelogin.
    pub fn choose(variable: impl Fn(&str) -> Option<String>) -> Result<Self, SecretFault> {
        let is_set = |name: &&str| variable(name).is_some_and(|value| !value.is_empty());
        let has_secret = ["AZURE_CLIENT_SECRET", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET"].iter().any(is_set);
        let has_certificate =
            ["AZURE_CLIENT_CERTIFICATE_PATH", "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE"].iter().any(is_set);
        match variable("AAD_LOGIN_METHOD").unwrap_or_default().as_str() {
            "" | "workloadidentity" => Ok(Self::WorkloadIdentity),
            "spn" if has_certificate && !has_secret => Err(SecretFault::Cloud(
                "a service principal's certificate is not supported: use AZURE_CLIENT_SECRET, or workloadidentity",
            )),
            "spn" => Ok(Self::ClientSecret),
            "msi" => Ok(Self::ManagedIdentity),
            _ => Err(SecretFault::Cloud("this AAD_LOGIN_METHOD is not supported: use workloadidentity, spn or msi")),
        }
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aws(_) => "AWS",
            Self::Gcp => "Google Cloud",
            Self::Azure => "Azure",
        })
    }
}

impl fmt::Debug for CloudIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CloudIdentity").field("cloud", &self.cloud).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::cluster::Connection;

    fn outcome(config: Value) -> String {
        match Connection::parse("https://a", &config.to_string()) {
            Ok(Connection { cloud: Some(identity), exec: None, .. }) => format!("{identity:?}"),
            Ok(_) => "a program".to_owned(),
            Err(fault) => fault.to_string(),
        }
    }

    #[test]
    fn argo_cds_program_is_recognised_and_what_it_cannot_mean_is_refused() {
        let auth = "argocd-k8s-auth";
        let certificate = json!({"AAD_LOGIN_METHOD": "spn", "AZURE_CLIENT_CERTIFICATE_PATH": "hunter2"});
        for (command, args, env, expected) in [
            (
                auth,
                "aws --cluster-name a --role-arn=b=c --profile d",
                json!({}),
                r#""a", role_arn: "b=c", profile: "d""#,
            ),
            ("/usr/local/bin/argocd-k8s-auth", "gcp", json!({"KEY": "hunter2"}), "Gcp"),
            (auth, "azure", json!({"AAD_LOGIN_METHOD": "msi"}), "Azure"),
            ("my-argocd-k8s-auth", "gcp", json!({}), "a program"),
            (auth, "aws", json!({}), "cluster's name"),
            (auth, "aws --cluster-name", json!({}), "with values"),
            (auth, "aws --cluster-name a --secret hunter2", json!({}), "with values"),
            (auth, "gcp hunter2", json!({}), "alone"),
            (auth, "azure", json!({"AAD_LOGIN_METHOD": "devicecode"}), "not supported"),
            (auth, "azure", certificate, "certificate is not supported"),
        ] {
            let exec = json!({"command": command, "args": args.split(' ').collect::<Vec<_>>(), "env": env});
            let outcome = outcome(json!({"execProviderConfig": exec}));
            assert!(outcome.contains(expected) && !outcome.contains("hunter2"), "{args}: {outcome}");
        }
    }

    #[test]
    fn aws_auth_config_comes_before_a_program() {
        let config =
            json!({"awsAuthConfig": {"clusterName": "a", "roleARN": "b"}, "execProviderConfig": {"command": "c"}});
        assert!(outcome(config).contains(r#"cluster_name: "a", role_arn: "b""#));
    }
}
