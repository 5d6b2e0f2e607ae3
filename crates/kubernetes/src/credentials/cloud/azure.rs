//! A token of Entra ID for AKS, by the variables that kubelogin reads.

use std::sync::Arc;

use argosy_model::cluster::AzureLogin;
use azure_core::{cloud::CloudConfiguration, credentials::TokenCredential, error::ErrorKind, http::ClientOptions};
use azure_identity::{
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions, ManagedIdentityCredential,
    ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};

use super::{Answer, Token, causes, system_cause, variable};

/// The same in every tenant.
const AKS_APPLICATION: &str = "6dae42f8-4368-4678-94ff-3960e28e3630";

pub(super) async fn token() -> Answer {
    let application = variable("AAD_SERVER_APPLICATION_ID").unwrap_or_else(|| AKS_APPLICATION.into());
    let scope = format!("{}/.default", application.trim_end_matches("/.default"));
    let token = credential()?.get_token(&[&scope], None).await.map_err(|error| explain(&error))?;
    let expiry =
        jiff::Timestamp::from_second(token.expires_on.unix_timestamp()).map_err(|_| "its expiry is not valid")?;
    Ok(Token { text: token.token.secret().to_owned(), expiry: Some(expiry) })
}

fn credential() -> Result<Arc<dyn TokenCredential>, String> {
    let login = AzureLogin::choose(variable).map_err(|fault| fault.to_string())?;
    let client_options = ClientOptions { cloud: cloud()?.map(Arc::new), ..ClientOptions::default() };
    let either = |name, older| variable(name).or_else(|| variable(older)).ok_or(format!("{name} is not set"));
    let required = |name| either(name, name);
    let client_id = either("AZURE_CLIENT_ID", "AAD_SERVICE_PRINCIPAL_CLIENT_ID");
    // These errors are about settings, and quote no secret.
    let unfit = |error: azure_core::Error| error.to_string();
    Ok(match login {
        AzureLogin::WorkloadIdentity => WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
            credential_options: ClientAssertionCredentialOptions { client_options },
            client_id: Some(client_id?),
            tenant_id: Some(required("AZURE_TENANT_ID")?),
            token_file_path: Some(required("AZURE_FEDERATED_TOKEN_FILE")?.into()),
        }))
        .map_err(unfit)?,
        AzureLogin::ClientSecret => {
            let secret = either("AZURE_CLIENT_SECRET", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET")?.into();
            let options = Some(ClientSecretCredentialOptions { client_options });
            ClientSecretCredential::new(&required("AZURE_TENANT_ID")?, client_id?, secret, options).map_err(unfit)?
        }
        AzureLogin::ManagedIdentity => {
            let user_assigned_id = client_id.ok().map(UserAssignedId::ClientId);
            ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions { user_assigned_id, client_options }))
                .map_err(unfit)?
        }
    })
}

/// With `None`, the crate takes `AZURE_AUTHORITY_HOST`, or else the public cloud.
fn cloud() -> Result<Option<CloudConfiguration>, &'static str> {
    let name = variable("AAD_ENVIRONMENT_NAME").filter(|_| variable("AZURE_AUTHORITY_HOST").is_none());
    match name.unwrap_or_default().to_lowercase().as_str() {
        "" | "azurecloud" | "azurepubliccloud" => Ok(None),
        "azurechinacloud" => Ok(Some(CloudConfiguration::AzureChina)),
        "azureusgovernment" | "azureusgovernmentcloud" => Ok(Some(CloudConfiguration::AzureGovernment)),
        _ => Err("this AAD_ENVIRONMENT_NAME is not known: set AZURE_AUTHORITY_HOST"),
    }
}

fn explain(error: &azure_core::Error) -> String {
    let refusal = causes(error).find_map(|cause| match cause.downcast_ref::<azure_core::Error>()?.kind() {
        ErrorKind::HttpResponse { status, error_code, .. } => Some((u16::from(*status), error_code.clone())),
        _ => None,
    });
    match refusal {
        Some((status, Some(code))) => format!("Entra ID answers {status} with AADSTS{code}"),
        Some((status, None)) => format!("the token service answers {status}"),
        None => format!("the token service cannot be reached, or gives no token{}", system_cause(error)),
    }
}
