//! Versions and version ranges of tags and charts, by the rules of Helm and Argo CD (Masterminds/semver 3.4).

use std::sync::LazyLock;

use regex::Regex;
use semver::{BuildMetadata, Prerelease, Version};

/// A range, such as `^1.2`, `>=1.0 <2.0`, `1.2 - 1.4` or `1.x || 3.x`.
pub struct Range {
    /// A version must meet every bound of one alternative.
    alternatives: Vec<Vec<Bound>>,
}

struct Bound {
    operator: Operator,
    /// Has zeros for the numbers that were left open.
    base: Version,
    /// How many numbers were given: 2 in `1.2` and in `1.2.x`.
    given: usize,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    Unequal,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Whether the text is one version, which may start with `v` and leave out its minor and patch numbers.
pub fn is_version(text: &str) -> bool {
    version(text).is_some()
}

impl Range {
    /// `None` for what is no range. One version, even `1.2`, is none: it names a tag.
    pub fn parse(text: &str) -> Option<Self> {
        if is_version(text) {
            return None;
        }
        Self::constraint(text)
    }

    /// As [`Self::parse`], but one version is a range too.
    pub fn constraint(text: &str) -> Option<Self> {
        Some(Self { alternatives: text.split("||").map(bounds).collect::<Option<_>>()? })
    }

    /// The name of the highest version in the range; the first, among equals. Names that are no versions are skipped.
    pub fn highest<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let versions = names.into_iter().filter_map(|name| Some((version(name)?, name)));
        let within = versions.filter(|(version, _)| self.contains(version));
        within.min_by(|(a, _), (b, _)| b.cmp(a)).map(|(_, name)| name)
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| {
            let considered = version.pre.is_empty() || bounds.iter().any(|bound| !bound.base.pre.is_empty());
            considered && bounds.iter().all(|bound| bound.admits(version))
        })
    }
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let Self { operator, base, given } = self;
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        let leading = |count: usize| numbers(version)[..count].cmp(&numbers(base)[..count]);
        let within = |count| version >= base && leading(count).is_eq();
        let first_nonzero = numbers(base).iter().position(|number| *number > 0);
        match (operator, *given) {
            (Operator::Equal, 3) => version == base,
            (Operator::Tilde, 3) => within(if first_nonzero.is_some() { 2 } else { 0 }),
            (Operator::Equal | Operator::Tilde, given) => within(given),
            (Operator::Caret, 0) => within(3),
            (Operator::Caret, given) => within(first_nonzero.map_or(given, |index| index + 1)),
            (Operator::Unequal, 1) => leading(1).is_ne(),
            (Operator::Unequal, 2) => leading(2).is_ne() || version.pre != base.pre,
            (Operator::Unequal, _) => version != base,
            (Operator::Above, given @ (1 | 2)) => leading(given).is_gt(),
            (Operator::Above, _) => version > base,
            (Operator::AtLeast, _) => version >= base,
            (Operator::Below, _) => version < base,
            (Operator::AtMost, 1) => leading(1).is_le(),
            (Operator::AtMost, 3) => version <= base,
            (Operator::AtMost, _) => leading(2).is_le(),
        }
    }
}

/// Reads bounds that spaces or commas separate.
fn bounds(text: &str) -> Option<Vec<Bound>> {
    static NEXT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^\s*(?<operator>[<>=!~^]*)\s*(?<version>[^\s,]+)(\s+-\s+(?<end>[^\s,]+))?\s*(?<comma>,)?";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut bounds = Vec::new();
    let mut rest = text;
    loop {
        let found = NEXT.captures(rest)?;
        let mut push = |operator, text| pattern(text).map(|(base, given)| bounds.push(Bound { operator, base, given }));
        match found.name("end") {
            None => push(operator(&found["operator"])?, &found["version"])?,
            Some(_) if !found["operator"].is_empty() => return None,
            Some(end) => push(Operator::AtLeast, &found["version"]).and(push(Operator::AtMost, end.as_str()))?,
        }
        rest = &rest[found[0].len()..];
        if rest.is_empty() && found.name("comma").is_none() {
            return Some(bounds);
        }
    }
}

