//! Clusters with cloud identity. The token services, and the clusters' authenticator, are stand-ins on loopback.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use tempfile::TempDir;

use crate::mock::{Call, Mock, ok};
use crate::world::*;

/// A cluster that admits every token that has the word `issued`.
struct Cloud {
    w: World,
    cluster: Namespace,
    authenticator: Mock,
    folder: TempDir,
}

impl Cloud {
    fn new() -> Self {
        let (w, folder) = (World::new(), tempfile::tempdir().unwrap());
        let authenticator = Mock::start(|call| {
            let user = json!({"username": "cloud", "groups": ["system:masters"]});
            let status = json!({"authenticated": token(call).contains("issued"), "user": user});
            ("200 OK\r\nContent-Type: application/json".into(), call.body.with(json!({"status": status})))
        });
        let config = json!({
            "kind": "Config", "apiVersion": "v1", "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": authenticator.url}}],
        });
        let file = folder.path().join("webhook");
        std::fs::write(&file, config.to_string()).unwrap();
        let cluster = w.second_cluster(&[&format!("--authentication-token-webhook-config-file={}", file.display())]);
        w.start();
        Self { w, cluster, authenticator, folder }
    }

    fn file(&self, name: &str, content: &str) -> PathBuf {
        std::fs::write(self.folder.path().join(name), content).unwrap();
        self.folder.path().join(name)
    }

    fn register(&self, name: &str, arguments: &[&str], env: Value) -> (Registration, App) {
        // A request for any other host would end at the authenticator.
        let proxy = &self.authenticator.url;
        let fence =
            json!({"HOME": self.folder.path(), "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"});
        let exec = json!({"command": "argocd-k8s-auth", "args": arguments, "env": fence.with(env)});
        let config = json!({"config": {"bearerToken": null, "execProviderConfig": exec}});
        let registration = self.w.register_with(name, &self.cluster.cluster, config);
        self.w.commit(files! {format!("{name}/a.yaml") => config_map(name, "")});
        let app = self.w.auto_app_with(name, json!({"destination": {"server": registration.server}}));
        (registration, app)
    }

    /// Every token stays valid, so that a second one shows a renewal and not a refusal.
    fn assert_syncs_and_renews(&self, name: &str, app: &App) {
        app.until_sync("Synced");
        assert!(self.cluster.has(&config_map(name, "")));
        until("the cluster has seen a second token", || {
            app.refresh();
            self.authenticator.calls().iter().any(|call| token(call).contains(&format!("{name}-issued-1")))
        });
    }
}

/// For EKS, the URL in it.
fn token(review: &Call) -> String {
    let token = review.body["spec"]["token"].as_str().unwrap_or_default();
    let url = token.strip_prefix("k8s-aws-v1.").map(|url| BASE64_URL_SAFE_NO_PAD.decode(url).unwrap());
    url.map_or_else(|| token.to_owned(), |url| String::from_utf8(url).unwrap())
}

fn issuer(name: &'static str) -> impl Fn() -> String {
    let count = AtomicUsize::new(0);
    move || format!("{name}-issued-{}", count.fetch_add(1, Ordering::Relaxed))
}

fn oauth(name: &'static str) -> impl Fn(&Call) -> (String, Value) {
    let issue = issuer(name);
    move |_| ok(json!({"access_token": issue(), "token_type": "Bearer", "expires_in": 6, "ext_expires_in": 6}))
}

fn assert_asked(service: &Mock, words: &[&str]) {
    let call = &service.calls()[0];
    assert!(words.iter().all(|word| format!("{} {}", call.target, call.body).contains(word)), "{call:?}");
}

#[test]
fn each_provider_logs_in_and_renews_and_a_refusal_is_explained() {
    let cloud = Cloud::new();
    aws(&cloud);
    google_key(&cloud);
    google_workload_identity(&cloud);
    azure(&cloud);
}

fn aws(cloud: &Cloud) {
    let issue = issuer("eks");
    let sts = Mock::start(move |call| {
        if call.body.to_string().contains("forbidden") {
            let error =
                "<ErrorResponse><Error><Code>AccessDenied</Code><Message>hunter2</Message></Error></ErrorResponse>";
            return ("403 Forbidden".into(), error.into());
        }
        let (key, expiry) = (issue(), jiff::Timestamp::now() + jiff::SignedDuration::from_secs(6));
        ok(format!(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{key}</AccessKeyId>\
            <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>{expiry:.0}</Expiration>\
            </Credentials></AssumeRoleResult></AssumeRoleResponse>"
        )
        .into())
    });
    let env = json!({
        "AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": "s",
        "AWS_ENDPOINT_URL": sts.url, "AWS_EC2_METADATA_DISABLED": "true",
    });
    let (_link, app) = cloud.register("eks", &["aws", "--cluster-name=shop", "--role-arn=deployer"], env.clone());
    cloud.assert_syncs_and_renews("eks", &app);
    assert_asked(&sts, &["Action=AssumeRole", "RoleArn=deployer"]);
    let url = "https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity";
    assert!(cloud.authenticator.calls().iter().any(|call| token(call).starts_with(url)));

    let (_link, app) = cloud.register("refused", &["aws", "--cluster-name=shop", "--role-arn=forbidden"], env);
    let message = app.until_condition("ComparisonError");
    assert!(message.contains("AssumeRole with AccessDenied") && !message.contains("hunter2"), "{message}");
}

fn google_key(cloud: &Cloud) {
    let (service, pem) = (Mock::start(oauth("key")), cloud.folder.path().join("rsa"));
    let mut generate = std::process::Command::new("ssh-keygen");
    assert_eq!(
        Printed::by(generate.args(["-t", "rsa", "-b", "2048", "-m", "PKCS8", "-N", "", "-f"]).arg(&pem)).code,
        0
    );
    let key = json!({
        "type": "service_account", "project_id": "p", "client_email": "shards@p.example", "token_uri": service.url,
        "private_key_id": "1", "private_key": std::fs::read_to_string(pem).unwrap(),
    });
    let env = json!({"GOOGLE_APPLICATION_CREDENTIALS": cloud.file("key.json", &key.to_string())});
    let (_link, app) = cloud.register("key", &["gcp"], env);
    cloud.assert_syncs_and_renews("key", &app);
    assert_asked(&service, &["jwt-bearer", "assertion=ey"]);
}

fn google_workload_identity(cloud: &Cloud) {
    let service = Mock::start(oauth("gke"));
    let (_link, app) =
        cloud.register("gke", &["gcp"], json!({"GCE_METADATA_HOST": service.url.replace("http://", "")}));
    cloud.assert_syncs_and_renews("gke", &app);
    assert_asked(&service, &["service-accounts/default/token", "cloud-platform"]);
}

fn azure(cloud: &Cloud) {
    let certificate = cloud.folder.path().join("entra.crt");
    let entra = Mock::with_tls(&certificate, oauth("aks"));
    let env = json!({
        "AZURE_AUTHORITY_HOST": entra.url, "SSL_CERT_FILE": certificate, "AZURE_CLIENT_ID": "shards",
        "AZURE_TENANT_ID": "tenant", "AZURE_FEDERATED_TOKEN_FILE": cloud.file("federated", "proof"),
    });
    let (_link, app) = cloud.register("aks", &["azure"], env);
    cloud.assert_syncs_and_renews("aks", &app);
    assert_asked(&entra, &["/tenant/oauth2/v2.0/token", "client_assertion=proof", "6dae42f8"]);
}
