//! What a revision of one repository would change in the fleet.
//!
//! Each `set` and `application` that follows the base is worked out at the base and at the revision. The Applications
//! and sets that it makes are worked out in the next round. In the end, `fold` gathers equal changes.

mod application;
mod fold;
mod outcome;
mod proposal;
mod report;
mod set;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow};
use argosy_model::application::{AppKey, Application};
use argosy_model::repository::locate;
use argosy_model::selector::LabelSelector;
use argosy_model::source::Source;
use futures::{StreamExt, stream};
use outcome::{Outcome, Subject, Tone, Versions};
use proposal::{Proposal, git_urls, is_at};
pub use report::{AppChange, Change, Diff, Place, Preview, Remark, Revision};

use crate::one_shot::{OneShot, Progress};
use crate::sets::Inventory;

/// Renders have a limit of their own. This one is high, since those of a cluster that is away only wait.
const AT_ONCE: usize = 256;
const SETS_AT_ONCE: usize = 8;
/// Applications of applications of applications, and so on.
const DEEPEST: usize = 10;

pub struct Question<'a> {
    pub repo_url: &'a str,
    pub revision: &'a str,
    /// The target revision of the sources that would move.
    pub base: &'a str,
    pub selector: &'a LabelSelector,
}

struct Previewer<'a> {
    fleet: &'a OneShot,
    inventory: Inventory<'a>,
    proposal: Proposal,
    selector: &'a LabelSelector,
}

/// `None` stands for the live object on both sides.
type Work = BTreeMap<Subject, Option<Versions>>;

/// The sources in one repository, with the Application and the project of each.
type Uses = Vec<(AppKey, String, Source)>;

pub async fn preview(fleet: &OneShot, question: &Question<'_>, progress: Progress<'_>) -> anyhow::Result<Preview> {
    let inventory = Inventory::take(fleet).await?;
    let uses = uses(&inventory, &locate(question.repo_url));
    let (commits, default_branch) = resolve(fleet, &inventory, &uses, question).await?;
    let proposal = Proposal::new(question.repo_url, question.base, &default_branch, commits);

    let (following, others): (Uses, Uses) = uses.into_iter().partition(|(.., source)| proposal.is_followed_by(source));
    let sets = inventory.sets.iter().filter(|(_, set)| {
        // One whose spec cannot be read is reported, since nothing says that it is not concerned.
        set.spec.as_ref().map_or(true, |spec| proposal.may_be_read_by(spec.generators()))
    });
    let work = (sets.map(|(key, _)| Subject::Set(key.clone())))
        .chain(following.into_iter().map(|(key, ..)| Subject::Application(key)))
        .map(|subject| (subject, None))
        .collect();

    let previewer = Previewer { fleet, inventory, proposal, selector: question.selector };
    let mut preview = previewer.gather(previewer.work_through(work, progress).await);
    let base = if question.base == "HEAD" && !default_branch.is_empty() { &default_branch } else { question.base };
    let [old, new] = previewer.proposal.commits;
    preview.repository = previewer.proposal.location;
    preview.base = Revision { name: base.to_owned(), commit: old };
    preview.revision = Revision { name: question.revision.to_owned(), commit: new };
    preview.notes.extend(passed_over(&others));
    Ok(preview)
}

fn uses(inventory: &Inventory, location: &str) -> Uses {
    let mut uses = Uses::new();
    for app in inventory.applications.values().filter_map(|object| Application::parse(&object.raw).ok()) {
        let sources = app.spec.all_sources().iter().filter(|source| is_at(source, location));
        uses.extend(sources.map(|source| (app.key(), app.spec.project_name().to_owned(), source.clone())));
    }
    uses
}

/// The two commits and the default branch. Credentials belong to a spelling of the URL and to a project, so each that
/// the fleet uses is tried.
async fn resolve(
    fleet: &OneShot,
    inventory: &Inventory<'_>,
    uses: &Uses,
    Question { repo_url, revision, base, .. }: &Question<'_>,
) -> anyhow::Result<([String; 2], String)> {
    let specs = inventory.sets.values().filter_map(|set| set.spec.as_ref().ok());
    let generated = specs.flat_map(|spec| git_urls(spec.generators())).filter(|url| locate(url) == locate(repo_url));
    let mut ways: BTreeSet<_> = uses.iter().map(|(_, project, source)| (&*source.repo_url, &**project)).collect();
    ways.extend(generated.map(|url| (url, "")));
    if ways.is_empty() {
        ways.insert((repo_url, ""));
    }
    let attempts = ways.into_iter().map(|(url, project)| async move {
        let at =
            |name: &str| Source { repo_url: url.to_owned(), target_revision: name.to_owned(), ..Source::default() };
        let default_branch = fleet.sources.default_branch(project, &at("HEAD")).await?;
        let old = fleet.resolve(project, &at(base)).await.context("--base")?;
        let new = fleet.resolve(project, &at(revision)).await.context("--revision")?;
        anyhow::Ok(([old, new], default_branch))
    });
    let (mut attempts, mut errors) = (stream::iter(attempts).buffer_unordered(SETS_AT_ONCE), BTreeSet::new());
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(resolved) => return Ok(resolved),
            Err(error) => _ = errors.insert(format!("{error:#}")),
        }
    }
    Err(anyhow!("cannot read {}: {}", locate(repo_url), Vec::from_iter(errors).join("; ")))
}

