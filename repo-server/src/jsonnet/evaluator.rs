//! Runs one Jsonnet program of a job.

use std::collections::{BTreeMap, HashMap};

use argosy_model::source::JsonnetVariable;
use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::InternedStr;
use rsjsonnet_lang::program::{
    Callbacks, EvalError, EvalStackTraceItem, ImportError, NativeError, Program, Thunk, Value,
};
use rsjsonnet_lang::span::{SpanContextId, SpanId};

use super::errors::{self, Fault};
use super::{Job, source_text};

/// The result as one line of JSON, or a message that names the file and line.
pub(super) fn evaluate(job: &Job, path: &str) -> Result<String, String> {
    let arena = Arena::new();
    let mut program = Program::new(&arena);
    let mut files = Files { job, sources: HashMap::new(), loaded: HashMap::new(), failed_import: None };
    for (name, thunk) in files.variables(&mut program, &job.external)? {
        program.add_ext_var(name, &thunk);
    }
    let arguments = files.variables(&mut program, &job.arguments)?;
    let main = files.load_file(&mut program, path)?;
    let mut run = || {
        let mut value = program.eval_value(&main, &mut files)?;
        if value.is_function() {
            value = program.eval_call(&main, &[], &arguments, &mut files)?;
        }
        program.manifest_json(&value, false)
    };
    run().map_err(|error: EvalError| {
        let Fault { spans, cause } = errors::of_evaluation(error);
        files.describe(&program, path, Fault { spans, cause: files.failed_import.clone().unwrap_or(cause) })
    })
}

struct Files<'a, 'p> {
    job: &'a Job,
    sources: HashMap<SpanContextId, Source>,
    loaded: HashMap<String, Thunk<'p>>,
    /// The callbacks' errors carry nothing.
    failed_import: Option<String>,
}

struct Source {
    /// Empty for a variable's code.
    path: String,
    text: String,
}

impl<'p> Files<'_, 'p> {
    /// The last of a name wins.
    fn variables(
        &mut self,
        program: &mut Program<'p>,
        variables: &[JsonnetVariable],
    ) -> Result<Vec<(InternedStr<'p>, Thunk<'p>)>, String> {
        let by_name: BTreeMap<_, _> = variables.iter().map(|variable| (&variable.name, variable)).collect();
        let thunks = by_name.into_values().map(|JsonnetVariable { name, value, code, .. }| {
            let thunk = match code {
                true => self.load(program, "", value.clone(), &format!("the variable {name}"))?,
                false => program.value_to_thunk(&Value::string(value)),
            };
            Ok((program.intern_str(name), thunk))
        });
        thunks.collect()
    }

    fn load_file(&mut self, program: &mut Program<'p>, path: &str) -> Result<Thunk<'p>, String> {
        if let Some(thunk) = self.loaded.get(path) {
            return Ok(thunk.clone());
        }
        let thunk = self.load(program, path, source_text(&read(path)?), path)?;
        self.loaded.insert(path.to_owned(), thunk.clone());
        Ok(thunk)
    }

    fn load(&mut self, program: &mut Program<'p>, path: &str, text: String, name: &str) -> Result<Thunk<'p>, String> {
        let (context, _) = program.span_manager_mut().insert_source_context(text.len());
        let loaded = program.load_source(context, text.as_bytes(), true, name);
        self.sources.insert(context, Source { path: path.to_owned(), text });
        loaded.map_err(|error| self.describe(program, name, errors::of_loading(error)))
    }

    /// Names the innermost place that is in the repository.
    fn describe(&self, program: &Program<'p>, name: &str, Fault { spans, cause }: Fault) -> String {
        let place = spans.into_iter().find_map(|span| {
            let (context, start, _) = program.span_manager().get_span(span);
            let Source { path, text } = self.sources.get(&context).filter(|source| !source.path.is_empty())?;
            Some(format!("{path}: line {}", 1 + text.bytes().take(start).filter(|byte| *byte == b'\n').count()))
        });
        format!("{}: {cause}", place.as_deref().unwrap_or(name))
    }

    fn import_with<T>(
        &mut self,
        program: &mut Program<'p>,
        from: SpanId,
        written: &str,
        take: impl FnOnce(&mut Self, &mut Program<'p>, &str) -> Result<T, String>,
    ) -> Result<T, ImportError> {
        let importer = self.sources.get(&program.span_manager().get_span(from).0).ok_or(ImportError)?;
        let found = self.job.imports.get(&importer.path).and_then(|imports| imports.get(written)).ok_or(ImportError)?;
        found.clone().and_then(|path| take(self, program, &path)).map_err(|cause| {
            self.failed_import = Some(cause);
            ImportError
        })
    }
}

fn read(path: &str) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("{path}: {}", error.kind()))
}

impl<'p> Callbacks<'p> for Files<'_, 'p> {
    fn import(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<Thunk<'p>, ImportError> {
        self.import_with(program, from, path, Self::load_file)
    }

    fn import_str(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<String, ImportError> {
        Ok(String::from_utf8_lossy(&self.import_bin(program, from, path)?).into_owned())
    }

    fn import_bin(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<Vec<u8>, ImportError> {
        self.import_with(program, from, path, |_, _, path| read(path))
    }

    /// What is traced may be a Secret.
    fn trace(&mut self, _: &mut Program<'p>, _: &str, _: &[EvalStackTraceItem]) {}

    /// Argo CD registers no native function either.
    fn native_call(
        &mut self,
        _: &mut Program<'p>,
        _: InternedStr<'p>,
        _: &[Value<'p>],
    ) -> Result<Value<'p>, NativeError> {
        Err(NativeError)
    }
}
