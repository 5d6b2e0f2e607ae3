//! A token for EKS is a signed URL of STS, by which the cluster asks who has signed it.

use std::time::{Duration, SystemTime};

use argosy_model::cluster::Eks;
use aws_config::{
    BehaviorVersion, SdkConfig, profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig,
    sts::AssumeRoleProvider,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider, error::CredentialsError},
};
use aws_sdk_sts::{
    config::{
        SharedHttpClient,
        endpoint::{DefaultResolver, Params, ResolveEndpoint},
    },
    error::{BoxError, ProvideErrorMetadata},
    operation::{assume_role::AssumeRoleError, assume_role_with_web_identity::AssumeRoleWithWebIdentityError},
};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign},
    sign::v4,
};
use aws_smithy_http_client::{
    Connector,
    proxy::ProxyConfig,
    tls::{self, rustls_provider::CryptoMode},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::{Answer, Token, causes, system_cause};

/// EKS accepts a signature for this long, whatever the URL says.
const LIFE: Duration = Duration::from_secs(15 * 60);
/// The most that old authenticators let the URL say.
const STATED_LIFE: Duration = Duration::from_secs(60);

pub(super) async fn token(eks: &Eks) -> Answer {
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http_client());
    if !eks.profile.is_empty() {
        loader = loader.profile_name(&eks.profile);
    }
    let config = loader.load().await;
    let region = config.region().ok_or("no region is known: set AWS_REGION")?;
    let credentials = credentials(eks, &config).await.map_err(|error| explain(&error))?;
    let now = SystemTime::now();
    let expiry = credentials.expiry().into_iter().fold(now + LIFE, SystemTime::min);
    let sign = async {
        let place =
            Params::builder().region(region.as_ref()).set_use_fips(config.use_fips().or(Some(false))).build()?;
        let endpoint = DefaultResolver::new().resolve_endpoint(&place).await?;
        presign(endpoint.url(), region.as_ref(), &eks.cluster_name, credentials, now)
    };
    let url = sign.await.map_err(|_| "the region or the cluster's name is malformed")?;
    let expiry = expiry.try_into().map_err(|_| "the credentials have no valid expiry")?;
    Ok(Token { text: format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url)), expiry: Some(expiry) })
}

async fn credentials(eks: &Eks, config: &SdkConfig) -> Result<Credentials, CredentialsError> {
    let own = match eks.profile.as_str() {
        "" => config.credentials_provider().ok_or_else(CredentialsError::not_loaded_no_source)?,
        // The usual chain would prefer keys in the environment to a profile that was asked for.
        name => {
            let reach = ProviderConfig::without_region().with_region(config.region().cloned());
            let profile = ProfileFileCredentialsProvider::builder().configure(&reach.with_http_client(http_client()));
            SharedCredentialsProvider::new(profile.profile_name(name).build())
        }
    };
    let own = own.provide_credentials().await?;
    if eks.role_arn.is_empty() {
        return Ok(own);
    }
    let role = AssumeRoleProvider::builder(&eks.role_arn).session_name("argosy").configure(config);
    role.build_from_provider(own).await.provide_credentials().await
}

fn presign(sts: &str, region: &str, cluster: &str, who: Credentials, now: SystemTime) -> Result<String, BoxError> {
    let url = format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", sts.trim_end_matches('/'));
    let mut settings = SigningSettings::default();
    (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(STATED_LIFE));
    let identity = who.into();
    let how = v4::SigningParams::builder().identity(&identity).region(region).name("sts").time(now).settings(settings);
    let request = SignableRequest::new("GET", &url, [("x-k8s-aws-id", cluster)].into_iter(), SignableBody::empty())?;
    let (signature, _) = sign(request, &how.build()?.into())?.into_parts();
    let mut request = http::Request::get(&url).body(())?;
    signature.apply_to_request_http1x(&mut request);
    Ok(request.uri().to_string())
}

/// The crate's own default would bring a second TLS library.
fn http_client() -> SharedHttpClient {
    aws_smithy_http_client::Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder().proxy_config(ProxyConfig::from_env());
        connector.set_connector_settings(settings.cloned()).set_sleep_impl(components.and_then(|all| all.sleep_impl()));
        connector.tls_provider(tls::Provider::Rustls(CryptoMode::Ring)).build()
    })
}

fn explain(error: &CredentialsError) -> String {
    let refusal = causes(error).find_map(|cause| {
        let of_role = cause.downcast_ref::<AssumeRoleError>().map(|error| ("AssumeRole", error.code()));
        let of_token = cause.downcast_ref::<AssumeRoleWithWebIdentityError>();
        of_role.or(of_token.map(|error| ("AssumeRoleWithWebIdentity", error.code())))
    });
    match (refusal, error) {
        (Some((action, code)), _) => format!("STS answers {action} with {}", code.unwrap_or("an error")),
        (_, CredentialsError::CredentialsNotLoaded(_)) => {
            "no credentials were found: give the shards' ServiceAccount a role, or check the profile".into()
        }
        (_, CredentialsError::InvalidConfiguration(_)) => {
            "the profile or an AWS_ variable is missing, malformed or asks for SSO, which is not supported".into()
        }
        _ => format!("the source of the credentials cannot be read or reached{}", system_cause(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signature is botocore's for the same request.
    #[test]
    fn the_url_is_signed_with_the_clusters_name() {
        let who = Credentials::new("AKID", "secret", Some("a/b+c=".into()), None, "test");
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        let url = presign("https://sts.eu-west-1.amazonaws.com", "eu-west-1", "shop", who, now).unwrap();
        assert!(url.contains("X-Amz-SignedHeaders=host%3Bx-k8s-aws-id"), "{url}");
        assert!(
            url.contains("X-Amz-Signature=af4988d7235274e48d7658994d014b3b0eb5e3f01256265f0cd2920f38a34111"),
            "{url}"
        );
    }
}
