//! The manifests in what Helm prints for a dry run, for `helm get all` or for a chart from a registry.

use std::io::Read;

use crate::error::{Error, Result};
use crate::input::source::read_error;

const MOST_BYTES: u64 = 128 << 20;
/// How the first line of a release's preamble starts.
const OPENINGS: [&[u8]; 3] = [b"Pulled:", b"NAME:", b"Release \""];
const HEADINGS: [&[u8]; 2] = [b"HOOKS:", b"MANIFEST:"];

#[derive(Default)]
pub struct Release {
    pub namespace: Option<String>,
    pub first_line: u64,
    /// The headings among them are blank lines.
    pub manifests: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Preamble,
    Manifests,
    Notes,
}

pub fn has_preamble(text: &[u8]) -> bool {
    opens(text.trim_ascii_start())
}

fn opens(line: &[u8]) -> bool {
    OPENINGS.iter().any(|opening| line.starts_with(opening))
}

/// A loop over charts prints several, one after the other.
pub fn releases(output: impl Read) -> Result<Vec<Release>> {
    let mut text = Vec::new();
    if output.take(MOST_BYTES + 1).read_to_end(&mut text).map_err(read_error)? as u64 > MOST_BYTES {
        return Err(Error::limit("past the limit of 128 MiB for Helm's output with a preamble"));
    }
    let (mut releases, mut part, mut namespace) = (Vec::<Release>::new(), Part::Preamble, None);
    let mut lines = (1..).zip(text.split_inclusive(|byte| *byte == b'\n')).peekable();
    while let Some((number, line)) = lines.next() {
        let words = line.trim_ascii_end();
        // Notes are free text, which ends only where Helm's own is beyond doubt.
        let is_next_release = |next: &[u8]| next.starts_with(b"LAST DEPLOYED:") || next.starts_with(b"Digest:");
        match part {
            Part::Preamble if words == b"---" => {
                releases.push(Release { namespace: namespace.take(), first_line: number, ..Release::default() });
                part = Part::Manifests;
            }
            // `helm status` has notes and no manifests.
            Part::Preamble if words == b"NOTES:" => part = Part::Notes,
            Part::Preamble => {
                let named = words.strip_prefix(b"NAMESPACE: ");
                namespace = namespace.or(named.map(|name| String::from_utf8_lossy(name).into_owned()));
            }
            Part::Manifests if words == b"NOTES:" => part = Part::Notes,
            Part::Manifests if opens(line) => part = Part::Preamble,
            Part::Notes if opens(line) && lines.peek().is_some_and(|(_, next)| is_next_release(next)) => {
                part = Part::Preamble;
            }
            Part::Manifests | Part::Notes => {}
        }
        if let (Part::Manifests, Some(release)) = (part, releases.last_mut()) {
            release.manifests.extend_from_slice(if HEADINGS.contains(&words) { b"\n" } else { line });
        }
    }
    if releases.is_empty() {
        return Err(Error::input(
            "starts as Helm's output does, but has no manifests; give what `helm template` prints",
        ));
    }
    Ok(releases)
}
