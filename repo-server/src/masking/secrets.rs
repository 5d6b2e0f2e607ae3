//! Finds the secrets among a failed render's inputs.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use argosy_model::yaml;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::Value;

use crate::recipe::ATTACHMENTS;
use crate::tree::path;

/// More than a Secret can hold.
const FILE_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(crate) struct Secrets {
    /// The values of Secrets, and values whose names say that they are secret.
    pub(super) certain: HashSet<String>,
    /// The other values that the application gives, which a chart may put into a Secret.
    pub(super) possible: HashSet<String>,
}

struct Search<'a> {
    root: &'a Path,
    /// The file being read, from the root.
    file: String,
    found: Secrets,
}

impl Secrets {
    /// `root` is a render's folder, and `named` are its parameters and variables.
    pub(crate) fn find(root: &Path, named: &[(String, String)]) -> Self {
        let mut search = Search { root, file: String::new(), found: Self::default() };
        for (name, value) in named {
            if is_secret_name(name) {
                search.add(value);
            } else if !name.starts_with("ARGOCD_APP_") {
                search.found.possible.insert(value.clone());
            }
        }
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                let path = path::child(&folder, &entry.file_name().to_string_lossy());
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(path),
                    Ok(kind) if kind.is_file() => search.file(path),
                    _ => {}
                }
            }
        }
        search.found
    }
}

/// `existingSecret` and `secretName` only refer to one.
fn is_secret_name(name: &str) -> bool {
    static NAMES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"(?i)passw|pass$|passphrase|pwd|secret|token|credential|dsn$|[a-z_-]key$",
            r"(?i)(name|ref|path|file)s?$|existing",
        ]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    NAMES[0].is_match(name) && !NAMES[1].is_match(name)
}

impl Search<'_> {
    fn file(&mut self, path: String) {
        self.file = path;
        let text = self.read(&self.file);
        let name = self.file.rsplit('/').next().unwrap_or_default();
        let is_values = self.file.starts_with(ATTACHMENTS) || name.contains("values");
        // Most files of a whole tree are passed over here, unparsed.
        if !is_values && !text.contains("Secret") && !text.contains("secretGenerator") {
            return;
        }
        for document in yaml::documents(text.as_bytes()).into_iter().flatten() {
            self.value(&document.value, false, is_values);
        }
    }

    fn value(&mut self, value: &Value, secret: bool, is_values: bool) {
        match value {
            Value::String(text) if secret || text.contains("PRIVATE KEY") => self.add(text),
            Value::Number(number) if secret => self.add(&number.to_string()),
            Value::String(text) => {
                if self.file.starts_with(ATTACHMENTS) {
                    self.found.possible.insert(text.clone());
                }
                // A patch, or an object that a chart passes on.
                if text.contains("Secret") && text.contains(':') || text.contains("ata/") && text.contains("op") {
                    for document in yaml::documents(text.as_bytes()).into_iter().flatten() {
                        if !document.value.is_string() {
                            self.value(&document.value, false, is_values);
                        }
                    }
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.value(item, secret, is_values)),
            Value::Object(fields) => {
                let text = |name: &str| value[name].as_str().unwrap_or_default();
                for (name, field) in fields {
                    let holds_secrets = match name.as_str() {
                        "stringData" => true,
                        "data" => text("kind") == "Secret",
                        "value" => {
                            is_secret_name(text("name"))
                                || ["/data", "/stringData"].iter().any(|start| text("path").starts_with(start))
                        }
                        name => is_values && is_secret_name(name),
                    };
                    let is_reference = is_values && name.ends_with("ame");
                    self.value(field, holds_secrets || secret && !is_reference, is_values);
                }
                let generators = value["secretGenerator"].as_array().into_iter().flatten();
                generators
                    .chain((text("kind") == "SecretGenerator").then_some(value))
                    .for_each(|it| self.generator(it));
            }
            _ => {}
        }
    }

    fn generator(&mut self, generator: &Value) {
        let listed = |name: &str| match &generator[name] {
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
            other => Vec::from_iter(other.as_str()),
        };
        let after_name = |pair: &str| pair.split_once('=').map_or(pair, |(_, value)| value).to_owned();
        let beside =
            |name: &str| path::join(path::parent(&self.file), name).map(|it| self.read(&it)).unwrap_or_default();
        let mut values: Vec<_> = listed("literals").into_iter().map(after_name).collect();
        values.extend(listed("files").into_iter().map(|file| beside(&after_name(file))));
        for file in [listed("envs"), listed("env")].concat() {
            values.extend(beside(file).lines().map(after_name));
        }
        values.iter().for_each(|value| self.add(value));
    }

    /// In each of the forms that a Secret has.
    fn add(&mut self, secret: &str) {
        let secret = secret.trim_matches(['"', '\'']);
        let decoded = BASE64_STANDARD.decode(secret).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let escaped = secret.escape_debug().to_string();
        self.found.certain.extend(decoded.into_iter().chain([secret.into(), escaped, BASE64_STANDARD.encode(secret)]));
    }

    fn read(&self, path: &str) -> String {
        let file = self.root.join(path);
        let fits = file.metadata().is_ok_and(|found| found.is_file() && found.len() <= FILE_BYTES);
        let content = fits.then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
        encoding_rs::UTF_8.decode(&content).0.into_owned()
    }
}
