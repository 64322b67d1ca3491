//! Files, packed soundly so that checksums do not bar the way to a dump's layout, and then perhaps damaged.
//!
//! The first byte picks the format, and the next two a byte to spoil. Then come the files, with a NUL between them.
//! Each has its path on its first line.

#![no_main]

use std::io::{self, Cursor, Write};

use flate2::Compression;
use flate2::read::GzEncoder;
use podfit_fuzz::{place, shop_nodes, source};

type Files<'a> = Vec<(&'a str, &'a str)>;

fn tar(files: Files) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes())?;
    }
    archive.into_inner()
}

fn zip(files: Files) -> io::Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files {
        archive.start_file(path, zip::write::SimpleFileOptions::default())?;
        archive.write_all(text.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}

fn gzipped(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    io::copy(&mut GzEncoder::new(bytes.as_slice(), Compression::fast()), &mut packed).map(|_| packed)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [format, high, low, rest @ ..] = bytes else { return };
    let text = String::from_utf8_lossy(rest);
    let files = Vec::from_iter(text.split('\0').filter_map(|file| file.split_once('\n')));
    let Ok(mut packed) = (match format % 3 {
        0 => tar(files),
        1 => tar(files).and_then(gzipped),
        _ => zip(files),
    }) else {
        return;
    };
    if let Some(byte) = packed.get_mut(usize::from(u16::from_be_bytes([*high, *low]))) {
        *byte ^= format | 1;
    }
    place(shop_nodes().apply([source(&packed)]));
});
