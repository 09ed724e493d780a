//! A set of clusters as a string of hex digits, with one bit for each cluster. A status has no room for ten thousand names.

/// Four to a hex digit. Trailing zeros are left out.
pub fn encode(bits: impl Iterator<Item = bool>) -> String {
    let bits: Vec<_> = bits.collect();
    let digit = |four: &[bool]| char::from_digit(four.iter().rfold(0, |sum, bit| sum << 1 | u32::from(*bit)), 16);
    bits.chunks(4).filter_map(digit).collect::<String>().trim_end_matches('0').to_owned()
}

pub fn is_set(digits: &str, index: usize) -> bool {
    let digit = digits.as_bytes().get(index / 4).and_then(|digit| char::from(*digit).to_digit(16));
    digit.is_some_and(|digit| digit >> (index % 4) & 1 == 1)
}
