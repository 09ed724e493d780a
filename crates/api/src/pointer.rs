//! The steps of a JSON Pointer, in which overrides, `retain` and the trail of drift name fields.

/// A key, as a step.
pub fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The key that a step stands for.
pub fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// Put before a retained path whose value a chart has generated: it is left to the member only if the member has one.
pub const IF_SET: &str = "?";
