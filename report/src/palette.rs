//! The colours of devices and series. Each is a mid tone, so that it shows on light and on dark.

const COLOURS: [(&str, &str); 8] = [
    ("blue", "#4a8ae0"),
    ("orange", "#e8823a"),
    ("green", "#23a584"),
    ("violet", "#9a70e2"),
    ("pink", "#e0588c"),
    ("olive", "#a39a22"),
    ("cyan", "#24a8cc"),
    ("brown", "#b27a5c"),
];

pub(crate) const GREY: &str = "#8a93a3";
/// After this many, the colours repeat.
pub(crate) const DISTINCT: usize = COLOURS.len();

pub(crate) fn colour(index: usize) -> &'static str {
    COLOURS[index % DISTINCT].1
}

pub(crate) fn colour_name(index: usize) -> &'static str {
    COLOURS[index % DISTINCT].0
}

/// From yellow at 0 through green to dark blue at 1, steadily darker.
pub(crate) fn shade(share: f64) -> String {
    const STOPS: [[f64; 3]; 4] =
        [[246.0, 226.0, 122.0], [98.0, 192.0, 140.0], [46.0, 128.0, 160.0], [62.0, 58.0, 130.0]];
    let along = share.clamp(0.0, 1.0) * (STOPS.len() - 1) as f64;
    let stop = (along as usize).min(STOPS.len() - 2);
    let [red, green, blue] = [0, 1, 2].map(|channel| {
        let [low, high] = [STOPS[stop][channel], STOPS[stop + 1][channel]];
        (low + (high - low) * (along - stop as f64)).round() as u8
    });
    format!("#{red:02x}{green:02x}{blue:02x}")
}
