//! Writes operations: in the user's name, within the sync windows, and never over another.

use anyhow::{Context, anyhow, ensure};
use argosy_engine::project::windows;
use argosy_kubernetes::{Client, ErrorKind, Resource, control::application_resource};
use argosy_model::{
    application::Application,
    cluster::Cluster,
    operation::{Initiator, Operation},
    project::{Project, Projects},
};
use futures::TryStreamExt;
use serde_json::{Value, json};

use super::session::WRITE;
use crate::applications::{Applications, read_settings};

const MOST_CONFLICTS: usize = 10;

pub(super) struct Submitter<'a> {
    applications: &'a Applications,
    pub(super) initiator: Initiator,
    projects: Projects,
}

impl<'a> Submitter<'a> {
    pub(super) async fn new(applications: &'a Applications) -> anyhow::Result<Self> {
        let (username, projects) = tokio::join!(username(applications.client()), projects(applications));
        Ok(Self { applications, initiator: Initiator { username, ..Initiator::default() }, projects: projects? })
    }

    /// `plan` is asked again whenever someone else has written first. Returns the Application as it was stored.
    pub(super) async fn submit(
        &self,
        mut app: Application,
        plan: impl Fn(&Application) -> anyhow::Result<Operation>,
    ) -> anyhow::Result<Application> {
        let (client, resource, key) = (self.applications.client(), application_resource(), app.key());
        for _ in 0..MOST_CONFLICTS {
            let operation = Operation { initiated_by: self.initiator.clone(), ..plan(&app)? };
            self.check_windows(&app)?;
            let patch = patch(&app, &operation).to_string();
            let error = match client.json_patch(&resource, Some(&key.namespace), &key.name, patch, WRITE).await {
                Ok(stored) => return Ok(Application::parse(&stored)?),
                // A patch that no longer fits is refused as invalid, before its precondition is looked at.
                Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Invalid) => error,
                Err(error) if error.kind() == ErrorKind::Unreachable => {
                    return Err(anyhow!("{error}; `argosy get` shows whether the operation was stored"));
                }
                Err(error) => return Err(error.into()),
            };
            let current = Application::from_value(self.applications.find(&key.to_string()).await?)?;
            ensure!(current.metadata.uid == app.metadata.uid, "it was deleted and made anew meanwhile");
            ensure!(current.metadata.resource_version != app.metadata.resource_version, error);
            app = current;
        }
        Err(anyhow!("others keep writing to it; try again"))
    }

    /// A shard would hold the operation, and run it when nobody expects it any more.
    fn check_windows(&self, app: &Application) -> anyhow::Result<()> {
        let Ok(project) = self.projects.get(app.spec.project_name()) else { return Ok(()) };
        // As the destination names it, like Argo CD: its other name is in a Secret, which few users may read.
        let destination = &app.spec.destination;
        let cluster = Cluster { name: destination.name.clone(), server: destination.server.clone(), ..<_>::default() };
        let windows = windows(project, app, &cluster, jiff::Timestamp::now()).map_err(anyhow::Error::msg)?;
        ensure!(
            windows.allows_manual,
            "a sync window of project {:?} blocks it{}; manualSync: true on the window lets people sync",
            project.name,
            windows.next_change.map(|time| format!(" until {time} at least")).unwrap_or_default(),
        );
        Ok(())
    }
}

/// The last operation's state goes, so that whoever waits cannot take it for this one's.
fn patch(app: &Application, operation: &Operation) -> Value {
    let version = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": app.metadata.resource_version});
    let old_state =
        app.status.operation_state.iter().map(|_| json!({"op": "remove", "path": "/status/operationState"}));
    [version, json!({"op": "add", "path": "/operation", "value": operation})].into_iter().chain(old_state).collect()
}

/// Who the API server takes the user for. It is a note for the history, and not worth failing a sync for.
async fn username(client: &Client) -> String {
    let reviews = Resource::new("authentication.k8s.io", "v1", "SelfSubjectReview", "selfsubjectreviews", false);
    let review = json!({"apiVersion": reviews.api_version(), "kind": reviews.kind}).to_string();
    let answer = client.create(&reviews, None, review, WRITE).await.unwrap_or_default();
    let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
    answer["status"]["userInfo"]["username"].as_str().unwrap_or("unknown").to_owned()
}

/// None for a user who may not read them. The shard still enforces their windows.
async fn projects(applications: &Applications) -> anyhow::Result<Projects> {
    let (client, namespace) = (applications.client(), applications.control_namespace());
    let resource = Resource::new("argoproj.io", "v1alpha1", "AppProject", "appprojects", true);
    let pages: Vec<_> = match client.list(&resource, Some(namespace), None).try_collect().await {
        Err(error) if error.kind() == ErrorKind::Forbidden => return Ok(Projects::default()),
        pages => pages.context("cannot read the projects")?,
    };
    let projects = pages.iter().flat_map(|page| &page.items).map(|json| Project::parse(json));
    let projects: Vec<_> = projects.collect::<Result<_, _>>()?;
    Ok(Projects::new(&projects, &read_settings(client, namespace, "argocd-cm").await?.global_projects))
}
