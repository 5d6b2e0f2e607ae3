//! Against a stand-in that does what `argocd-cmp-server` does with an upload.

use std::os::unix::fs::PermissionsExt;

use argosy_proto::plugin::config_management_plugin_service_server::{
    ConfigManagementPluginService, ConfigManagementPluginServiceServer,
};
use argosy_proto::plugin::upload::Part;
use argosy_proto::plugin::{Claim, Generated, Heading, Nothing, Traits, Upload};
use futures::TryStreamExt;
use prost::Message;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Response, Status, Streaming};

use super::plugins::request;
use super::*;
use crate::sidecars::Sidecars;

type Answer<T> = Result<Response<T>, Status>;

/// Claims a folder by its file `marker`, and reports what it was sent.
struct StandIn(Traits);

async fn receive(upload: Request<Streaming<Upload>>) -> (Heading, TempDir) {
    let mut parts = upload.into_inner().try_collect::<Vec<_>>().await.unwrap().into_iter().flat_map(|it| it.part);
    let Some(Part::Heading(heading)) = parts.next() else { panic!("the heading comes first") };
    let content = |part| if let Part::Chunk(chunk) = part { chunk.content } else { panic!("a second heading") };
    let archive: Vec<u8> = parts.flat_map(content).collect();
    let digest = ring::digest::digest(&ring::digest::SHA256, &archive);
    assert_eq!(heading.checksum, data_encoding::HEXLOWER.encode(digest.as_ref()));
    let folder = tempfile::tempdir().unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).unpack(folder.path()).unwrap();
    (heading, folder)
}

#[tonic::async_trait]
impl ConfigManagementPluginService for StandIn {
    async fn check_plugin_configuration(&self, _: Request<Nothing>) -> Answer<Traits> {
        Ok(Response::new(self.0))
    }

    async fn match_repository(&self, upload: Request<Streaming<Upload>>) -> Answer<Claim> {
        let (heading, root) = receive(upload).await;
        match std::fs::read_to_string(root.path().join(heading.folder).join("marker")).as_deref() {
            Ok("no") => Err(Status::unknown("error running find command: `grep x` failed exit status 1")),
            Ok("glob") => Err(Status::unknown("error finding glob match for pattern \"/a\": file does not exist")),
            Ok("full") => Err(Status::unknown("error receiving tgz file: no space left on device")),
            marker => Ok(Response::new(Claim { claimed: marker.is_ok() })),
        }
    }

    async fn generate_manifest(&self, upload: Request<Streaming<Upload>>) -> Answer<Generated> {
        let (heading, root) = receive(upload).await;
        let variable = |name| heading.variables.iter().find(|it| it.name == name).map_or("", |it| &it.value);
        if !variable("ARGOCD_ENV_TOKEN").is_empty() {
            let (token, rest) = (variable("ARGOCD_ENV_TOKEN"), " and so on".repeat(9000));
            let file = "/tmp/_cmp_server/0b7a3c1e-52f4-4d0c-9a55-7e1f2c3d4e5f/a/b";
            return Err(Status::unknown(format!("bad {token} in {file}{rest}")));
        }
        let link = root.path().join(&heading.folder).join("link");
        let out = format!(
            "{} {} {:?} {} {}",
            heading.folder,
            variable("ARGOCD_APP_NAME"),
            link.metadata().ok().map(|it| (it.len(), it.permissions().mode() & 0o777)),
            root.path().join("big/file").exists(),
            variable("GIT_ALLOW_PROTOCOL"),
        );
        let manifest =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"out": out.trim()}});
        let beyond_yaml =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}, "data": {"a": "\u{7f}"}});
        Ok(Response::new(Generated { manifests: vec![manifest.to_string(), beyond_yaml.to_string()] }))
    }
}

fn serve(sockets: &TempDir, name: &str, traits: Traits) -> AbortOnDropHandle<()> {
    let listener = tokio::net::UnixListener::bind(sockets.path().join(format!("{name}.sock"))).unwrap();
    let incoming = futures::stream::poll_fn(move |task| listener.poll_accept(task).map_ok(|it| it.0).map(Some));
    let service = ConfigManagementPluginServiceServer::new(StandIn(traits));
    let server = tonic::transport::Server::builder().serve_with_incoming(service, incoming);
    AbortOnDropHandle::new(tokio::spawn(async { server.await.unwrap() }))
}