fn passed_over(others: &Uses) -> Option<Remark> {
    let revisions: BTreeSet<_> = others.iter().map(|(.., source)| source.target_revision.as_str()).collect();
    let named: Vec<_> = revisions.iter().take(10).map(|name| if name.is_empty() { "HEAD" } else { name }).collect();
    let more = if revisions.len() > named.len() { ", …" } else { "" };
    let message = format!("Sources at other revisions stay where they are: {}{more}. See --base.", named.join(", "));
    (!others.is_empty()).then_some(Remark { message, subjects: Vec::new() })
}

impl Previewer<'_> {
    /// A later outcome for a subject replaces an earlier one, together with what followed from that.
    async fn work_through(&self, mut work: Work, progress: Progress<'_>) -> BTreeMap<Subject, Outcome> {
        let mut outcomes = BTreeMap::<Subject, Outcome>::new();
        let mut done = 0;
        for round in 0.. {
            // Sets come first, so that no application is rendered that is about to go.
            let is_set = |subject: &Subject, _: &mut _| matches!(subject, Subject::Set(_));
            let sets: Work = work.extract_if(.., is_set).collect();
            let (batch, width) =
                if sets.is_empty() { (std::mem::take(&mut work), AT_ONCE) } else { (sets, SETS_AT_ONCE) };
            if batch.is_empty() {
                break;
            }
            let total = done + batch.len() + work.len();
            let runs = batch.into_iter().map(|(subject, versions)| self.work_out(subject, versions, round));
            let runs = stream::iter(runs).buffer_unordered(width).inspect(|_| {
                done += 1;
                progress(done, total);
            });
            for (subject, outcome) in runs.collect::<BTreeMap<_, _>>().await {
                let earlier = outcomes.remove(&subject).map(|earlier| earlier.offspring).unwrap_or_default();
                for lost in earlier.keys().filter(|child| !outcome.offspring.contains_key(child)) {
                    work.entry(lost.clone()).or_insert(None);
                }
                let news = outcome.offspring.iter().filter(|(child, versions)| earlier.get(child) != Some(versions));
                work.extend(news.map(|(child, versions)| (child.clone(), Some(versions.clone()))));
                outcomes.insert(subject, outcome);
            }
        }
        outcomes
    }

    async fn work_out(&self, subject: Subject, versions: Option<Versions>, round: usize) -> (Subject, Outcome) {
        let outcome = match &subject {
            _ if round >= 2 * DEEPEST => {
                let mut outcome = Outcome { is_chosen: true, ..Outcome::default() };
                outcome.fail(true, format!("It is nested in more than {DEEPEST} applications and sets"));
                outcome
            }
            Subject::Set(key) => self.set(key, versions.map(|versions| versions.objects)).await,
            Subject::Application(key) => {
                let live = || self.inventory.outline(key);
                let mut versions =
                    versions.unwrap_or_else(|| Versions { objects: [live(), live()], are_manifests: false });
                // A new manifest may be for an Application that exists.
                if versions.are_manifests && versions.objects[0].is_none() {
                    versions.objects[0] = live();
                }
                self.application(key, versions).await
            }
        };
        (subject, outcome)
    }

    fn gather(&self, outcomes: BTreeMap<Subject, Outcome>) -> Preview {
        let (mut preview, mut edits, mut remarks) = (Preview::default(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (subject, outcome) in outcomes.into_iter().filter(|(_, outcome)| outcome.is_chosen) {
            let name = match &subject {
                Subject::Set(key) => format!("ApplicationSet {}", self.fleet.name_of(key)),
                Subject::Application(key) => self.fleet.name_of(key),
            };
            preview.examined += usize::from(outcome.is_examined);
            preview.applications.extend(outcome.change);
            edits.extend(outcome.edits);
            for remark in BTreeSet::from_iter(outcome.remarks) {
                remarks.entry(remark).or_default().push(name.clone());
            }
        }
        preview.diffs = fold::fold(edits, &self.fleet.config.settings.display.masked_annotations);
        for ((tone, message), subjects) in remarks {
            let list = match tone {
                Tone::Failure => &mut preview.failures,
                Tone::Unknown => &mut preview.unknown,
                Tone::Note => &mut preview.notes,
            };
            list.push(Remark { message, subjects });
        }
        preview
    }
}
