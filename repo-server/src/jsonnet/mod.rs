//! Evaluates Jsonnet. A program may run for ever or take all memory, so this happens in a process of its own.

mod errors;
mod evaluator;
mod imports;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow};
use argosy_model::source::JsonnetVariable;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

pub(crate) use self::imports::{Import, imports};
use crate::failure::Failure;

const MEMORY_BYTES: u64 = 1 << 30;
const STACK_BYTES: usize = 64 << 20;

/// All that an evaluation is told. Paths are from the repository's root.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Job {
    pub(crate) programs: Vec<String>,
    pub(crate) external: Vec<JsonnetVariable>,
    pub(crate) arguments: Vec<JsonnetVariable>,
    /// By importing file (empty for a variable's code) and written path: a path, or why there is none.
    /// No other file is ever read.
    pub(crate) imports: BTreeMap<String, BTreeMap<String, Result<String, String>>>,
}

/// The work of `argosy jsonnet`, which the repo-server starts. Prints a line of JSON for each program.
pub fn evaluate_jsonnet(job: &Path) -> anyhow::Result<()> {
    let job: Job = serde_json::from_slice(&std::fs::read(job)?).context("not a job")?;
    for (resource, most) in [(Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
        let limit = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    let evaluate = move || {
        let mut output = std::io::stdout().lock();
        for program in &job.programs {
            let json = evaluator::evaluate(&job, program).map_err(anyhow::Error::msg)?;
            writeln!(output, "{json}")?;
        }
        Ok(())
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(evaluate)?.join().map_err(|_| anyhow!("a panic"))?
}

/// Either limit ends the process with a signal.
pub(crate) fn exhausted() -> Failure {
    Failure::invalid(format!("Jsonnet is nested too deeply, or needs more than {} MiB of memory", MEMORY_BYTES >> 20))
}

/// Whether the evaluator is to run a file of a directory.
pub(crate) fn is_program(path: &str) -> bool {
    path.ends_with(".jsonnet")
}

/// Source text as editors save it, with a byte-order mark or CRLF.
fn source_text(content: &[u8]) -> String {
    encoding_rs::UTF_8.decode(content).0.replace("\r\n", "\n")
}
