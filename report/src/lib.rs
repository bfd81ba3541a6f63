//! Text, HTML and SVG views of opsplit plans and models.

mod comparison;
mod explanation;
mod explorer;
mod export;
mod findings;
mod fit;
mod inspection;
mod layout;
mod page;
mod palette;
mod plan;
mod plot;
mod run;
mod schedule;
mod sweep;
mod units;

pub use comparison::comparison_text;
pub use explanation::{explanation_text, headline_text, ops_explanation_text, shell_words};
pub use explorer::{NodeData, node_data};
pub use export::export_text;
pub use findings::proof;
pub use fit::fit_text;
pub use inspection::inspection_text;
pub use layout::{Align, printable, shortened, table};
pub use page::{plan_html, sweep_html};
pub use plan::plan_text;
pub use plot::sweep::sweep_svg;
pub use run::run_text;
pub use schedule::{simulation_text, trace_events};
pub use sweep::{crossover_text, sweep_text, write_sweep_csv};
pub use units::{bytes, counted, shape, time};

/// How much a view shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// About a screen.
    Summary,
    /// Every op, and no list cut short.
    Ops,
}

impl Detail {
    /// How many items of a list to show, where a summary has room for `few`.
    fn limit(self, few: usize) -> usize {
        match self {
            Self::Summary => few,
            Self::Ops => usize::MAX,
        }
    }
}
