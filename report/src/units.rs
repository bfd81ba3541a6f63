//! Numbers as people read them: three significant digits and a unit.

pub fn time(ms: f64) -> String {
    if ms == 0.0 { "0".to_owned() } else { scaled(ms * 1e6, &["ns", "µs", "ms", "s"]) }
}

pub fn bytes(count: u64) -> String {
    whole(count, &["B", "kB", "MB", "GB", "TB"])
}

pub fn count(count: u64) -> String {
    whole(count, &["", "k", "M", "G", "T", "P"]).trim_end().to_owned()
}

/// `1 op`, `2 ops`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Four significant digits.
pub(crate) fn significant(value: f64) -> String {
    let short = format!("{value:.3e}");
    let is_plain = value == 0.0 || (1e-3..1e7).contains(&value.abs());
    short.parse::<f64>().ok().filter(|_| is_plain).map_or(short, |value| value.to_string())
}

pub(crate) fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "under 1%".to_owned() } else { format!("{:.0}%", share * 100.0) }
}

pub fn shape(dims: &[u64]) -> String {
    if dims.is_empty() {
        return "scalar".to_owned();
    }
    dims.iter().map(u64::to_string).collect::<Vec<_>>().join("x")
}

fn whole(count: u64, units: &[&str]) -> String {
    if count < 1000 { format!("{count} {}", units[0]) } else { scaled(count as f64, units) }
}

pub(crate) fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut step = 0;
    while value >= 999.5 && step + 1 < units.len() {
        value /= 1000.0;
        step += 1;
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {}", units[step])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        assert_eq!(
            [0.0, 0.0123, 0.9996, 9.996, 4321.0].map(time),
            ["0", "12.3 µs", "1.00 ms", "10.0 ms", "4.32 s"]
        );
        assert_eq!([999, 1000, 602_112].map(bytes), ["999 B", "1.00 kB", "602 kB"]);
        assert_eq!([0, 271_000_000].map(count), ["0", "271 M"]);
    }
}
