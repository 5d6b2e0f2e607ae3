//! The `controller.self.heal.*` keys of `argocd-cmd-params-cm`.

use std::time::Duration;

use super::reader::{CMD_PARAMS, Pass, number};

/// How self-heals that follow each other slow down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HealBackoff {
    first_seconds: u32,
    factor: u32,
    longest_seconds: u32,
}

impl Default for HealBackoff {
    fn default() -> Self {
        Self { first_seconds: 2, factor: 2, longest_seconds: 300 }
    }
}

impl HealBackoff {
    pub(super) fn read(pass: &mut Pass) -> Self {
        let [fixed, first, factor, longest] =
            ["timeout.seconds", "backoff.timeout.seconds", "backoff.factor", "backoff.cap.seconds"]
                .map(|name| pass.value(CMD_PARAMS, &format!("controller.self.heal.{name}"), number));
        let default = Self::default();
        match fixed.filter(|seconds| *seconds > 0) {
            Some(seconds) => Self { first_seconds: seconds, factor: 1, longest_seconds: seconds },
            None => Self {
                first_seconds: first.unwrap_or(default.first_seconds),
                factor: factor.unwrap_or(default.factor).max(1),
                longest_seconds: longest.filter(|seconds| *seconds > 0).unwrap_or(default.longest_seconds),
            },
        }
    }

    /// The wait after so many heals in a row.
    pub fn after(self, heals: u32) -> Duration {
        let seconds = self.first_seconds.saturating_mul(self.factor.saturating_pow(heals.saturating_sub(1)));
        Duration::from_secs(seconds.min(self.longest_seconds).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::SettingsReader;

    #[test]
    fn waits_follow_the_keys() {
        for (keys, expected) in [
            (&[][..], [2, 4, 8, 300]),
            (&[("backoff.factor", "3"), ("backoff.cap.seconds", "10")], [2, 6, 10, 10]),
            (&[("backoff.timeout.seconds", "5"), ("backoff.factor", "0")], [5, 5, 5, 5]),
            (&[("timeout.seconds", "600"), ("backoff.factor", "3")], [600, 600, 600, 600]),
            (&[("timeout.seconds", "0"), ("backoff.factor", "many")], [2, 4, 8, 300]),
        ] {
            let data = keys.iter().map(|(key, value)| (format!("controller.self.heal.{key}"), (*value).to_owned()));
            let settings = SettingsReader::default().read(&[(CMD_PARAMS.to_owned(), data.collect())].into());
            assert_eq!([1, 2, 3, u32::MAX].map(|heals| settings.heal_backoff.after(heals).as_secs()), expected);
        }
    }
}
