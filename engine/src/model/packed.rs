//! Text that is kept for long and seldom read. Manifests are much alike, so a few together compress to a fifth.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::Text;

/// Reading one text unpacks about so much.
const BLOCK_BYTES: usize = 6 << 10;

type Block = Arc<OnceLock<Box<[u8]>>>;

#[derive(Clone)]
pub enum KeptText {
    Plain(Text),
    Packed(Block, Range<u32>),
}

impl KeptText {
    /// The [`Packer`] that made it must be gone.
    pub fn read(&self) -> Cow<'_, str> {
        match self {
            Self::Plain(text) => Cow::Borrowed(text),
            Self::Packed(block, Range { start, end }) => {
                let all = snap::raw::Decoder::new().decompress_vec(block.get().expect("its packer is gone"));
                let own = &all.expect("it was packed here")[*start as usize..*end as usize];
                Cow::Owned(str::from_utf8(own).expect("it was text").to_owned())
            }
        }
    }
}

impl PartialEq for KeptText {
    fn eq(&self, other: &Self) -> bool {
        self.read() == other.read()
    }
}

#[derive(Default)]
pub struct Packer {
    /// The block that is being filled, and its text.
    block: Option<Block>,
    text: String,
}

impl Packer {
    /// Keeps what `write` appends.
    pub fn add(&mut self, write: impl FnOnce(&mut String)) -> KeptText {
        let start = self.text.len() as u32;
        write(&mut self.text);
        let kept = KeptText::Packed(self.block.get_or_insert_default().clone(), start..self.text.len() as u32);
        if self.text.len() >= BLOCK_BYTES {
            self.seal();
        }
        kept
    }

    fn seal(&mut self) {
        if let Some(block) = self.block.take() {
            let packed = snap::raw::Encoder::new().compress_vec(self.text.as_bytes());
            block.get_or_init(|| packed.expect("no object is as large as 4 GiB")[..].into());
            self.text.clear();
        }
    }
}

impl Drop for Packer {
    fn drop(&mut self) {
        self.seal();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_text_reads_back_wherever_its_block_ends() {
        let texts =
            Vec::from_iter([0, 1, 700, BLOCK_BYTES, 3, 0, 5 * BLOCK_BYTES, 9].map(|len| format!("{len}é").repeat(len)));
        let mut packer = Packer::default();
        let kept = Vec::from_iter(texts.iter().map(|text| packer.add(|all| all.push_str(text))));
        drop(packer);
        assert!(kept.iter().map(KeptText::read).eq(texts.iter().map(String::as_str)));
    }
}
