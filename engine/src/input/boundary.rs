//! Finds where text can be cut, without parsing it.

use memchr::{memchr, memchr_iter, memmem};

use super::syntax;
use crate::kernels::{self, Isa, ones};

/// Every part repeats a List's opening, so a longer one is not worth cutting behind.
const LONGEST_OPENING: usize = 16 << 10;

/// The first part is `text[..end]` and `closing`. The second is `text[..opening]` and `text[resume..]`.
pub struct Cut {
    pub end: usize,
    pub closing: &'static [u8],
    /// 0 between documents.
    pub opening: usize,
    pub resume: usize,
}

impl Cut {
    fn between_documents(at: usize) -> Self {
        Self { end: at, closing: b"", opening: 0, resume: at }
    }
}

/// The last boundary between documents or, if there is none, between the items of a List.
pub fn last_cut(text: &[u8]) -> Option<Cut> {
    let cut = match syntax::json_start(text, 0) {
        Some(start) => json_cut(text, start),
        None => yaml_document_cut(text).or_else(|| yaml_item_cut(text)),
    };
    cut.filter(|cut| cut.opening <= LONGEST_OPENING)
}

fn json_cut(text: &[u8], start: usize) -> Option<Cut> {
    let item_depth = if text[start] == b'[' { 1 } else { 2 };
    let (mut depth, mut opening, mut cut) = (0_usize, None, None);
    let blocks = kernels::brackets(Isa::default(), &text[start..]);
    for at in (start..).step_by(64).zip(blocks).flat_map(|(first, found)| ones(found).map(move |bit| first + bit)) {
        if matches!(text[at], b'{' | b'[') {
            depth += 1;
            if depth == item_depth {
                let is_first_document = cut.as_ref().is_none_or(|cut: &Cut| cut.opening > 0);
                let holds_items = text[at] == b'[' && (depth == 1 || ends_with_items_key(&text[..at]));
                opening = (is_first_document && holds_items).then_some(at + 1);
            }
            continue;
        }
        depth -= 1;
        if depth == 0 {
            (cut, opening) = (Some(Cut::between_documents(at + 1)), None);
            if syntax::json_start(text, at + 1).is_none() {
                break;
            }
        } else if let Some(opening) = opening.filter(|_| depth == item_depth)
            && let Some(rest) = text[at + 1..].trim_ascii_start().strip_prefix(b",")
        {
            cut = Some(Cut { end: at + 1, closing: &b"]}"[..item_depth], opening, resume: text.len() - rest.len() });
        }
    }
    cut
}

fn ends_with_items_key(text: &[u8]) -> bool {
    text.trim_ascii_end().strip_suffix(b":").is_some_and(|key| key.trim_ascii_end().ends_with(b"\"items\""))
}

fn yaml_document_cut(text: &[u8]) -> Option<Cut> {
    let follows_directive =
        |at: usize| text[..at].rsplit(|byte| *byte == b'\n').next().is_some_and(|line| line.starts_with(b"%"));
    memmem::rfind_iter(text, b"\n---")
        .find(|at| text.get(at + 4).is_some_and(u8::is_ascii_whitespace) && !follows_directive(*at))
        .map(|at| Cut::between_documents(at + 1))
}

fn yaml_item_cut(text: &[u8]) -> Option<Cut> {
    let mut lines = lines(text).filter(|(_, line)| !matches!(line.trim_ascii_start(), [] | [b'#', ..]));
    lines.find(|(_, line)| line.trim_ascii_end() == b"items:")?;
    let (opening, first) = lines.next()?;
    let indent = first.len() - first.trim_ascii_start().len();
    let (dash, margin) = (first.get(..=indent).filter(|dash| dash.ends_with(b"-"))?, &first[..indent]);
    let is_inside = |line: &[u8]| line.starts_with(margin) && matches!(line.get(indent), Some(b' ' | b'-'));
    let starts_item = |line: &[u8]| line.starts_with(dash) && line.get(indent + 1).is_none_or(u8::is_ascii_whitespace);
    let (at, _) = lines.take_while(|(_, line)| is_inside(line)).filter(|(_, line)| starts_item(line)).last()?;
    Some(Cut { end: at, closing: b"", opening, resume: at })
}

/// The lines that have ended, with their offsets.
fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        next += memchr(b'\n', &text[start..])? + 1;
        Some((start, &text[start..next - 1]))
    })
}

/// False only if the YAML surely defines no anchor.
pub fn may_have_anchor(text: &[u8]) -> bool {
    memchr_iter(b'&', text).any(|at| {
        let starts_word = at == 0 || text[at - 1].is_ascii_whitespace() || b"[{,".contains(&text[at - 1]);
        starts_word && text.get(at + 1).is_some_and(|byte| !byte.is_ascii_whitespace() && *byte != b'&')
    })
}
