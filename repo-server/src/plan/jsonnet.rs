//! Follows the imports of a directory's Jsonnet files. The evaluator can read nothing but what is found here.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use argosy_model::source::{Jsonnet, JsonnetVariable};

use super::Context;
use crate::failure::{Cause, Failure, Result};
use crate::jsonnet::{Import, Job, imports};
use crate::manifests::is_skipped;
use crate::memo::Memo;
use crate::recipe::{Content, Script, Step, Tool};
use crate::tree::{Inputs, Node, Snapshot, path};

/// Symlinks can give one file any number of paths.
const FILES: usize = 50_000;

#[derive(Clone)]
pub(super) struct Scan {
    pub(super) is_skipped: bool,
    imports: Arc<[Import]>,
}

pub(super) fn scan(snapshot: &Snapshot, file: &Node) -> Result<Scan> {
    static SCANS: LazyLock<Memo<Scan>> = LazyLock::new(|| Memo::new(8 << 20));
    SCANS.get(file.entry.id, || {
        let content = snapshot.read(file)?;
        let imports: Arc<[Import]> = imports(&content).into();
        let bytes = imports.iter().map(|import| size_of_val(import) + import.written.len()).sum();
        Ok((Scan { is_skipped: is_skipped(&content), imports }, bytes))
    })
}

pub(super) fn script(context: &Context, options: &Jsonnet, programs: Vec<String>) -> Result<Script> {
    let substituted = |variables: &[JsonnetVariable]| -> Vec<_> {
        let substitute =
            |it: &JsonnetVariable| JsonnetVariable { value: context.environment.substitute(&it.value), ..it.clone() };
        variables.iter().map(substitute).collect()
    };
    let mut job = Job {
        programs,
        external: substituted(&options.ext_vars),
        arguments: substituted(&options.tlas),
        ..Job::default()
    };
    // The last library is searched first, and the source's own folder last.
    let libraries = options.libs.iter().rev().map(|library| path::join("", library.trim_start_matches('/')));
    let libraries = libraries.chain([Ok(context.folder.path.clone())]).collect::<Result<Vec<_>>>()?;

    let mut script = Script::new(Tool::Jsonnet, context.snapshot, &context.snapshot.root());
    let variables = || job.external.iter().chain(&job.arguments);
    script.parameters = variables().map(|variable| (variable.name.clone(), variable.value.clone())).collect();
    let in_variables = variables().filter(|it| it.code).flat_map(|it| imports(it.value.as_bytes())).collect();
    let mut pending: Vec<(String, Arc<[Import]>)> = vec![(String::new(), in_variables)];
    for program in &job.programs {
        if let Some(file) = script.inputs.add(program)? {
            pending.push((program.clone(), scan(context.snapshot, &file)?.imports));
        }
    }
    let mut seen: HashSet<_> = job.programs.iter().cloned().collect();
    while let Some((importer, imports)) = pending.pop() {
        let beside = (!importer.is_empty()).then(|| path::parent(&importer));
        for Import { written, is_code } in imports.iter() {
            let folders = beside.into_iter().chain(libraries.iter().map(String::as_str));
            let found = match locate(&mut script.inputs, folders, written) {
                Ok((path, file)) => {
                    if *is_code && seen.insert(path.clone()) {
                        pending.push((path.clone(), scan(context.snapshot, &file)?.imports));
                    }
                    Ok(path)
                }
                Err(failure) if failure.cause == Cause::Outage => return Err(failure),
                // Imports are lazy: one that is never evaluated may lead anywhere.
                Err(failure) => Err(failure.message),
            };
            job.imports.entry(importer.clone()).or_default().insert(written.clone(), found);
        }
        if seen.len() > FILES {
            return Err(Failure::invalid(format!("Jsonnet imports more than the limit of {FILES} files")));
        }
    }
    let job = script.attach("job", Content::Text(serde_json::to_string(&job).map_err(std::io::Error::from)?));
    let program = concat!("argosy ", env!("CARGO_PKG_VERSION")).into();
    script.steps.push(Step { title: "Jsonnet".into(), program, arguments: vec!["jsonnet".into(), job] });
    Ok(script)
}

fn locate<'a>(inputs: &mut Inputs, folders: impl Iterator<Item = &'a str>, written: &str) -> Result<(String, Node)> {
    let mut outside = None;
    for folder in folders {
        match path::join(folder, written) {
            Ok(path) => {
                if let Some(file) = inputs.add(&path)?.filter(|node| !node.is_folder()) {
                    return Ok((path, file));
                }
            }
            Err(failure) => outside = Some(failure),
        }
    }
    Err(outside.unwrap_or_else(|| Failure::invalid(format!("cannot find {written} beside the file or in libs"))))
}
