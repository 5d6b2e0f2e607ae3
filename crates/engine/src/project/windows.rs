//! Sync windows: when a project lets an application be synced.

use argosy_model::application::Application;
use argosy_model::cluster::Cluster;
use argosy_model::project::{Project, SyncWindow};
use argosy_model::{duration, glob};
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windows {
    pub allows_automated: bool,
    pub allows_manual: bool,
    /// Whether a sync may go on that was allowed at the time when it began.
    pub allows_overrun: bool,
    /// The answer holds until then at least. `None` if no window applies.
    pub next_change: Option<Timestamp>,
}

/// Fails if a window that applies to the application is malformed. Nothing may be synced then.
pub fn windows(project: &Project, app: &Application, cluster: &Cluster, now: Timestamp) -> Result<Windows, String> {
    let states = (project.spec.sync_windows.iter())
        .filter(|window| applies(window, app, cluster))
        .map(|window| State::at(window, now))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|cause| format!("a sync window of project {:?} is not valid: {cause}", project.name))?;
    let (denials, allowances): (Vec<_>, Vec<_>) = states.iter().partition(|state| state.window.kind == "deny");
    let mut obstacles: Vec<_> = denials.into_iter().filter(|state| state.active).collect();
    if obstacles.is_empty() && !allowances.iter().any(|state| state.active) {
        obstacles = allowances;
    }
    Ok(Windows {
        allows_automated: obstacles.is_empty(),
        allows_manual: obstacles.iter().all(|state| state.window.manual_sync),
        allows_overrun: obstacles.iter().all(|state| state.window.sync_overrun),
        next_change: states.iter().map(|state| state.until).min(),
    })
}

fn applies(window: &SyncWindow, app: &Application, cluster: &Cluster) -> bool {
    // A cluster is matched by both its names, so that an application cannot escape by using the other.
    let criteria: [(_, &[&String]); 3] = [
        (&window.applications, &[&app.metadata.name]),
        (&window.namespaces, &[&app.spec.destination.namespace]),
        (&window.clusters, &[&cluster.server, &cluster.name]),
    ];
    let met: Vec<bool> = (criteria.into_iter())
        .filter(|(patterns, _)| !patterns.is_empty())
        .map(|(patterns, values)| {
            patterns.iter().any(|pattern| values.iter().any(|value| glob::matches(pattern, value)))
        })
        .collect();
    met.contains(&true) && !(window.and_operator && met.contains(&false))
}

struct State<'a> {
    window: &'a SyncWindow,
    active: bool,
    until: Timestamp,
}

impl<'a> State<'a> {
    fn at(window: &'a SyncWindow, now: Timestamp) -> Result<Self, String> {
        if !matches!(window.kind.as_str(), "allow" | "deny") {
            return Err(format!("the kind {:?} is neither allow nor deny", window.kind));
        }
        let length = duration::parse(&window.duration).map_err(|error| error.to_string())?;
        let zone = match window.time_zone.as_str() {
            "" | "UTC" | "Local" => TimeZone::UTC,
            name => TimeZone::get(name).map_err(|_| format!("the time zone {name:?} is unknown"))?,
        };
        let bad_schedule = |error| format!("the schedule {:?} cannot be used: {error}", window.schedule);
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
        let schedule = parser.build().parse(&window.schedule).map_err(bad_schedule)?;

        // Schedules count whole seconds.
        let now = ZonedDateTime::new(Timestamp::from_second(now.as_second()).map_err(|error| error.to_string())?, zone);
        let opened = schedule.find_previous_occurrence(&now, true).map_err(bad_schedule)?.timestamp();
        let closes = opened.checked_add(length).map_err(|error| error.to_string())?;
        let active = closes > now.timestamp();
        let until =
            if active { closes } else { schedule.find_next_occurrence(&now, false).map_err(bad_schedule)?.timestamp() };
        Ok(Self { window, active, until })
    }
}
