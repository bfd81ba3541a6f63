//! A progress bar on standard error, drawn only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;

/// Takes what is being done, and which share of it is done. The bar is cleared when this is dropped.
pub fn bar() -> impl FnMut(&str, f64) {
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}% {msg}").expect("the template is valid");
    let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    move |title, share| {
        bar.set_message(title.to_owned());
        bar.set_position((share * STEPS as f64) as u64);
    }
}