fn bench(files: Files, sockets: &TempDir, expected: &[String]) -> Bench {
    let sidecars = Sidecars::new(sockets.path(), expected, &["big/*".into(), "**/link".into()]).unwrap();
    Bench::with_settings(files, Settings { sidecars, ..Settings::default() })
}

const DISCOVERS: Traits = Traits { discovers: true, wants_git_credentials: false };

#[test]
fn the_messages_are_numbered_as_argo_cds() {
    let variables = vec![argosy_proto::plugin::Variable { name: "N".into(), value: "V".into() }];
    let heading = Heading { folder_name: "a".into(), folder: "b".into(), checksum: "c".into(), size: 7, variables };
    let wire = b"\x0a\x13\x0a\x01a\x12\x01b\x1a\x01c\x20\x07\x2a\x06\x0a\x01N\x12\x01V";
    assert_eq!(Upload { part: Some(Part::Heading(heading)) }.encode_to_vec(), wire);
    assert_eq!(Traits::decode(&b"\x08\x01"[..]).unwrap(), DISCOVERS);
    assert!(!Claim::decode(&b"\x10\x01"[..]).unwrap().claimed);
}

#[tokio::test]
async fn a_sidecar_gets_the_commit_less_what_is_excluded() {
    let sockets = tempfile::tempdir().unwrap();
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(300_000).collect();
    let link = vec![("a/app/link".to_owned(), Content::Symlink("../../noise".into()))];
    let bench = bench([files! {"noise" => noise, "big/file" => ""}, link].concat(), &sockets, &[]);
    let _late = serve(&sockets, "cue-v1", Traits::default());
    for (path, expected) in [("a/app", "a/app shop Some((300000, 420)) false"), (".", ". shop None false")] {
        let source = json!({"path": path, "plugin": {"name": "cue-v1"}});
        assert_eq!(output(&bench.send(request(&bench, source)).await.unwrap()), expected);
    }
    let plugin = json!({"name": "cue-v1", "env": [{"name": "TOKEN", "value": "hunter2"}]});
    bench
        .assert_refused(
            request(&bench, json!({"path": "a", "plugin": plugin})),
            &["cue-v1 failed: bad *** in ./a/b and"],
        )
        .await;
    let astray = json!({"path": "a", "plugin": {"name": "../cue-v1"}});
    bench.assert_refused(request(&bench, astray), &["there is no plugin"]).await;
}

#[tokio::test]
async fn discovery_says_no_only_when_the_sidecar_has_looked() {
    let sockets = tempfile::tempdir().unwrap();
    let markers = files! {"yes/marker" => "", "no/marker" => "no", "glob/marker" => "glob", "full/marker" => "full"};
    let charts = ["yes", "no", "glob", "none", "full", "later"].map(|folder| chart(folder, "\"helm\"")).concat();
    let bench = bench([markers, charts].concat(), &sockets, &["finder".into(), String::new()]);
    let render = async |path| bench.send(request(&bench, json!({"path": path}))).await;
    assert!(render("yes").await.err().unwrap().outage, "it is expected, and has not started");

    let sidecar = serve(&sockets, "finder", DISCOVERS);
    for (path, expected) in [("yes", "yes shop None false"), ("no", "helm"), ("glob", "helm"), ("none", "helm")] {
        assert_eq!(output(&render(path).await.unwrap()), expected);
    }
    assert!(render("full").await.err().unwrap().message.contains("no space left"));

    drop(sidecar);
    std::fs::remove_file(sockets.path().join("finder.sock")).unwrap();
    assert!(render("later").await.err().unwrap().outage);
    let typed = json!({"path": "later", "helm": {"releaseName": "own"}});
    assert_eq!(output(&bench.send(request(&bench, typed)).await.unwrap()), "helm");
}

#[tokio::test]
async fn a_sidecar_that_wants_git_credentials_is_refused() {
    let sockets = tempfile::tempdir().unwrap();
    let _sidecar = serve(&sockets, "clones", Traits { discovers: false, wants_git_credentials: true });
    let bench = bench(files! {"app/a" => ""}, &sockets, &[]);
    bench.assert_refused(request(&bench, json!({"plugin": {"name": "clones"}})), &["provideGitCreds"]).await;
}
