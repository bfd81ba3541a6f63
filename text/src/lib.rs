//! Turns bytes into text, for every reader: UTF-8, or the UTF-16 that a byte order mark announces.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

/// The size of a plan, a problem or a table of measurements.
pub const MOST_BYTES: u64 = 1 << 30;

/// Reads a file or a pipe of up to `most` bytes.
pub fn read(path: &Path, most: u64) -> io::Result<String> {
    let file = File::open(path)?;
    let (stated, mut bytes) = (file.metadata()?.len(), Vec::new());
    if stated <= most {
        bytes.try_reserve_exact(stated as usize)?;
        file.take(most + 1).read_to_end(&mut bytes)?;
    }
    if stated.max(bytes.len() as u64) > most {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", most >> 20)));
    }
    let mark = match decode(&bytes)? {
        Cow::Owned(text) => return Ok(text),
        Cow::Borrowed(text) => bytes.len() - text.len(),
    };
    // A copy would double the memory that a large file takes.
    bytes.drain(..mark);
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// The text without its byte order mark. UTF-8 is borrowed.
pub fn decode(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let body = &bytes[mark..];
    encoding.decode_without_bom_handling_and_without_replacement(body).ok_or_else(|| {
        if encoding != UTF_8 {
            return io::Error::other("it is damaged UTF-16; save it as UTF-8");
        }
        let line = body[..Encoding::utf8_valid_up_to(body)].split(|&byte| byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_marked_encoding_gives_the_same_text() {
        let marked = "\u{feff}5 µs\r\n";
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        for bytes in ["5 µs\r\n".into(), marked.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            assert_eq!(decode(&bytes).unwrap(), "5 µs\r\n");
        }
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        assert!(decode(b"ms\n5 \xb5s").unwrap_err().to_string().starts_with("line 2 is not UTF-8"));
        assert!(decode(b"\xff\xfea").unwrap_err().to_string().contains("damaged UTF-16"));
    }
}
