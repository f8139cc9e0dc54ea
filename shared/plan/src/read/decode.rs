//! Turns a file as it was saved (gzip, UTF-16, byte order mark) into UTF-8 of limited size.

use std::io::{self, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::stream::Result;
use crate::{ReadError, Unusable};

type Input<'a> = Box<dyn Read + 'a>;

const GZIP: &[u8] = b"\x1f\x8b";

const OTHER_FORMATS: [(&[u8], &str); 6] = [
    (GZIP, "gzip inside gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd data (only gzip is unpacked)"),
    (b"\xfd7zXZ", "xz data (only gzip is unpacked)"),
    (b"BZh", "bzip2 data (only gzip is unpacked)"),
    (b"\xff\xfe\0\0", "UTF-32 text (UTF-8 and UTF-16 are read)"),
    (b"\0\0\xfe\xff", "UTF-32 text (UTF-8 and UTF-16 are read)"),
];

pub fn utf8(input: Input<'_>, limit: u64) -> Result<Input<'_>> {
    let mut input: Input<'_> = Box::new(Limited {
        input,
        limit,
        read: 0,
    });
    let mut head = first_bytes(&mut input)?;
    if head.starts_with(GZIP) {
        let unpacked = Box::new(Gunzip(MultiGzDecoder::new(Cursor::new(head).chain(input))));
        input = Box::new(Limited {
            input: unpacked,
            limit,
            read: 0,
        });
        head = first_bytes(&mut input)?;
    }
    if let Some((_, name)) = OTHER_FORMATS
        .iter()
        .find(|(magic, _)| head.starts_with(magic))
    {
        return Err(Unusable::OtherFormat(name).into());
    }
    let (mark, utf16) = match head[..] {
        [b'P', b'K', 3, 4, ..] => return Err(Unusable::BinaryPlan.into()),
        [0xef, 0xbb, 0xbf, ..] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(UTF_16LE)),
        [0xfe, 0xff, ..] => (2, Some(UTF_16BE)),
        [1..=127, 0, 1..=127, 0, ..] => (0, Some(UTF_16LE)),
        [0, 1..=127, 0, 1..=127, ..] => (0, Some(UTF_16BE)),
        _ => (0, None),
    };
    let input = Cursor::new(head.split_off(mark)).chain(input);
    Ok(match utf16 {
        Some(_) => Box::new(DecodeReaderBytesBuilder::new().encoding(utf16).build(input)),
        None => Box::new(input),
    })
}

fn first_bytes(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(8).read_to_end(&mut head)?;
    Ok(head)
}

fn wrapped(error: impl Into<ReadError>) -> io::Error {
    io::Error::other(error.into())
}

struct Limited<'a> {
    input: Input<'a>,
    limit: u64,
    read: u64,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Wrapping the source's errors here tells them apart from a decoder's.
        let length = self
            .input
            .read(buffer)
            .map_err(|error| match error.kind() {
                io::ErrorKind::Interrupted => error,
                _ => wrapped(error),
            })?;
        self.read += length as u64;
        if self.read > self.limit {
            return Err(wrapped(ReadError::TooLarge { limit: self.limit }));
        }
        Ok(length)
    }
}

struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let from_source = error.kind() == io::ErrorKind::Interrupted
                || error.get_ref().is_some_and(|inner| inner.is::<ReadError>());
            if from_source {
                error
            } else {
                wrapped(Unusable::DamagedGzip)
            }
        })
    }
}
