//! `START..END:STEP`

use opsplit_targets::{number_in, split_figure};

use super::Study;

const STEPS: &str = "a step is an amount (:16), a factor (:x2), or a count of values (:lin10 or :log10)";

/// The values of a range. Anything else is one value.
pub(super) fn expand(item: &str) -> Result<Vec<String>, String> {
    let Some((start, rest)) = item.split_once("..").filter(|(start, _)| split_figure(start).is_some()) else {
        return Ok(vec![item.to_owned()]);
    };
    let (end, step) = rest.split_once(':').unwrap_or((rest, ""));
    values(start.trim(), end.trim(), step.trim()).map_err(|cause| format!("in the range `{item}`, {cause}"))
}

fn values(start: &str, end: &str, step: &str) -> Result<Vec<String>, String> {
    let figure = |text| split_figure(text).ok_or(format!("`{text}` is not a number or a quantity"));
    let ((first, first_unit), (_, last_unit)) = (figure(start)?, figure(end)?);
    let unit = if first_unit.is_empty() { last_unit } else { first_unit };
    let amount = |text: &str| number_in(text, "").or_else(|| number_in(text, unit));
    let last = amount(end).filter(|_| !end.starts_with('.'));
    let last = last.ok_or_else(|| format!("`{end}` is not a figure like `{start}`"))?;
    if last < first {
        return Err("the start is above the end".to_owned());
    }

    let limited = |count: f64| match count <= Study::MOST_POINTS as f64 {
        true => Ok(count as usize),
        false => Err(format!("there are more than {} values", Study::MOST_POINTS)),
    };
    // The margin keeps an end that rounding has put just out of reach.
    let reach = |steps: f64| limited((steps + 1e-9).floor() + 1.0).map(|count| (0..count).map(|n| n as f64));
    let shares = |count: &str| match count.trim().parse::<u64>() {
        Ok(count @ 2..) => reach((count - 1) as f64).map(|all| all.map(move |n| n / (count - 1) as f64)),
        _ => Err("a count of values is a whole number from 2".to_owned()),
    };
    let growth = || match first > 0.0 {
        true => Ok(last / first),
        false => Err("a geometric range starts above zero".to_owned()),
    };
    let is_digits = |text: &str| text.chars().all(|letter| letter.is_ascii_digit() || letter == '_');
    let mut is_whole = is_digits(start) && is_digits(end);

    let word = step.to_lowercase();
    let numbers: Vec<f64> = if let Some(count) = word.strip_prefix("lin") {
        shares(count)?.map(|share| first + (last - first) * share).collect()
    } else if let Some(count) = word.strip_prefix("log") {
        let growth = growth()?;
        let between = |share| rounded(first * growth.powf(share), 6).clamp(first, last);
        shares(count)?
            .map(|share| {
                if share == 0.0 {
                    first
                } else if share == 1.0 {
                    last
                } else {
                    between(share)
                }
            })
            .collect()
    } else if let Some(factor) = word.strip_prefix(['x', '×', '*']) {
        let factor = number_in(factor, "").filter(|&factor| factor > 1.0).ok_or("a factor is above 1")?;
        reach(growth()?.log(factor))?.map(|n| first * factor.powf(n)).collect()
    } else {
        let is_countable = first.fract() == 0.0 && last.fract() == 0.0 && amount(end) == Some(figure(end)?.0);
        let step = if step.is_empty() { is_countable.then_some(1.0) } else { amount(step) };
        let step = step.filter(|&step| step > 0.0).ok_or(format!("there is no step that fits; {STEPS}"))?;
        is_whole &= step.fract() == 0.0;
        reach((last - first) / step)?.map(|n| first + step * n).collect()
    };
    let tidy = |number: f64| if is_whole { number.round() } else { rounded(number, 12) };
    Ok(numbers.into_iter().map(|number| spell(tidy(number), unit)).collect())
}

pub(super) fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.0$e}", digits - 1).parse().unwrap_or(number)
}

pub(super) fn spell(number: f64, unit: &str) -> String {
    format!("{number}{}{unit}", if ["", "x", "%"].contains(&unit) { "" } else { " " })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_expand() {
        let cases = [
            ("1..4", "1,2,3,4"),
            ("16 .. 50 : 16", "16,32,48"),
            ("0.1..0.3:0.1", "0.1,0.2,0.3"),
            ("1..2:0.5", "1,1.5,2"),
            ("0.25x..2x:x2", "0.25x,0.5x,1x,2x"),
            ("1..3x", "1x,2x,3x"),
            ("1..1000:*10", "1,10,100,1000"),
            ("1..10:log3", "1,3,10"),
            ("1.0..10.0:LOG3", "1,3.16228,10"),
            ("500MHz..1.5 GHz:lin3", "500 MHz,1000 MHz,1500 MHz"),
            ("1GB/s..2GB/s:500MB/s", "1 GB/s,1.5 GB/s,2 GB/s"),
            ("512KiB..2MiB:x2", "512 KiB,1024 KiB,2048 KiB"),
            ("version in 7..21", "version in 7..21"),
            ("../chip.toml", "../chip.toml"),
        ];
        for (range, values) in cases {
            assert_eq!(expand(range).unwrap().join(","), values, "{range}");
        }
    }

    #[test]
    fn bad_ranges_say_why() {
        let cases = [
            ("8..1", "above the end"),
            ("1..", "not a number"),
            ("1...8", "not a figure like"),
            ("1GB/s..2GHz", "not a figure like"),
            ("1GB/s..1TB/s", "no step"),
            ("0.5x..4x", "no step"),
            ("1..8:0", "no step"),
            ("1..8:2x", "no step"),
            ("0..8:x2", "above zero"),
            ("1..8:x1", "above 1"),
            ("1..8:log1", "from 2"),
            ("1..1e300", "more than"),
            ("1..8:lin99999999999", "more than"),
        ];
        for (range, cause) in cases {
            let error = expand(range).unwrap_err();
            assert!(error.contains(cause), "{range}: {error}");
        }
    }
}
