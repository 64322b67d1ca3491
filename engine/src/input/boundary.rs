//! Finds where text can be cut, without parsing it.

use memchr::{memchr, memchr_iter, memmem};

use super::syntax;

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
    for at in Brackets::new(text, start) {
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

/// The offsets of the brackets and braces outside strings, found 64 bytes at a time.
struct Brackets<'a> {
    text: &'a [u8],
    next_block: usize,
    /// One bit for each bracket of the last block that is still to be given.
    found: u64,
    in_string: bool,
    /// The last block ended with a backslash that escapes the next byte.
    in_escape: bool,
}

impl<'a> Brackets<'a> {
    fn new(text: &'a [u8], start: usize) -> Self {
        Self { text, next_block: start, found: 0, in_string: false, in_escape: false }
    }

    fn scan(&mut self, block: &[u8; 64]) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.in_escape));
        let mut backslashes = mask(block, |byte| byte == b'\\') & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            escaped |= first << 1;
            self.in_escape = first == 1 << 63;
            backslashes &= !(first | first << 1);
        }
        // A running exclusive or of the quotes marks the bytes inside strings.
        let quotes = mask(block, |byte| byte == b'"') & !escaped;
        let toggled = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        let quoted = if self.in_string { !toggled } else { toggled };
        self.in_string = quoted >> 63 == 1;
        mask(block, |byte| matches!(byte | 0x20, b'{' | b'}')) & !quoted
    }
}

impl Iterator for Brackets<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.found == 0 {
            let block = self.text.get(self.next_block..)?.first_chunk()?;
            self.found = self.scan(block);
            self.next_block += 64;
        }
        let at = self.next_block - 64 + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        Some(at)
    }
}

/// One bit for each byte that passes. The compiler turns the test into vector compares.
#[inline(always)]
fn mask(block: &[u8; 64], test: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0_u8; 64];
    for (flag, byte) in flags.iter_mut().zip(block) {
        *flag = test(*byte).into();
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, flags| bits << 8 | gather(flags))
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
