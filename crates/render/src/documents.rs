//! Reading manifests from YAML or JSON, plain or gzipped.

use std::{borrow::Cow, convert::Infallible, io::Read};

use flate2::read::MultiGzDecoder;
use serde_json::Value;

use crate::{
    Document, MAX_BYTES, ReadError,
    yaml::{self, Keys},
};

/// The objects in `input`, with `List`s opened and empty documents left out.
pub fn read_documents(input: &[u8]) -> Result<Vec<Document>, ReadError> {
    let mut objects = Vec::new();
    let Ok(()) = each_document(input, |object| {
        objects.push(object);
        Ok::<_, Infallible>(())
    })?;
    Ok(objects)
}

/// Hands the same objects to `take`, until it fails. Of a stream of JSON, as `tranche pack` writes, only one value is held
/// parsed at a time.
pub(crate) fn each_document<E>(
    input: &[u8],
    mut take: impl FnMut(Document) -> Result<(), E>,
) -> Result<Result<(), E>, ReadError> {
    let bytes = unpack(input)?;
    let text = text_of(&bytes)?;
    let take_opened = |document| {
        let mut objects = Vec::new();
        open_lists(document, &mut objects);
        objects.into_iter().try_for_each(&mut take)
    };
    // Flow-style YAML begins as JSON does, so all of it is read once to tell.
    Ok(match json(text).all(|document| document.is_some()) {
        true => json(text).flatten().try_for_each(take_opened),
        false => yaml::read(text, Keys::AsKubectl)?.into_iter().try_for_each(take_opened),
    })
}

/// The documents in `input` as they are, with no `List` opened.
pub(crate) fn plain_documents(input: &[u8]) -> Result<Vec<Document>, ReadError> {
    yaml::read(text_of(&unpack(input)?)?, Keys::AsKubectl)
}

fn text_of(bytes: &[u8]) -> Result<&str, ReadError> {
    let text = str::from_utf8(bytes).map_err(|error| ReadError::Encoding(line_at(bytes, error.valid_up_to())))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// A resource as it reaches the hub through `kubectl apply`, which drops every null and writes 1.0 as 1. What is
/// digested goes through this, so that the same files give the same digest however they are applied.
pub fn as_kubectl_applies(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, as_kubectl_applies(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(as_kubectl_applies).collect(),
        Value::Number(number) if number.is_f64() => number.as_f64().map_or(Value::Null, yaml::number),
        other => other,
    }
}

fn unpack(input: &[u8]) -> Result<Cow<'_, [u8]>, ReadError> {
    let mut bytes = Cow::Borrowed(input);
    if input.starts_with(&[0x1f, 0x8b]) {
        let mut plain = Vec::new();
        MultiGzDecoder::new(input).take(MAX_BYTES as u64 + 1).read_to_end(&mut plain).map_err(|_| ReadError::Gzip)?;
        bytes = Cow::Owned(plain);
    }
    // PowerShell's `>` writes UTF-16, which kubectl reads.
    let unit = match bytes.get(..2) {
        Some([0xff, 0xfe]) => Some(u16::from_le_bytes as fn([u8; 2]) -> u16),
        Some([0xfe, 0xff]) => Some(u16::from_be_bytes as fn([u8; 2]) -> u16),
        _ => None,
    };
    if let Some(unit) = unit.filter(|_| bytes.len() <= MAX_BYTES) {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        bytes = Cow::Owned(String::from_utf16(&units).map_err(|_| ReadError::Encoding(1))?.into_bytes());
    }
    if bytes.len() > MAX_BYTES { Err(ReadError::TooLarge) } else { Ok(bytes) }
}

fn line_at(bytes: &[u8], offset: usize) -> u64 {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count() as u64
}

/// A stream of JSON values, which YAML would refuse. `None` stands for what is not one.
fn json(text: &str) -> impl Iterator<Item = Option<Document>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    std::iter::from_fn(move || {
        let start = text.len() - text.get(stream.byte_offset()..).unwrap_or_default().trim_start().len();
        line += text.get(counted..start).unwrap_or_default().matches('\n').count() as u64;
        counted = start;
        Some(stream.next()?.ok().map(|value| Document { line, value }))
    })
}

fn open_lists(Document { line, mut value }: Document, objects: &mut Vec<Document>) {
    let is_list =
        value["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && value["metadata"]["name"].is_null();
    let items = if is_list { value.get_mut("items") } else { Some(&mut value) };
    match items {
        Some(Value::Array(items)) => items.drain(..).for_each(|value| open_lists(Document { line, value }, objects)),
        Some(Value::Null) => {}
        _ => objects.push(Document { line, value }),
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, read::GzEncoder};
    use serde_json::json;

    use super::*;

    fn values(input: impl AsRef<[u8]>) -> Vec<Value> {
        read_documents(input.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
    }

    fn gzip(input: impl Read) -> Vec<u8> {
        let mut packed = Vec::new();
        GzEncoder::new(input, Compression::fast()).read_to_end(&mut packed).unwrap();
        packed
    }

    #[test]
    fn every_form_gives_the_same_objects() {
        let wanted = [json!({"a": 1}), json!({"b": "x"})];
        for input in [
            "a: 1\n---\nb: x\n",
            "\u{feff}# note\r\n---\r\n---\r\na: 1\r\n---\r\n# nothing\r\n---\r\nb: x\r\n",
            "{\"a\": 1}\n{\"b\": \"x\"}",
            "{a: 1}\n---\n{b: x}",
            "kind: List\nitems: [{a: 1}, {b: x}]",
        ] {
            assert_eq!(values(input), wanted, "{input}");
            assert_eq!(values(gzip(input.as_bytes())), wanted, "{input}");
        }
    }

    #[test]
    fn each_object_knows_its_line() {
        for input in ["a: 1\n---\nb: 2\n", "{\"a\": 1}\n\n{\"b\": 2}"] {
            let lines: Vec<_> = read_documents(input.as_bytes()).unwrap().iter().map(|found| found.line).collect();
            assert_eq!(lines, [1, 3], "{input}");
        }
    }

    #[test]
    fn an_error_gives_the_line_and_none_of_the_text() {
        let error = read_documents(b"a: 1\npassword: hunter2: x\n").unwrap_err().to_string();
        assert!(error.starts_with("line 2: ") && !error.contains("hunter2"), "{error}");
    }

    #[test]
    fn a_gzip_bomb_is_refused() {
        let bomb = gzip(std::io::repeat(b' ').take(MAX_BYTES as u64 + 1));
        assert_eq!(read_documents(&bomb), Err(ReadError::TooLarge));
        assert_eq!(read_documents(&bomb[..100]), Err(ReadError::Gzip));
    }
}
