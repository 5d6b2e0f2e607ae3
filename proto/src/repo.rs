//! The repo-server's contract, `argosy.repo.v1`.

use std::fmt;

use prost::bytes::Bytes;

tonic::include_proto!("argosy.repo.v1");

/// Well under gRPC's default limit of 4 MiB for a message.
const CHUNK_SIZE: usize = 1 << 20;

impl RenderResponse {
    /// Cuts manifests (compact JSON objects, each followed by a newline) into the messages that follow a [`Summary`].
    pub fn chunks(mut manifests: Bytes) -> impl Iterator<Item = Self> + Send {
        std::iter::from_fn(move || {
            let chunk = manifests.split_to(manifests.len().min(CHUNK_SIZE));
            (!chunk.is_empty()).then(|| render_response::Part::Chunk(chunk).into())
        })
    }
}

impl From<render_response::Part> for RenderResponse {
    fn from(part: render_response::Part) -> Self {
        Self { part: Some(part) }
    }
}

/// Even the URL and the proxy can hold a password.
impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repository").field("type", &self.r#type()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

/// The source can hold Helm values.
impl fmt::Debug for RenderRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RenderRequest")
            .field("application", &self.application)
            .field("revision", &self.revision)
            .finish_non_exhaustive()
    }
}

/// Manifests can be Secrets.
impl fmt::Debug for RenderResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RenderResponse").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_holds_no_credential() {
        let repository = Repository {
            url: "https://me:hunter2@host/repo".into(),
            proxy: "http://me:hunter2@proxy".into(),
            credentials: Some(Credentials { password: "hunter2".into(), ..Default::default() }),
            ..Default::default()
        };
        let resolve = ResolveRequest { repository: Some(repository.clone()), ..Default::default() };
        let render = RenderRequest { source: "hunter2".into(), ..Default::default() };
        let chunk = RenderResponse::from(render_response::Part::Chunk("hunter2".into()));
        let printed = format!("{resolve:?} {render:?} {chunk:?} {:?}", repository.credentials);
        assert!(!printed.contains("hunter2"), "{printed}");
    }

    #[test]
    fn chunks_are_bounded_and_add_up() {
        for (size, count) in [(0, 0), (1, 1), (CHUNK_SIZE, 1), (5 * CHUNK_SIZE + 1, 6)] {
            let manifests: Bytes = (0..size).map(|at| (at % 251) as u8).collect();
            let chunks: Vec<Bytes> = RenderResponse::chunks(manifests.clone())
                .map(|message| match message.part {
                    Some(render_response::Part::Chunk(chunk)) => chunk,
                    _ => panic!("not a chunk"),
                })
                .collect();
            assert_eq!(chunks.len(), count);
            assert!(chunks.concat() == manifests);
        }
    }
}
