//! The calls to a sidecar.

use std::error::Error;
use std::future::ready;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use argosy_proto::plugin::config_management_plugin_service_client::ConfigManagementPluginServiceClient as Client;
use argosy_proto::plugin::upload::Part;
use argosy_proto::plugin::{Chunk, Heading, Nothing, Traits, Upload, Variable};
use futures::stream::{self, Stream, StreamExt};
use regex::Regex;
use serde::de::IgnoredAny;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use super::Sidecar;
use super::archive::{self, Archive, CHUNK_BYTES};
use crate::failure::{Cause, Failure, Result};
use crate::process::Limits;
use crate::recipe::{CHECKOUT, Script, Tool};

const GREETING_TIME: Duration = Duration::from_secs(5);
/// A failed command's standard error comes whole, in a header.
const HEADER_BYTES: u32 = 4 << 20;
const COMPLAINT_BYTES: usize = 8192;

/// It is new for each call, and would make each repeat of a failure a change of the application's status.
static UPLOAD_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:/[A-Za-z0-9_.-]+)*/_cmp_server/[0-9a-f-]{36}").expect("the pattern is valid"));

pub(super) async fn traits(name: &str, socket: &Path) -> Result<Traits> {
    let ask = async { connect(socket).await.ok()?.check_plugin_configuration(Nothing {}).await.ok() };
    Ok(timeout(GREETING_TIME, ask).await.ok().flatten().ok_or_else(|| away(name))?.into_inner())
}

impl Sidecar {
    /// Returns what a plugin's command would have printed, given a script that is laid out in `root`.
    pub(crate) async fn run(&self, script: &Script, root: &Path, limits: Limits) -> Result<Vec<u8>> {
        let call = async {
            let client = connect(&self.socket).await.map_err(|_| away(&self.name))?;
            let mut client = client.max_decoding_message_size(limits.output_bytes);
            let upload = self.upload(script, root).await?;
            let answer = match script.tool {
                Tool::Discovery => match client.match_repository(upload).await {
                    Ok(answer) => Ok(if answer.get_ref().claimed { "yes" } else { "" }.to_owned()),
                    Err(status) if says_no(&status) => Ok(String::new()),
                    Err(status) => Err(status),
                },
                _ => client.generate_manifest(upload).await.map(|it| join(&it.get_ref().manifests)),
            };
            answer.map(String::into_bytes).map_err(|status| self.failure(&status, limits))
        };
        let late = || Failure::invalid(format!("the plugin {} did not finish within {:?}", self.name, limits.time));
        timeout(limits.time, call).await.map_err(|_| late())?
    }

    async fn upload(&self, script: &Script, root: &Path) -> Result<impl Stream<Item = Upload> + Send + use<>> {
        let (root, exclusions) = (root.to_owned(), self.exclusions.clone());
        let Archive { file, checksum, size } =
            spawn_blocking(move || archive::pack(&root.join(CHECKOUT), &exclusions, &root)).await??;
        let folder = if script.folder.is_empty() { "." } else { &script.folder };
        let heading = Heading {
            folder_name: folder.rsplit('/').next().unwrap_or(folder).to_owned(),
            folder: folder.to_owned(),
            checksum,
            size,
            variables: script.variables.iter().cloned().map(|(name, value)| Variable { name, value }).collect(),
        };
        // A read that fails cuts the archive short, which the sidecar sees from the checksum.
        let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK_BYTES)
            .filter_map(|read| ready(read.ok().map(|content| Part::Chunk(Chunk { content }))));
        Ok(stream::iter([Part::Heading(heading)]).chain(chunks).map(|part| Upload { part: Some(part) }))
    }

    fn failure(&self, status: &Status, limits: Limits) -> Failure {
        let (name, complaint) = (&self.name, status.message());
        match status.code() {
            Code::OutOfRange | Code::ResourceExhausted => Failure::invalid(format!(
                "the plugin {name} printed more than it may send, or than the limit of {} bytes",
                limits.output_bytes
            )),
            // With a source, the status is the transport's and not the sidecar's.
            Code::Unknown if status.source().is_none() => {
                let complaint = UPLOAD_FOLDER.replace_all(complaint, ".");
                let complaint = &complaint[..complaint.floor_char_boundary(COMPLAINT_BYTES)];
                Failure { cause: Cause::Tool, message: format!("the plugin {name} failed: {complaint}") }
            }
            _ => away(name),
        }
    }
}

/// Tests such as `grep` say no by failing, and so does a glob whose fixed beginning leads nowhere. Only the words tell
/// that from a sidecar that could not look.
fn says_no(status: &Status) -> bool {
    const ABSENT: [&str; 3] = ["file does not exist", "no such file or directory", "not a directory"];
    let message = status.message();
    if message.contains("error running find command") {
        return message.contains("exit status");
    }
    message.contains("error finding glob match") && ABSENT.iter().any(|words| message.ends_with(words))
}

/// A sidecar passes a plugin's JSON on as it was printed, and not all JSON reads as YAML.
fn join(manifests: &[String]) -> String {
    let is_json = manifests.iter().all(|manifest| serde_json::from_str::<IgnoredAny>(manifest).is_ok());
    manifests.join(if is_json { "\n" } else { "\n---\n" })
}

async fn connect(socket: &Path) -> Result<Client<Channel>, tonic::transport::Error> {
    let endpoint = Endpoint::from_shared(format!("unix://{}", socket.display()))?;
    endpoint.http2_max_header_list_size(HEADER_BYTES).connect().await.map(Client::new)
}

fn away(name: &str) -> Failure {
    Failure::outage(format!("the sidecar of the plugin {name} does not answer"))
}
