//! The benchmark's command line.

pub fn text(flag: &str) -> Option<String> {
    std::env::args().skip_while(|word| word != flag).nth(1)
}

/// A flag's numbers; or else those of the full benchmark, or of `--quick`.
pub fn numbers(flag: &str, full: &str, quick: &str) -> Vec<u32> {
    let default = if std::env::args().any(|word| word == "--quick") { quick } else { full };
    text(flag).as_deref().unwrap_or(default).split(',').map(|number| number.parse().unwrap()).collect()
}

pub fn number(flag: &str, full: u32, quick: u32) -> u32 {
    numbers(flag, &full.to_string(), &quick.to_string())[0]
}
