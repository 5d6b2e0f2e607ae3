//! The child's side. It ends with its input, and so with its parent.

use std::io::Write;

use argosy_model::cluster::Cloud;

use super::{aws, azure, gcp};

/// The hidden command `argosy cloud-token`. `cloud` is JSON.
pub async fn serve_cloud_tokens(cloud: &str) -> anyhow::Result<()> {
    argosy_service::crypto_provider();
    let (cloud, mut google): (Cloud, _) = (serde_json::from_str(cloud)?, None);
    // This is not a worker of the runtime, so blocking here holds up no renewal.
    for line in std::io::stdin().lines() {
        line?;
        let answer = match &cloud {
            Cloud::Aws(eks) => aws::token(eks).await,
            Cloud::Gcp => gcp::token(&mut google).await,
            Cloud::Azure => azure::token().await,
        };
        writeln!(std::io::stdout(), "{}", serde_json::to_string(&answer)?)?;
    }
    Ok(())
}
