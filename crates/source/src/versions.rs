//! Choosing a chart's version by a range, as Helm writes them.

use semver::{Version, VersionReq};

/// A version as a repository lists it. A tag cannot hold `+`, so Helm writes `_`.
pub fn parse(text: &str) -> Option<Version> {
    Version::parse(&text.trim_start_matches('v').replace('_', "+")).ok()
}

/// The version that is exactly `wanted`, or else the highest in that range. An empty range takes any release.
pub fn choose<'a>(wanted: &str, versions: impl Iterator<Item = &'a str> + Clone) -> Result<&'a str, String> {
    if let Some(exact) = versions.clone().find(|version| *version == wanted) {
        return Ok(exact);
    }
    let ranges: Option<Vec<_>> = wanted.split("||").map(Range::parse).collect();
    let ranges = ranges.ok_or("the version is neither there, nor a range such as 4.12.x or >=4.11 <5")?;
    let known = versions.filter_map(|text| Some((parse(text)?, text)));
    let highest = known.clone().filter(|(version, _)| ranges.iter().any(|range| range.has(version))).max();
    highest.map(|(_, text)| text).ok_or_else(|| match known.max() {
        Some((_, newest)) => format!("no version matches. The newest is {newest}"),
        None => "it has no version".into(),
    })
}

struct Range {
    within: Vec<VersionReq>,
    except: Vec<VersionReq>,
}

impl Range {
    /// The crate reads Cargo's ranges, in which a bare version means `^` and only commas separate.
    fn parse(text: &str) -> Option<Self> {
        let text = text.split_once(" - ").map_or(text.to_owned(), |(from, to)| format!(">={from} <={to}"));
        let (mut range, mut sign) = (Self { within: Vec::new(), except: Vec::new() }, String::new());
        for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
            let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
            sign += &word[..word.len() - version.len()];
            if version.is_empty() {
                continue;
            }
            let (list, operator) = match &*sign {
                "" => (&mut range.within, "="),
                "!=" => (&mut range.except, "="),
                "~>" => (&mut range.within, "~"),
                sign => (&mut range.within, sign),
            };
            let version = version.trim_start_matches('v');
            let is_any = version.starts_with(['*', 'x', 'X']);
            list.push(if is_any {
                VersionReq::STAR
            } else {
                VersionReq::parse(&format!("{operator}{version}")).ok()?
            });
            sign.clear();
        }
        sign.is_empty().then_some(range)
    }

    /// A pre-release is taken only by a range that names a pre-release, such as `>=1.0.0-0`.
    fn has(&self, version: &Version) -> bool {
        let takes_pre = self.within.iter().flat_map(|it| &it.comparators).any(|it| !it.pre.is_empty());
        let release = Version::new(version.major, version.minor, version.patch);
        let fits = |bound: &VersionReq| {
            let is_of_same = bound
                .comparators
                .iter()
                .any(|it| (it.major, it.minor, it.patch) == (version.major, Some(version.minor), Some(version.patch)));
            bound.matches(if is_of_same { version } else { &release })
        };
        (version.pre.is_empty() || takes_pre) && self.within.iter().all(fits) && !self.except.iter().any(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_choose_as_helms_do() {
        let versions =
            ["v4.9.0", "4.11.5", "4.12.0", "4.12.1", "4.13.0-beta.1", "5.0.0_build.1", "5.1.0-rc.1", "latest"];
        for (wanted, chosen) in [
            ("", "5.0.0_build.1"),
            ("*", "5.0.0_build.1"),
            ("4.9.0", "v4.9.0"),
            ("4.12", "4.12.1"),
            ("4.x", "4.12.1"),
            ("~4.11", "4.11.5"),
            ("^v4.9", "4.12.1"),
            (">= 4.11 < 5", "4.12.1"),
            (">=4.11, <5, !=4.12.1", "4.12.0"),
            ("4.9 - 4.11", "4.11.5"),
            ("3.x || 4.11.x", "4.11.5"),
            (">=4.0.0-0 <5.0.0-0", "4.13.0-beta.1"),
            ("5.1.0-rc.1", "5.1.0-rc.1"),
            ("latest", "latest"),
        ] {
            assert_eq!(choose(wanted, versions.into_iter()), Ok(chosen), "{wanted}");
        }
        assert_eq!(choose("6.x", versions.into_iter()).unwrap_err(), "no version matches. The newest is 5.1.0-rc.1");
        assert!(choose(">=", versions.into_iter()).unwrap_err().contains("nor a range"));
    }
}
