//! The workload as files in git.

use std::{fs, path::Path, process::Command};

use argosy_testbed::{Content, files, output_of};
use serde_json::{Value, json};

use super::{Blanks, SETTINGS, Source, Workload, image};

type Files = Vec<(String, Content)>;

impl Workload {
    pub(super) fn folder(&self, app: usize) -> String {
        format!("apps/{}", self.app_name(app))
    }

    pub(crate) fn all_files(&self) -> Files {
        let own = (0..self.apps).flat_map(|app| [self.version_files(app), self.overlay(app)].concat());
        own.chain(self.release_files()).collect()
    }

    /// The one file that holds an application's version.
    pub(crate) fn version_files(&self, app: usize) -> Files {
        let (folder, blanks) = (self.folder(app), self.blanks(app));
        match self.source {
            Source::Directory => files! {format!("{folder}/settings.yaml") => blanks.object(SETTINGS)},
            Source::Kustomize => {
                let unprefixed = Blanks { prefix: String::new(), ..blanks };
                files! {format!("{folder}/settings.yaml") => unprefixed.object(SETTINGS)}
            }
            Source::Helm => {
                files! {format!("{folder}/values.yaml") => json!({"version": blanks.version, "hook": app < self.hooks})}
            }
        }
    }

    /// The files that hold the release. Directories share nothing, so each has its copy.
    pub(crate) fn release_files(&self) -> Files {
        let shared = |blanks: &Blanks| (SETTINGS + 1..self.objects).map(|number| blanks.object(number)).collect();
        match self.source {
            Source::Directory => {
                let copy = |app| {
                    let blanks = self.blanks(app);
                    let mut objects: Vec<_> = shared(&blanks);
                    objects.extend((app < self.hooks).then(|| blanks.hook()));
                    (format!("{}/objects.yaml", self.folder(app)), Content::Documents(objects))
                };
                (0..self.apps).map(copy).collect()
            }
            Source::Kustomize => {
                let blanks = Blanks { prefix: String::new(), app: "base".into(), ..self.blanks(0) };
                files! {
                    "base/kustomization.yaml" => json!({"resources": ["objects.yaml"]}),
                    "base/objects.yaml" => Content::Documents(shared(&blanks)),
                    "hook/kustomization.yaml" => json!({"resources": ["hook.yaml"]}),
                    "hook/hook.yaml" => blanks.hook(),
                }
            }
            Source::Helm => {
                let blanks = Blanks {
                    prefix: "{{ .Release.Name }}-".into(),
                    app: "{{ .Release.Name }}".into(),
                    version: "{{ .Values.version }}".into(),
                    image: "{{ .Values.image }}".into(),
                    ..self.blanks(0)
                };
                let objects = (0..self.objects).map(|number| format!("---\n{:#}\n", blanks.object(number)));
                files! {
                    "chart/Chart.yaml" => json!({"apiVersion": "v2", "name": "web", "version": "1.0.0"}),
                    "chart/values.yaml" => json!({"image": image(self.release)}),
                    "chart/templates/objects.yaml" => objects.collect::<String>(),
                    "chart/templates/hook.yaml" => format!("{{{{ if .Values.hook }}}}\n{:#}\n{{{{ end }}}}\n", blanks.hook()),
                }
            }
        }
    }

    fn overlay(&self, app: usize) -> Files {
        if self.source != Source::Kustomize {
            return Vec::new();
        }
        let name = self.app_name(app);
        let resources = &["settings.yaml", "../../base", "../../hook"][..if app < self.hooks { 3 } else { 2 }];
        let kustomization = json!({
            "namePrefix": format!("{name}-"),
            "labels": [{"pairs": {"app": name}, "includeSelectors": true}],
            "resources": resources,
        });
        files! {format!("{}/kustomization.yaml", self.folder(app)) => kustomization}
    }

    /// What the tools make of an application's files in a checkout, with no help from a fleet.
    pub(crate) fn render(&self, checkout: &Path, app: usize) -> anyhow::Result<Vec<Value>> {
        let folder = checkout.join(self.folder(app));
        let text = match self.source {
            Source::Directory => {
                let read = |file| fs::read_to_string(folder.join(file));
                format!("{}---\n{}", read("settings.yaml")?, read("objects.yaml")?)
            }
            Source::Kustomize => output_of(Command::new("kustomize").arg("build").arg(folder))?,
            Source::Helm => {
                let mut helm = Command::new("helm");
                helm.args(["template", &self.app_name(app)]).arg(checkout.join("chart"));
                output_of(helm.arg("--values").arg(folder.join("values.yaml")))?
            }
        };
        let objects: Vec<Value> = serde_saphyr::from_multiple(&text)?;
        Ok(objects.into_iter().filter(Value::is_object).map(|object| self.placed(app, object)).collect())
    }
}
