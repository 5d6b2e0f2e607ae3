//! Sync options, on an application, an operation or an object.

/// What `Prune=` or `Delete=` allows.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Consent {
    Given,
    Refused,
    OnConfirmation,
}

/// How a deletion treats the object's dependants.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Propagation {
    #[default]
    Foreground,
    Background,
    Orphan,
}

/// `None` where nothing was said.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Options {
    pub(crate) prune: Option<Consent>,
    pub(crate) delete: Option<Consent>,
    pub(crate) propagation: Option<Propagation>,
    pub(crate) prune_last: Option<bool>,
    pub(crate) replace: Option<bool>,
    pub(crate) force: Option<bool>,
    pub(crate) validate: Option<bool>,
    pub(crate) out_of_sync_only: Option<bool>,
    pub(crate) kind_may_be_missing: Option<bool>,
    pub(crate) fail_on_shared: Option<bool>,
    pub(crate) respect_ignored: Option<bool>,
    pub(crate) create_namespace: Option<bool>,
    pub(crate) migrate: Option<bool>,
    /// How Argo CD would apply. Every apply of ours is server-side, and accepts what a client-side one would.
    pub(crate) server_side: Option<bool>,
}

impl Options {
    pub(crate) fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut options = Self::default();
        for word in words {
            options.set(word);
        }
        options
    }

    pub fn of(words: &[String]) -> Self {
        Self::parse(words.iter().map(String::as_str))
    }

    pub(crate) fn is_known(word: &str) -> bool {
        Self::default().set(word).is_some()
    }

    /// These options, and `defaults` where these say nothing.
    pub(crate) fn or(self, defaults: Self) -> Self {
        Self {
            prune: self.prune.or(defaults.prune),
            delete: self.delete.or(defaults.delete),
            propagation: self.propagation.or(defaults.propagation),
            prune_last: self.prune_last.or(defaults.prune_last),
            replace: self.replace.or(defaults.replace),
            force: self.force.or(defaults.force),
            validate: self.validate.or(defaults.validate),
            out_of_sync_only: self.out_of_sync_only.or(defaults.out_of_sync_only),
            kind_may_be_missing: self.kind_may_be_missing.or(defaults.kind_may_be_missing),
            fail_on_shared: self.fail_on_shared.or(defaults.fail_on_shared),
            respect_ignored: self.respect_ignored.or(defaults.respect_ignored),
            create_namespace: self.create_namespace.or(defaults.create_namespace),
            migrate: self.migrate.or(defaults.migrate),
            server_side: self.server_side.or(defaults.server_side),
        }
    }

    /// Whether each sync deletes the object and makes it anew.
    pub(crate) fn always_recreates(self) -> bool {
        self.force == Some(true) && self.replace == Some(true)
    }

    /// Whether a person must approve before the object goes with its application.
    pub(crate) fn needs_confirmation(self) -> bool {
        [self.prune, self.delete].contains(&Some(Consent::OnConfirmation))
    }

    pub fn validates(self) -> bool {
        self.validate != Some(false)
    }

    pub fn migrates(self) -> bool {
        self.migrate != Some(false)
    }

    pub fn respects_ignored(self) -> bool {
        self.respect_ignored == Some(true)
    }

    pub fn creates_namespace(self) -> bool {
        self.create_namespace == Some(true)
    }

    fn set(&mut self, word: &str) -> Option<()> {
        let (name, value) = word.trim().split_once('=')?;
        let flag = || value.parse::<bool>().ok();
        let consent = || match value {
            "true" => Some(Consent::Given),
            "false" => Some(Consent::Refused),
            "confirm" => Some(Consent::OnConfirmation),
            _ => None,
        };
        match name {
            "Prune" => self.prune = Some(consent()?),
            "Delete" => self.delete = Some(consent()?),
            "PrunePropagationPolicy" => {
                self.propagation = Some(match value {
                    "foreground" => Propagation::Foreground,
                    "background" => Propagation::Background,
                    "orphan" => Propagation::Orphan,
                    _ => return None,
                });
            }
            "PruneLast" => self.prune_last = Some(flag()?),
            "Replace" => self.replace = Some(flag()?),
            "Force" => self.force = Some(flag()?),
            "Validate" => self.validate = Some(flag()?),
            "ApplyOutOfSyncOnly" => self.out_of_sync_only = Some(flag()?),
            "SkipDryRunOnMissingResource" => self.kind_may_be_missing = Some(flag()?),
            "FailOnSharedResource" => self.fail_on_shared = Some(flag()?),
            "RespectIgnoreDifferences" => self.respect_ignored = Some(flag()?),
            "CreateNamespace" => self.create_namespace = Some(flag()?),
            "ClientSideApplyMigration" => self.migrate = Some(flag()?),
            "ServerSideApply" => self.server_side = Some(flag()?),
            _ => return None,
        }
        Some(())
    }
}
