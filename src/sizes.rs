//! Sizes and shapes as users type them.

/// `1x3x8`, or a list as Python prints it.
pub(crate) fn shape(text: &str) -> Result<Vec<u64>, String> {
    let sizes = text.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')', ',']);
    if sizes.is_empty() { Ok(Vec::new()) } else { sizes.split(['x', 'X', '×', ',']).map(size).collect() }
}

pub(crate) fn size(text: &str) -> Result<u64, String> {
    let size = text.trim().parse().ok().filter(|&size| i64::try_from(size).is_ok());
    size.ok_or_else(|| format!("`{}` is not a whole number from 0 to 2^63 - 1", text.trim()))
}
