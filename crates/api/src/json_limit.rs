//! Writing JSON that must not grow past a limit.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

/// Writes a value's JSON, and fails as soon as that comes to more than `max_bytes`.
pub fn write_json_within(max_bytes: usize, to: impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut limited = BufWriter::new(Limited { to, max_bytes, written: 0 });
    serde_json::to_writer(&mut limited, value)?;
    limited.into_inner()?;
    Ok(())
}

struct Limited<W> {
    to: W,
    max_bytes: usize,
    written: usize,
}

impl<W: Write> Write for Limited<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.written + bytes.len() > self.max_bytes {
            return Err(io::Error::other(format!("it comes to more than {} MiB", self.max_bytes >> 20)));
        }
        self.to.write(bytes).inspect(|count| self.written += count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_of_just_the_limit_is_written_and_a_byte_more_is_not() {
        let mut json = Vec::new();
        write_json_within(5, &mut json, &"abc").unwrap();
        assert_eq!(json, br#""abc""#);
        assert!(write_json_within(5, io::sink(), &"abcd").is_err());
    }
}