fn operator(text: &str) -> Option<Operator> {
    Some(match text {
        "" | "=" => Operator::Equal,
        "!=" => Operator::Unequal,
        ">" => Operator::Above,
        ">=" | "=>" => Operator::AtLeast,
        "<" => Operator::Below,
        "<=" | "=<" => Operator::AtMost,
        "~" | "~>" => Operator::Tilde,
        "^" => Operator::Caret,
        _ => return None,
    })
}

/// One version, without its build metadata.
pub fn version(text: &str) -> Option<Version> {
    let numbers = text.split(['-', '+']).next()?;
    pattern(text).filter(|_| !numbers.contains(['x', 'X', '*'])).map(|(version, _)| version)
}

/// A version that may have wildcards, and how many numbers stand before the first. Build metadata is dropped.
fn pattern(text: &str) -> Option<(Version, usize)> {
    fn split_off(text: &str, mark: char) -> Option<(&str, &str)> {
        text.split_once(mark).map_or(Some((text, "")), |(head, tail)| (!tail.is_empty()).then_some((head, tail)))
    }
    let (text, build) = split_off(text.strip_prefix('v').unwrap_or(text), '+')?;
    let (text, pre) = split_off(text, '-')?;
    BuildMetadata::new(build).ok()?;
    let mut numbers = [0; 3];
    let mut given = 0;
    for (index, part) in text.split('.').enumerate() {
        let slot = numbers.get_mut(index)?;
        if !matches!(part, "x" | "X" | "*") {
            let number = part.parse().ok()?;
            if given == index {
                (*slot, given) = (number, index + 1);
            }
        }
    }
    let [major, minor, patch] = numbers;
    Some((Version { pre: Prerelease::new(pre).ok()?, ..Version::new(major, minor, patch) }, given))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: &str = "0.0.1 0.0.2 0.5.0 0.5.8 0.6.0 3.1.0 v3.1.4 3.2.0-rc.9 3.2.0-rc.11 3.2.0+b7 3.2.0 3.12.1 \
                         4.0.0-beta 4.1 2024.01.09-a stable";

    #[test]
    fn chooses_the_highest_version_in_a_range() {
        for (range, expected) in [
            ("*", Some("4.1")),
            ("*-0", Some("2024.01.09-a")),
            ("3.x", Some("3.12.1")),
            ("v3.1.*", Some("v3.1.4")),
            ("=3.2", Some("3.2.0+b7")),
            ("~3.1.1", Some("v3.1.4")),
            ("~> 3", Some("3.12.1")),
            ("^3.1.2", Some("3.12.1")),
            ("^0.5.1", Some("0.5.8")),
            ("^0.0.1", Some("0.0.1")),
            ("^0.0", Some("0.0.2")),
            ("^0", Some("0.6.0")),
            (">3 <4.1", None),
            (">=3, <=3.1", Some("v3.1.4")),
            (">=3.2.0-0 <3.2.0", Some("3.2.0-rc.11")),
            ("<3.2.0 || 9.0.0-0", Some("v3.1.4")),
            ("0.1 - 0.5", Some("0.5.8")),
            ("!=4.x", Some("3.12.1")),
            ("7.*", None),
        ] {
            assert_eq!(Range::parse(range).unwrap().highest(NAMES.split(' ')), expected, "{range}");
        }
    }

    #[test]
    fn names_and_single_versions_are_no_ranges() {
        for text in ["", "main", "1.2", "v1", "1.2.3-x", "1.x,", "1.x ||", ">>1", "1.2.3.x", ">1 - 2", "^1-", "xx"] {
            assert!(Range::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn opposite_bounds_divide_the_releases() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut numbers = |count| (0..count).map(|_| random.u8(..3).to_string()).collect::<Vec<_>>().join(".");
        for round in 0..2000 {
            let (base, release) = (numbers(1 + round % 3), numbers(3));
            let admits = |operator| Range::parse(&format!("{operator}{base}")).unwrap().highest([&*release]).is_some();
            for (one, other) in [("=", "!="), (">", "<="), ("<", ">=")] {
                assert_ne!(admits(one), admits(other), "{release} {one} {base}");
            }
        }
    }
}
