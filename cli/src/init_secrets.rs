//! `argosy init-secrets`: fills the empty Secrets of a deployment, so that no key has to be in its manifests.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use argosy_kubernetes::{Client, ControlOptions, Resource, WriteOptions};
use data_encoding::HEXLOWER;
use jiff::{Timestamp, tz::TimeZone};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ring::rand::SystemRandom;
use serde_json::{Value, json};

const VALID_YEARS: i32 = 10;

type Data = BTreeMap<&'static str, String>;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    control: ControlOptions,

    /// The Secret that gets ca.crt, tls.crt and tls.key, for mutual TLS
    #[arg(long, env = "ARGOSY_TLS_SECRET", value_name = "NAME", required_unless_present = "cache_secret")]
    tls_secret: Option<String>,

    /// The Secret that gets cacheKey and redisPassword
    #[arg(long, env = "ARGOSY_CACHE_SECRET", value_name = "NAME")]
    cache_secret: Option<String>,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let (client, namespace) = (options.control.connect().await?, &options.control.namespace);
    for (name, data) in [(options.tls_secret, certificates()?), (options.cache_secret, passwords()?)] {
        if let Some(name) = name {
            let outcome = fill(&client, namespace, &name, data).await;
            println!("{name}: {}", outcome.with_context(|| format!("cannot fill the Secret {namespace}/{name}"))?);
        }
    }
    Ok(())
}

async fn fill(client: &Client, namespace: &str, name: &str, data: Data) -> anyhow::Result<&'static str> {
    let secrets = Resource::new("", "v1", "Secret", "secrets", true);
    let stored = client.get(&secrets, Some(namespace), name).await?.context("it does not exist: create it empty")?;
    let stored: Value = serde_json::from_slice(&stored)?;
    if stored["data"].as_object().is_some_and(|data| !data.is_empty()) {
        return Ok("kept");
    }
    let patch = json!({"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}, "stringData": data});
    client.merge_patch(&secrets, Some(namespace), name, patch.to_string(), WriteOptions::new("argosy")).await?;
    Ok("filled")
}

/// The authority's key is thrown away, so that it can never sign another certificate.
fn certificates() -> anyhow::Result<Data> {
    let year = i32::from(Timestamp::now().to_zoned_datetime(TimeZone::UTC).year());
    let [mut authority, mut service] = [CertificateParams::default(), CertificateParams::new(["argosy".to_owned()])?];
    for (params, name) in [(&mut authority, "argosy-ca"), (&mut service, "argosy")] {
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_after = rcgen::date_time_ymd(year + VALID_YEARS, 12, 31);
    }
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    let (authority, key) = (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
    let certificate = service.signed_by(&key, &authority)?;
    Ok([("ca.crt", authority.pem()), ("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem())].into())
}

fn passwords() -> anyhow::Result<Data> {
    let draw = || {
        let bytes = ring::rand::generate::<[u8; 32]>(&SystemRandom::new()).map_err(|_| anyhow!("no randomness"))?;
        anyhow::Ok(HEXLOWER.encode(&bytes.expose()))
    };
    Ok([("cacheKey", draw()?), ("redisPassword", draw()?)].into())
}
