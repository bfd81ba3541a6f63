//! Changes text a word or a line at a time.

use std::ops::Range;

use fastrand::Rng;
use opsplit::graph::{Dialect, type_names};

const NUMBERS: &str = "0 0 1 1 2 3 4 7 -1 -2 63 64 65 255 65536 16777216 2147483647 2147483648 4294967295 \
    4294967296 9007199254740993 72057594037927936 288230376151711743 9223372036854775807 -9223372036854775808 \
    18446744073709551615 0.0 -0.0 0.5 1e-320 1e-300 1e-12 1e12 1e18 1e300 1.7e308 nan inf null ?";

pub fn mutate(text: &str, rng: &mut Rng) -> Option<String> {
    let words = || runs(text, |c| c.is_ascii_alphanumeric() || "_.%".contains(c));
    let (span, new) = match rng.u8(..12) {
        0..=4 => {
            let span = rng.choice(runs(text, |c| c.is_ascii_digit() || c == '.'))?;
            let span = span.start - usize::from(text[..span.start].ends_with('-'))..span.end;
            (span, rng.choice(NUMBERS.split(' ').collect::<Vec<_>>())?.to_owned())
        }
        5..=7 => {
            // A word that starts alike is more often of the same kind.
            let words = words();
            let span = rng.choice(&words)?.clone();
            let start = if rng.bool() { &text[span.start..][..1] } else { "" };
            let others = words.into_iter().map(|other| &text[other]).filter(|other| other.starts_with(start));
            (span, rng.choice(others.collect::<Vec<_>>())?.to_owned())
        }
        8 => {
            let is_op = |span: &Range<usize>| {
                ["tfl.", "stablehlo."].iter().any(|dialect| text[span.clone()].starts_with(dialect))
            };
            let span = rng.choice(words().into_iter().filter(is_op).collect::<Vec<_>>())?;
            let name = match text[span.clone()].starts_with("tfl") {
                true => format!("tfl.{}", rng.choice(type_names(Dialect::Tflite))?.to_lowercase()),
                false => rng.choice(type_names(Dialect::StableHlo))?.to_owned(),
            };
            (span, name)
        }
        kind => {
            let separator = rng.choice(['\n', '\n', ',', 'x'])?;
            let pieces = runs(text, |c| c != separator);
            let (span, other) = (rng.choice(&pieces)?.clone(), &text[rng.choice(&pieces)?.clone()]);
            match kind {
                9 => (span.start..text.len().min(span.end + 1), String::new()),
                10 => (span.clone(), format!("{0}{separator}{0}", &text[span])),
                _ => (span, other.to_owned()),
            }
        }
    };
    Some([&text[..span.start], &new, &text[span.end..]].concat())
}

/// The longest stretches of characters that belong.
fn runs(text: &str, belongs: impl Fn(char) -> bool) -> Vec<Range<usize>> {
    let span = |run: &str| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        start..start + run.len()
    };
    text.split(|c| !belongs(c)).filter(|run| !run.is_empty()).map(span).collect()
}
