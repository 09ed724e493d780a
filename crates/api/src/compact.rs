//! What a stored resource leaves out.

pub(crate) fn is_zero(number: &u32) -> bool {
    *number == 0
}
